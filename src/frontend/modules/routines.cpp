#include "frontend/modules/routines.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include "core/diagnostics/log.hpp"
#include "core/format.hpp"
#include "ir/text/text.hpp"
#include "kiln/ahead_of_time.hpp"
#include "runtime/module/matching.hpp"
#include "runtime/store/codec.hpp"

namespace kiln {
namespace detail {
namespace {

/// It only grows, and is never destroyed, so kernels may point into it.
struct Loaded {
  std::mutex mutex;
  std::deque<KernelContents> kernels;
  /// The names of the kernels that are not routines'.
  std::set<std::string> others;
  std::atomic<size_t> modules = 0;
};

Loaded& loaded() {
  static auto* const instance = new Loaded;
  return *instance;
}

/// The build is valid while its device is set.
constinit std::atomic<const DeviceState*> building_device = nullptr;
constinit const RoutineBuild* running_build = nullptr;

void load(ModuleContents module, std::string_view origin) {
  if (std::ranges::none_of(module, &KernelContents::is_routine)) {
    throw UsageError(format("{} has no routines. Its kernels are for Module::load.", origin));
  }
  const std::scoped_lock lock(loaded().mutex);
  for (KernelContents& kernel : module) {
    if (kernel.is_routine) {
      loaded().kernels.push_back(std::move(kernel));
    } else {
      loaded().others.insert(kernel.name);
    }
  }
  ++loaded().modules;
}

enum class Match : bool { name, parameters_too };

/// The loaded variants of the kernels that match this one, the last loaded first.
std::vector<const StoredVariant*> variants_of(const KernelState& kernel, Match match) {
  std::vector<const StoredVariant*> variants;
  const std::scoped_lock lock(loaded().mutex);
  for (const KernelContents& each : loaded().kernels) {
    if (each.name == kernel.name() &&
        (match == Match::name || are_alike(each.params, kernel.params()))) {
      for (const StoredVariant& variant : each.variants) {
        variants.push_back(&variant);
      }
    }
  }
  std::ranges::reverse(variants);
  return variants;
}

/// The host has planned for the device's own width of plane, so no other will do.
bool runs_on(const Target& target, const StoredVariant& variant) {
  return variant.needs.plane_dim == target.plane_dim && !objection(target, variant);
}

/// The digest of what the kernel records if it assumes only what the variant does. It is empty if
/// the kernel needs more.
std::string digest_assuming(const KernelState& kernel, Specialization launch,
                            const StoredVariant& variant) {
  std::vector<ArgumentFacts> facts = variant.arguments;
  for (size_t i = 0; i < facts.size(); ++i) {
    facts[i].object = launch.arguments[i].object;
  }
  launch.arguments = facts;
  launch.small = variant.small;
  launch.distinct = variant.distinct;
  try {
    return digest_of(kernel.record(launch));
  } catch (const UsageError&) {
    return {};
  }
}

std::string why_missing(const KernelState& kernel, const Target& target) {
  if (loaded_modules() == 0) {
    return "the program has not called load_routines";
  }
  std::set<std::string_view> targets;
  for (const StoredVariant* variant : variants_of(kernel, Match::name)) {
    if (runs_on(target, *variant)) {
      return "it was built for other types, ranks, sizes, options or captures, or by another C++ "
             "compiler or version of Kiln";
    }
    targets.insert(variant->needs.target);
  }
  if (!targets.empty()) {
    return format("it was built for {} only", fmt::join(targets, ", "));
  }
  const std::scoped_lock lock(loaded().mutex);
  return loaded().others.contains(kernel.name())
             ? "the module has it from its source file, which serves only Module::kernel"
             : "no loaded module has it";
}

}  // namespace

std::string digest_of(const ir::Function& recording) {
  return codec::checksum(ir::print(recording, ir::SourceLines::omit));
}

size_t loaded_modules() {
  return loaded().modules;
}

std::optional<Launchable::Choice> find_loaded(const KernelState& kernel, DeviceState& device,
                                              const Specialization& launch) {
  if (loaded_modules() == 0 || device.driver().interprets() ||
      RoutineBuild::on(device) != nullptr) {
    return std::nullopt;
  }
  std::vector<const StoredVariant*> variants = variants_of(kernel, Match::parameters_too);
  std::erase_if(variants, [&](const StoredVariant* variant) {
    return !runs_on(device.target(), *variant) || !suits(*variant, launch);
  });
  std::ranges::stable_sort(variants, [](auto* a, auto* b) { return is_better(*a, *b); });
  std::map<std::string, std::string> digests;
  for (const StoredVariant* variant : variants) {
    std::string assumptions = describe(*variant, kernel.params());
    const std::string logged = assumptions;
    for (const ArgumentFacts& facts : variant->arguments) {
      assumptions += char(facts.unit_strides);
    }
    const auto [digest, is_new] = digests.try_emplace(assumptions);
    if (is_new) {
      digest->second = digest_assuming(kernel, launch, *variant);
    }
    if (digest->second == variant->digest) {
      const bool is_general = current_planning() == Planning::general;
      write_log(LogLevel::info, format("loading {}kernel '{}' from a module as {}.",
                                       is_general ? "the general " : "", kernel.name(), logged));
      return Launchable::Choice{device.load(variant->binary), variant->arguments};
    }
  }
  return std::nullopt;
}

void throw_missing(const KernelState& kernel, const DeviceState& device,
                   const Specialization& launch, Location caller) {
  // A routine catches this one, and tries its general plan.
  if (current_planning() == Planning::exact) {
    throw MissingKernel(kernel.name());
  }
  std::vector<std::string> types;
  for (size_t i = 0; i < kernel.params().size(); ++i) {
    if (const ArgumentFacts& facts = launch.arguments[i]; kernel.params()[i].is_memory()) {
      types.push_back(to_string(facts.type));
    }
  }
  const std::string why = why_missing(kernel, device.target());
  throw MissingKernel(message_at(
      caller,
      format("kernel '{}' on ({}) has no code for the device '{}' ({}): {}. The small "
             "runtime cannot compile. Build this call with build_routines, "
             "or link kiln::kiln ahead of kiln::runtime.",
             kernel.name(), fmt::join(types, ", "), device.name(), device.target().name, why)));
}

RoutineBuild::RoutineBuild(const DeviceState& device, bool has_fallbacks, Keep keep)
    : has_fallbacks_(has_fallbacks), keep_(std::move(keep)) {
  const DeviceState* none = nullptr;
  if (!building_device.compare_exchange_strong(none, &device)) {
    throw UsageError("build_routines is running already. Build one module at a time.");
  }
  running_build = this;
}

RoutineBuild::~RoutineBuild() {
  building_device = nullptr;
}

const RoutineBuild* RoutineBuild::on(const DeviceState& device) {
  return building_device == &device ? running_build : nullptr;
}

void RoutineBuild::keep(const KernelState& kernel, const Specialization& launch) const {
  const std::scoped_lock lock(mutex_);
  keep_(kernel, launch);
}

Planning& current_planning() {
  thread_local Planning planning = Planning::none;
  return planning;
}

}  // namespace detail

void load_routines(const std::string& path) {
  detail::load(detail::read_module(path), path);
}

void load_routines(std::span<const std::byte> contents) {
  constexpr std::string_view origin = "the module in memory";
  const std::string_view bytes(reinterpret_cast<const char*>(contents.data()), contents.size());
  detail::load(detail::decode_module(bytes, origin), origin);
}

}  // namespace kiln
