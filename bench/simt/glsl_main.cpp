// Runs what glslang made of simt.comp on the first Vulkan device. SIMT_MODULES names the folder.
//
// Kiln's runtime opens the device and fills the buffers. The pipeline, its descriptors and the
// launch are plain Vulkan, with a command buffer that is recorded once.

#include <fmt/core.h>

#include <fstream>
#include <sstream>

#include "core/settings.hpp"
#include "describe.hpp"
#include "runner.hpp"
#include "runtime/drivers/vulkan/vulkan_driver.hpp"

namespace bench {
namespace {

using namespace kiln;
using namespace kiln::detail;
using namespace kiln::detail::vulkan;

std::vector<u32> read_module(const std::string& name) {
  const std::string path = fmt::format("{}/{}.spv", setting("SIMT_MODULES").value_or("."), name);
  std::ostringstream image;
  if (!(image << std::ifstream(path, std::ios::binary).rdbuf())) {
    throw std::runtime_error(fmt::format("cannot read '{}'. Set SIMT_MODULES.", path));
  }
  std::vector<u32> words(image.view().size() / sizeof(u32));
  image.view().copy(reinterpret_cast<char*>(words.data()), words.size() * sizeof(u32));
  return words;
}

/// Its Vulkan objects last until the process ends.
class GlslSide : public Side {
 public:
  explicit GlslSide(const Case& work) {
    for (const Argument& argument : work.arguments) {
      std::visit([&](const auto& value) { pass(value); }, argument);
    }
    device_.wait();
    bind_buffers();
    record(work, make_pipeline(work));
  }

  void run() override {
    const VkSubmitInfo one{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                           .commandBufferCount = 1,
                           .pCommandBuffers = &commands_};
    KILN_VK(gpu_, vkQueueSubmit, gpu_.queues[0], 1, &one, nullptr);
    KILN_VK(gpu_, vkQueueWaitIdle, gpu_.queues[0]);
  }

  void read(size_t position, std::span<std::byte> to) override {
    buffers_[position].read_bytes(to);
  }

 private:
  template <class T>
  void pass(const T& value) {
    if constexpr (std::is_arithmetic_v<T>) {
      buffers_.emplace_back();
      scalars_.push_back(std::bit_cast<u32>(value));
    } else {
      const Region region =
          BufferAccess::range(buffers_.emplace_back(device_.upload(value))).region();
      ranges_.push_back({place_of(region).buffer, place_of(region).offset, region.bytes});
    }
  }

  void bind_buffers() {
    constexpr auto storage = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
    const auto count = u32(ranges_.size());
    std::vector<VkDescriptorSetLayoutBinding> slots(count);
    for (u32 slot = 0; slot < count; ++slot) {
      slots[slot] = {slot, storage, 1, VK_SHADER_STAGE_COMPUTE_BIT};
    }
    const VkDescriptorSetLayoutCreateInfo shape{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                                nullptr, 0, count, slots.data()};
    VkDescriptorSetLayout set_layout = nullptr;
    KILN_VK(gpu_, vkCreateDescriptorSetLayout, gpu_.device, &shape, nullptr, &set_layout);
    const VkDescriptorPoolSize size{storage, count};
    const VkDescriptorPoolCreateInfo room{
        VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, nullptr, 0, 1, 1, &size};
    VkDescriptorSetAllocateInfo one{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr,
                                    nullptr, 1, &set_layout};
    KILN_VK(gpu_, vkCreateDescriptorPool, gpu_.device, &room, nullptr, &one.descriptorPool);
    KILN_VK(gpu_, vkAllocateDescriptorSets, gpu_.device, &one, &set_);
    const VkWriteDescriptorSet all{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                   .dstSet = set_,
                                   .descriptorCount = count,
                                   .descriptorType = storage,
                                   .pBufferInfo = ranges_.data()};
    gpu_.vk.vkUpdateDescriptorSets(gpu_.device, 1, &all, 0, nullptr);
    const VkPushConstantRange pushed{VK_SHADER_STAGE_COMPUTE_BIT, 0, scalar_bytes()};
    const VkPipelineLayoutCreateInfo whole{
        VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, nullptr, 0, 1, &set_layout, 1, &pushed};
    KILN_VK(gpu_, vkCreatePipelineLayout, gpu_.device, &whole, nullptr, &layout_);
  }

  VkPipeline make_pipeline(const Case& work) {
    const std::vector<u32> words = read_module(work.name);
    const VkShaderModuleCreateInfo code{VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0,
                                        words.size() * sizeof(u32), words.data()};
    const std::array<VkSpecializationMapEntry, 2> axes = {{{0, 0, 4}, {1, 4, 4}}};
    const VkSpecializationInfo cube{2, axes.data(), sizeof work.units, work.units.data()};
    VkComputePipelineCreateInfo info{
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                  .pName = "main",
                  .pSpecializationInfo = &cube},
        .layout = layout_};
    KILN_VK(gpu_, vkCreateShaderModule, gpu_.device, &code, nullptr, &info.stage.module);
    VkPipeline pipeline = nullptr;
    KILN_VK(gpu_, vkCreateComputePipelines, gpu_.device, nullptr, 1, &info, nullptr, &pipeline);
    return pipeline;
  }

  void record(const Case& work, VkPipeline pipeline) {
    if (u32(work.cubes[0]) > gpu_.hardware.v10.limits.maxComputeWorkGroupCount[0]) {
      throw std::runtime_error("the grid is too large for one dispatch on this device.");
    }
    const VkCommandPoolCreateInfo pool{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr, 0,
                                       gpu_.hardware.queue_family};
    VkCommandBufferAllocateInfo one{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                    .commandBufferCount = 1};
    KILN_VK(gpu_, vkCreateCommandPool, gpu_.device, &pool, nullptr, &one.commandPool);
    KILN_VK(gpu_, vkAllocateCommandBuffers, gpu_.device, &one, &commands_);
    const VkCommandBufferBeginInfo begin{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    KILN_VK(gpu_, vkBeginCommandBuffer, commands_, &begin);
    constexpr auto compute = VK_PIPELINE_BIND_POINT_COMPUTE;
    gpu_.vk.vkCmdBindPipeline(commands_, compute, pipeline);
    gpu_.vk.vkCmdBindDescriptorSets(commands_, compute, layout_, 0, 1, &set_, 0, nullptr);
    gpu_.vk.vkCmdPushConstants(commands_, layout_, VK_SHADER_STAGE_COMPUTE_BIT, 0, scalar_bytes(),
                               scalars_.data());
    gpu_.vk.vkCmdDispatch(commands_, work.cubes[0], work.cubes[1], 1);
    const VkMemoryBarrier written{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr,
                                  VK_ACCESS_SHADER_WRITE_BIT, VK_ACCESS_TRANSFER_READ_BIT};
    gpu_.vk.vkCmdPipelineBarrier(commands_, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                                 VK_PIPELINE_STAGE_TRANSFER_BIT, 0, 1, &written, 0, nullptr, 0,
                                 nullptr);
    KILN_VK(gpu_, vkEndCommandBuffer, commands_);
  }

  u32 scalar_bytes() const { return u32(scalars_.size() * sizeof(u32)); }

  Device device_ = Device::open("vulkan");
  Context& gpu_ = dynamic_cast<VulkanDriver&>(DeviceAccess::state(device_).driver()).context();
  /// By position; empty for a scalar.
  std::vector<AnyBuffer> buffers_;
  std::vector<VkDescriptorBufferInfo> ranges_;
  std::vector<u32> scalars_;
  VkDescriptorSet set_ = nullptr;
  VkPipelineLayout layout_ = nullptr;
  VkCommandBuffer commands_ = nullptr;
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  using namespace bench;
  const Runner runner = {
      .description = "Checks and times the simt kernels as GLSL on Vulkan.",
      .device = [] { return describe(kiln::Device::open("vulkan")); },
      .make_side = [](const Case& work) { return std::make_unique<GlslSide>(work); },
  };
  return run_cases(runner, argc, argv);
}
