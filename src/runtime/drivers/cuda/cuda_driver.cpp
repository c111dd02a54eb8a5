#include <charconv>

#include "core/format.hpp"
#include "core/targets.hpp"
#include "kiln/core/error.hpp"
#include "runtime/discovery.hpp"
#include "runtime/drivers/cuda/cuda_timeline.hpp"
#include "runtime/drivers/cuda/objects.hpp"

namespace kiln::detail {
namespace cuda {
namespace {

class CudaDriver : public Driver {
 public:
  CudaDriver(const Api& api, Ordinal device, std::string name)
      : context_(api, device, std::move(name)) {}

  std::optional<Allocation> allocate(Space space, u64 bytes) override {
    const Current api(context_);
    context_.collect_garbage();
    Allocation made{space, bytes};
    const Outcome outcome = space == Space::device
                                ? api->allocate(&made.address, bytes)
                                : api->host_allocate(&made.handle, bytes, host_memory_mapped);
    if (outcome.result == error_out_of_memory) {
      return std::nullopt;
    }
    context_.check(outcome);
    if (space == Space::staging) {
      made.host = static_cast<std::byte*>(made.handle);
      if (const Outcome mapped = api->host_address(&made.address, made.host, 0); mapped.failed()) {
        api->host_release(made.host);
        context_.check(mapped);
      }
    }
    return made;
  }

  void release(const Allocation& allocation) override {
    const Current api(context_);
    context_.collect_garbage();
    context_.check(allocation.space == Space::device ? api->release(allocation.address)
                                                     : api->host_release(allocation.host));
  }

  std::unique_ptr<Timeline> new_timeline() override {
    return std::make_unique<CudaTimeline>(context_);
  }
  std::shared_ptr<const Program> load(Binary binary) override {
    return std::make_shared<CudaProgram>(context_, std::move(binary));
  }
  std::unique_ptr<Timer> new_timer() override { return std::make_unique<CudaTimer>(context_); }
  std::unique_ptr<Graph> prepare(std::span<const Step> steps) override {
    return std::make_unique<CudaGraph>(context_, steps);
  }

  void before_fork() override { context_.before_fork(); }
  void after_fork(bool in_child) override { context_.after_fork(in_child); }

 private:
  Context context_;
};

void check(const Api& api, Outcome outcome) {
  if (outcome.failed()) {
    throw DeviceError(describe(api, outcome));
  }
}

/// Plain PTX runs on every later GPU, but that of an `a` target on its own architecture alone.
std::optional<Target> target_for(int capability) {
  const std::vector<std::string> names = target_names();
  std::optional<Target> newest;
  int newest_capability = 0;
  for (const std::string_view name : names) {
    int needs = 0;
    if (!name.starts_with("sm_")) {
      continue;
    }
    const bool plain = std::from_chars(name.begin() + 3, name.end(), needs).ptr == name.end();
    if (!plain && needs == capability) {
      return Target::named(name);
    }
    if (plain && needs <= capability && needs > newest_capability) {
      newest = Target::named(name);
      newest_capability = needs;
    }
  }
  return newest;
}

FoundDevice examine(const Api& api, int index) {
  Ordinal device = 0;
  std::array<char, 256> model = {};
  size_t memory = 0;
  check(api, api.device_get(&device, index));
  check(api, api.device_name(model.data(), model.size() - 1, device));
  check(api, api.device_memory(&memory, device));
  const auto attribute = [&](int which) {
    int value = 0;
    check(api, api.device_attribute(&value, which, device));
    return value;
  };

  FoundDevice found{format("cuda:{}", index)};
  const int major = attribute(attribute_major);
  const int minor = attribute(attribute_minor);
  const std::optional<Target> target = target_for(major * 10 + minor);
  if (!target) {
    found.description =
        format("{} has compute capability {}.{}, and Kiln needs 7.5", model.data(), major, minor);
    return found;
  }
  found.target = *target;
  found.target.max_cube_dim = attribute(attribute_max_threads);
  found.target.max_cubes = {attribute(attribute_max_grid_x), attribute(attribute_max_grid_y),
                            attribute(attribute_max_grid_z)};
  found.target.max_shared_bytes = attribute(attribute_max_shared_bytes);
  const bool emulated = std::string_view(model.data()).find("emulator") != std::string_view::npos;
  found.description = format("{}, {}, {} GiB{}", model.data(), target->name, memory >> 30,
                             emulated ? ": an emulator for tests, not a GPU" : "");
  found.merit = emulated ? 0 : attribute(attribute_multiprocessors);
  found.open = [&api, device, name = found.name] {
    return std::make_unique<CudaDriver>(api, device, name);
  };
  return found;
}

}  // namespace
}  // namespace cuda

std::vector<FoundDevice> find_cuda_devices() {
  const cuda::Api& api = cuda::load_api();
  int count = 0;
  cuda::check(api, api.device_count(&count));
  if (count == 0) {
    throw DeviceError("the NVIDIA driver finds no GPU");
  }
  std::vector<FoundDevice> found;
  found.reserve(count);
  for (int index = 0; index < count; ++index) {
    found.push_back(cuda::examine(api, index));
  }
  return found;
}

}  // namespace kiln::detail
