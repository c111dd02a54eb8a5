#include "frontend/building/stored_variant.hpp"

#include "core/target/targets.hpp"
#include "kiln/core/error.hpp"
#include "runtime/jit/compile.hpp"
#include "runtime/module/matching.hpp"
#include "runtime/store/binary_codec.hpp"

namespace kiln::detail {
namespace {

/// Vulkan devices of one target differ in what they have. So this removes one capability after
/// another from the target, and keeps as needs only those whose removal changes the code.
void find_vulkan_needs(const KernelState& kernel, Specialization variant, StoredVariant& stored) {
  const std::string code = encode(stored.binary);
  jit::CompileOptions unseen =
      jit::CompileOptions::from_settings(kernel.record(variant), *variant.target);
  unseen.stages.clear();
  Target least = *variant.target;
  const auto does_without = [&](const auto& take_away) {
    Target less = least;
    take_away(less);
    variant.target = &less;
    try {
      if (encode(jit::compile(kernel.record(variant), less, unseen)) != code) {
        return false;
      }
    } catch (const UsageError&) {
      return false;
    }
    least = less;
    return true;
  };

  for (const auto& named : vulkan_features()) {
    if (least.has(named.first) &&
        !does_without([&](Target& less) { less.lacking |= bit_of(named.first); })) {
      stored.needs.features.emplace_back(named.second);
    }
  }
  for (const MatrixShape& shape : std::vector(least.matrix_shapes)) {
    does_without([&](Target& less) { std::erase(less.matrix_shapes, shape); });
  }
  stored.needs.matrix_shapes = least.matrix_shapes;
  // Every device has this much.
  constexpr u64 step = u64{16} << 10;
  for (u64 bytes = step; bytes < least.max_shared_bytes; bytes += step) {
    does_without([&](Target& less) { less.max_shared_bytes = bytes; });
  }
  stored.needs.shared_bytes = least.max_shared_bytes;
}

}  // namespace

StoredVariant compile_to_store(const KernelState& kernel, const Specialization& variant) {
  const Target& target = *variant.target;
  ir::Function function = kernel.record(variant);
  // A `.kir` file may assume less than it was offered.
  StoredVariant stored{.needs = {target.name, target.backend, target.plane_dim},
                       .cube = variant.cube,
                       .small = function.small,
                       .distinct = function.distinct,
                       .has_buffer_grid = variant.has_buffer_grid,
                       .arguments = {variant.arguments.begin(), variant.arguments.end()}};
  size_t next = 0;
  for (const ir::Param& param : function.params) {
    while (next < stored.arguments.size() && !kernel.params()[next].is_memory()) {
      ++next;
    }
    if (function.type(param.value).is_reference() && next < stored.arguments.size()) {
      stored.arguments[next++].alignment = param.alignment;
    }
  }
  stored.binary = jit::compile(std::move(function), target);
  stored.needs.shared_bytes = stored.binary.shared_bytes;
  if (target.backend == Backend::spirv) {
    find_vulkan_needs(kernel, variant, stored);
  }
  return stored;
}

void assume_least(std::span<const ParamInfo> params, Specialization& launch,
                  std::span<ArgumentFacts> facts) {
  launch.small = false;
  launch.distinct = false;
  for (size_t i = 0; i < facts.size(); ++i) {
    if (params[i].is_memory()) {
      // No buffer is aligned to less than one of its numbers.
      facts[i].alignment = u32(size_of({facts[i].type.scalar}));
      facts[i].unit_strides = 0;
      facts[i].has_aligned_rows = false;
    }
  }
}

void keep_variant(StoredVariant variant, KernelContents& kernel) {
  const std::string description = describe(variant, kernel.params);
  std::erase_if(kernel.variants, [&](const StoredVariant& old) {
    return old.digest == variant.digest && describe(old, kernel.params) == description;
  });
  kernel.variants.push_back(std::move(variant));
}

}  // namespace kiln::detail
