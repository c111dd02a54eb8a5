#include "runtime/drivers/vulkan/command_buffer.hpp"

#include <algorithm>
#include <cstring>

#include "runtime/drivers/vulkan/objects.hpp"

namespace kiln::detail::vulkan {
namespace {

constexpr u64 page_bytes = 16384;
constexpr VkPipelineStageFlags2 working_stages =
    VK_PIPELINE_STAGE_2_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_2_ALL_TRANSFER_BIT;

}  // namespace

CommandBuffer::CommandBuffer(Context& context, Heap& heap, VkCommandBufferLevel level)
    : context_(context),
      heap_(heap),
      level_(level),
      pool_(context, context.vk.vkDestroyCommandPool) {
  const VkCommandPoolCreateInfo pool{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                     .queueFamilyIndex = context.hardware.queue_family};
  KILN_VK(context, vkCreateCommandPool, context.device, &pool, nullptr, pool_.out());
  const VkCommandBufferAllocateInfo one{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr,
                                        pool_.get(), level, 1};
  KILN_VK(context, vkAllocateCommandBuffers, context.device, &one, &commands_);
}

CommandBuffer::~CommandBuffer() {
  for (const Allocation& page : pages_) {
    context_.garbage.add([&heap = heap_, page] { heap.release(page); });
  }
}

void CommandBuffer::begin() {
  KILN_VK(context_, vkResetCommandPool, context_.device, pool_.get(), 0);
  const VkCommandBufferInheritanceInfo nothing{VK_STRUCTURE_TYPE_COMMAND_BUFFER_INHERITANCE_INFO};
  const bool is_primary = level_ == VK_COMMAND_BUFFER_LEVEL_PRIMARY;
  const VkCommandBufferBeginInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                      .flags = is_primary
                                                   ? VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT
                                                   : VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT,
                                      .pInheritanceInfo = is_primary ? nullptr : &nothing};
  KILN_VK(context_, vkBeginCommandBuffer, commands_, &info);
  bound_ = nullptr;
  kept_bytes_ = 0;
}

VkResult CommandBuffer::end() {
  if (level_ == VK_COMMAND_BUFFER_LEVEL_PRIMARY) {
    barrier(VK_PIPELINE_STAGE_2_HOST_BIT, VK_ACCESS_2_HOST_READ_BIT | VK_ACCESS_2_HOST_WRITE_BIT,
            working_stages);
  }
  return context_.vk.vkEndCommandBuffer(commands_);
}

void CommandBuffer::add(const Step& step) {
  const VolkDeviceTable& vk = context_.vk;
  if (step.barrier) {
    barrier(working_stages, VK_ACCESS_2_MEMORY_READ_BIT | VK_ACCESS_2_MEMORY_WRITE_BIT,
            working_stages);
  }
  const auto replay = [&](const command::Replay& each) {
    VkCommandBuffer recorded = static_cast<const VulkanGraph&>(*each.graph).handle();
    vk.vkCmdExecuteCommands(commands_, 1, &recorded);
    bound_ = nullptr;
  };
  const auto stamp = [&](const command::Stamp& each) {
    if (VkQueryPool query = static_cast<VulkanTimer&>(*each.timer).query()) {
      vk.vkCmdResetQueryPool(commands_, query, 0, 1);
      vk.vkCmdWriteTimestamp2(commands_, VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT, query, 0);
      // Later work would otherwise start before the clock is read.
      barrier(working_stages, VK_ACCESS_2_NONE, VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT);
    }
  };
  std::visit(Overloaded{[](const command::Marker&) {}, [](const command::Wait&) {},
                        [](const command::HostCall&) {},
                        [&](const command::Copy& each) { copy(each.to, each.from); },
                        [&](const command::Fill& each) { fill(each); },
                        [&](const command::Dispatch& each) { dispatch(each); }, replay, stamp},
             step.command);
}

void CommandBuffer::barrier(VkPipelineStageFlags2 before, VkAccessFlags2 access,
                            VkPipelineStageFlags2 after) {
  const VkMemoryBarrier2 all{VK_STRUCTURE_TYPE_MEMORY_BARRIER_2, nullptr, after,
                             VK_ACCESS_2_MEMORY_WRITE_BIT,       before,  access};
  const VkDependencyInfo info{
      .sType = VK_STRUCTURE_TYPE_DEPENDENCY_INFO, .memoryBarrierCount = 1, .pMemoryBarriers = &all};
  context_.vk.vkCmdPipelineBarrier2(commands_, &info);
}

void CommandBuffer::copy(const Region& to, const Region& from) {
  const BufferPlace source = place_of(from);
  const BufferPlace target = place_of(to);
  const VkBufferCopy bytes{source.offset, target.offset, to.bytes};
  context_.vk.vkCmdCopyBuffer(commands_, source.buffer, target.buffer, 1, &bytes);
}

/// Vulkan fills whole words only, so the bytes at either end are copied.
void CommandBuffer::fill(const command::Fill& fill) {
  u32 word = fill.width == sizeof word ? fill.pattern : fill.pattern & ((1U << 8 * fill.width) - 1);
  for (u32 width = fill.width; width < sizeof word; width *= 2) {
    word |= word << 8 * width;
  }
  const Region& to = fill.to;
  const BufferPlace place = place_of(to);
  const u64 head = std::min(-place.offset % sizeof word, to.bytes);
  const u64 tail = (to.bytes - head) % sizeof word;
  const Region spare = head + tail > 0 ? keep(&word, sizeof word) : Region();
  if (head > 0) {
    copy({to.allocation, to.offset, head}, spare);
  }
  if (to.bytes > head + tail) {
    context_.vk.vkCmdFillBuffer(commands_, place.buffer, place.offset + head,
                                to.bytes - head - tail, word);
  }
  if (tail > 0) {
    copy({to.allocation, to.offset + to.bytes - tail, tail}, spare);
  }
}

void CommandBuffer::dispatch(const command::Dispatch& dispatch) {
  const auto& program = static_cast<const VulkanProgram&>(*dispatch.program);
  const std::vector<u32>& wanted = program.binary().words_read;
  std::array<u64, max_launch_words> words;
  std::ranges::transform(wanted, words.begin(), [&](u32 word) { return dispatch.words[word]; });
  size_t pushed = pushed_word_count(wanted.size());
  if (pushed < wanted.size()) {
    words[pushed] = keep(&words[pushed], (wanted.size() - pushed) * sizeof(u64)).address();
    ++pushed;
  }
  const VolkDeviceTable& vk = context_.vk;
  if (bound_ != program.pipeline()) {
    bound_ = program.pipeline();
    vk.vkCmdBindPipeline(commands_, VK_PIPELINE_BIND_POINT_COMPUTE, bound_);
  }
  if (pushed > 0) {
    vk.vkCmdPushConstants(commands_, context_.layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                          u32(pushed * sizeof(u64)), words.data());
  }
  const auto [x, y, z] = dispatch.cubes;
  vk.vkCmdDispatch(commands_, u32(x), u32(y), u32(z));
}

Region CommandBuffer::keep(const void* data, u64 bytes) {
  const u64 room = (bytes + sizeof(u64) - 1) / sizeof(u64) * sizeof(u64);
  if (kept_bytes_ % page_bytes + room > page_bytes) {
    kept_bytes_ += page_bytes - kept_bytes_ % page_bytes;
  }
  if (kept_bytes_ / page_bytes == pages_.size()) {
    const std::optional<Allocation> page = heap_.allocate(Space::staging, page_bytes);
    context_.check("allocating memory", page ? VK_SUCCESS : VK_ERROR_OUT_OF_HOST_MEMORY);
    pages_.push_back(*page);
  }
  const Region kept{&pages_[kept_bytes_ / page_bytes], kept_bytes_ % page_bytes, bytes};
  std::memcpy(kept.host(), data, bytes);
  kept_bytes_ += room;
  return kept;
}

VulkanGraph::VulkanGraph(Context& context, Heap& heap, std::span<const Step> steps)
    : commands_(context, heap, VK_COMMAND_BUFFER_LEVEL_SECONDARY) {
  commands_.begin();
  for (const Step& step : steps) {
    commands_.add(step);
  }
  context.check("vkEndCommandBuffer", commands_.end());
}

}  // namespace kiln::detail::vulkan
