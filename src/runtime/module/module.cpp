#include "runtime/module/module.hpp"

#include <algorithm>

#include "core/diagnostics/log.hpp"
#include "core/diagnostics/trace.hpp"
#include "core/format.hpp"
#include "kiln/core/error.hpp"
#include "runtime/module/matching.hpp"
#include "runtime/several_widths.hpp"

namespace kiln {
namespace detail {
namespace {

/// Why the device cannot run the variant. If it offers the variant's plane width, it is judged with
/// that width.
std::optional<std::string> objection_of(const DeviceState& device, const StoredVariant& variant) {
  const auto* widths = dynamic_cast<const SeveralWidths*>(&device.driver());
  const std::optional<Target> other =
      widths != nullptr ? widths->target_with_planes_of(variant.needs.plane_dim) : std::nullopt;
  const bool fits = other && variant.binary.cube_dim <= other->max_cube_dim;
  return objection(fits ? *other : device.target(), variant);
}

std::shared_ptr<const Program> load_on(DeviceState& device, const StoredVariant& variant) {
  auto* widths = dynamic_cast<SeveralWidths*>(&device.driver());
  return widths != nullptr ? widths->load_with_planes_of(variant.needs.plane_dim, variant.binary)
                           : device.load(variant.binary);
}

}  // namespace

StoredKernel::StoredKernel(KernelContents contents, std::string origin)
    : Launchable(std::move(contents.name), std::move(contents.params)),
      variants_(std::move(contents.variants)),
      origin_(std::move(origin)) {
  // Among equally good variants, the one that was added last comes first.
  std::ranges::reverse(variants_);
  std::ranges::stable_sort(variants_, is_better);
}

std::vector<StoredKernel::Candidate> StoredKernel::candidates_for(const DeviceState& device,
                                                                  Location caller) const {
  if (device.driver().interprets()) {
    fail_at(caller, format("kernel '{}' of {} is machine code, which the device '{}' cannot "
                           "interpret. Launch it from its source.",
                           name_, origin_, device.name()));
  }
  std::vector<Candidate> candidates;
  for (const StoredVariant& variant : variants_) {
    if (!objection_of(device, variant)) {
      candidates.push_back({&variant});
    }
  }
  // The device's own width is the one that suits it best.
  std::ranges::stable_partition(candidates, [&](const Candidate& candidate) {
    return candidate.variant->needs.plane_dim == device.target().plane_dim;
  });
  return candidates;
}

void StoredKernel::refuse(const DeviceState& device, const Specialization& launch,
                          Location caller) const {
  const bool has_code = !candidates_.at(&device).empty();
  std::string lines;
  for (const StoredVariant& variant : variants_) {
    std::optional<std::string> why = objection_of(device, variant);
    if (why && has_code) {
      continue;
    }
    if (!why) {
      suits(variant, launch, &why.emplace());
    }
    const std::string line = format("\n  {}: it {}.", variant.needs.target, *why);
    lines += lines.find(line) == std::string::npos ? line : "";
  }
  fail_at(caller, format("kernel '{}' of {} has no variant for {}the device '{}' ({}). Add one "
                         "with kiln build --add. Of those that it has:{}",
                         name_, origin_, has_code ? "this launch on " : "", device.name(),
                         device.target().name, lines));
}

Launchable::Choice StoredKernel::choose(DeviceState& device, const Specialization& launch,
                                        Location caller) {
  const std::scoped_lock lock(mutex_);
  auto known = candidates_.find(&device);
  if (known == candidates_.end()) {
    known = candidates_.emplace(&device, candidates_for(device, caller)).first;
  }
  for (auto& [variant, program] : known->second) {
    if (!suits(*variant, launch)) {
      continue;
    }
    if (!program) {
      const HostSpan span("load", name_);
      write_log(LogLevel::info, format("loading kernel '{}' of {} as {}.", name_, origin_,
                                       describe(*variant, params_)));
      program = load_on(device, *variant);
    }
    return {program, variant->arguments};
  }
  refuse(device, launch, caller);
}

void launch(StoredKernel& kernel, const Queue& queue, const Grid& grid,
            std::span<const Argument> arguments) {
  const std::vector<ParamInfo>& params = kernel.params();
  if (arguments.size() != params.size()) {
    fail_at(location_of(queue.where), format("kernel '{}' takes {} arguments, not {}.",
                                             kernel.name(), params.size(), arguments.size()));
  }
  constexpr std::array nouns = {"a number", "a buffer", "a tensor"};
  for (size_t i = 0; i < params.size(); ++i) {
    const size_t given = int(arguments[i].buffer != nullptr) + int(arguments[i].tensor != nullptr);
    const size_t wanted = int(params[i].is_memory()) + int(params[i].kind == ParamKind::tensor);
    if (given != wanted) {
      fail_at(location_of(queue.where),
              format("argument {} of kernel '{}' is {}, and its {} takes {}.", i + 1, kernel.name(),
                     nouns.at(given), to_string(params[i]), nouns.at(wanted)));
    }
  }
  bind_and_dispatch(kernel, queue, grid, arguments);
}

ModuleState::ModuleState(ModuleContents contents, std::string origin) : origin_(std::move(origin)) {
  std::erase_if(contents, [](const KernelContents& kernel) { return kernel.is_routine; });
  for (KernelContents& kernel : contents) {
    const auto stored = std::make_shared<StoredKernel>(std::move(kernel), origin_);
    kernels_.emplace(stored->name(), stored);
  }
}

ModuleState ModuleState::from_bytes(std::span<const std::byte> contents) {
  const std::string origin = "the module in memory";
  return {decode_module({reinterpret_cast<const char*>(contents.data()), contents.size()}, origin),
          origin};
}

const std::shared_ptr<StoredKernel>& ModuleState::find(std::string_view name) const {
  if (const auto found = kernels_.find(name); found != kernels_.end()) {
    return found->second;
  }
  std::string names;
  for (const auto& [known, kernel] : kernels_) {
    names += "\n  " + known;
  }
  throw UsageError(format("{} has no kernel '{}'. It has{}", origin_, name,
                          names.empty() ? " only routines, for load_routines." : ":" + names));
}

}  // namespace detail

using detail::ModuleState;

Module Module::load(const std::string& path) {
  return Module(std::make_shared<ModuleState>(ModuleState::from_file(path)));
}

Module Module::from_bytes(std::span<const std::byte> contents) {
  return Module(std::make_shared<ModuleState>(ModuleState::from_bytes(contents)));
}

BuiltKernel Module::kernel(std::string_view name) const {
  return BuiltKernel(state_->find(name));
}

}  // namespace kiln
