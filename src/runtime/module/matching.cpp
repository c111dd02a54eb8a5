#include "runtime/module/matching.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/format.hpp"
#include "core/scalar.hpp"
#include "core/target/targets.hpp"

namespace kiln::detail {
namespace {

constexpr auto feature_names = std::to_array<std::pair<Feature, std::string_view>>({
    {Feature::int8, "int8"},
    {Feature::int16, "int16"},
    {Feature::float64, "float64"},
    {Feature::int64_atomics, "int64_atomics"},
    {Feature::int64_shared_atomics, "int64_shared_atomics"},
    {Feature::plane_ops, "plane_ops"},
    {Feature::f32_subnormals, "f32_subnormals"},
    {Feature::f64_subnormals, "f64_subnormals"},
    {Feature::nearest_rounding, "nearest_rounding"},
    {Feature::special_values, "special_values"},
    {Feature::fused_fma, "fused_fma"},
    {Feature::plane_reconvergence, "plane_reconvergence"},
    {Feature::skipped_code, "skipped_code"},
    {Feature::float16, "float16"},
    {Feature::f32_atomic_add, "f32_atomic_add"},
});

u32 generation_of(const DeviceNeeds& needs) {
  const Target* target = find_target(needs.target);
  // A later Kiln may have built the module for a later machine.
  return target != nullptr ? target->generation : ~u32{0};
}

/// Whether the device has the code's instruction set.
bool runs(const Target& device, const DeviceNeeds& needs) {
  if (device.backend != needs.backend) {
    return false;
  }
  switch (needs.backend) {
    case Backend::cpu: {
      const Target* built_for = find_target(needs.target);
      return built_for != nullptr && built_for->architecture == device.architecture &&
             built_for->generation <= device.generation;
    }
    case Backend::ptx:
      // Plain PTX runs on every later GPU.
      if (!needs.target.ends_with('a')) {
        return generation_of(needs) <= device.generation;
      }
      break;
    case Backend::amdgpu:
    case Backend::spirv:
      break;
  }
  return needs.target == device.name;
}

std::string shape_of(const std::array<u32, 3>& cube) {
  return cube[0] == 0 ? "blocks" : format("{}", fmt::join(cube, "x"));
}

}  // namespace

std::span<const std::pair<Feature, std::string_view>> vulkan_features() {
  return feature_names;
}

std::optional<std::string> objection(const Target& device, const StoredVariant& variant) {
  const DeviceNeeds& needs = variant.needs;
  if (!runs(device, needs)) {
    const Target* built_for = find_target(needs.target);
    const bool is_foreign = built_for != nullptr && built_for->backend == Backend::cpu &&
                            device.backend == Backend::cpu &&
                            built_for->architecture != device.architecture;
    return is_foreign ? "is for another architecture" : "is for another kind of device";
  }
  for (const std::string& name : needs.features) {
    const auto* known = std::ranges::find_if(
        feature_names, [&](const auto& feature) { return feature.second == name; });
    if (known == feature_names.end() || !device.has(known->first)) {
      return format("needs Feature::{}, which the device lacks (build with --device)", name);
    }
  }
  for (const MatrixShape& shape : needs.matrix_shapes) {
    if (std::ranges::count(device.matrix_shapes, shape) == 0) {
      return format("needs {}x{}x{} products of {}, which the device lacks", shape.m, shape.n,
                    shape.k, name_of(shape.input));
    }
  }
  if (needs.shared_bytes > device.max_shared_bytes) {
    return format("needs {} bytes of shared memory, and the device has {}", needs.shared_bytes,
                  device.max_shared_bytes);
  }
  return std::nullopt;
}

bool suits(const StoredVariant& variant, const Specialization& launch, std::string* why) {
  const auto no = [why](const auto& reason) {
    if (why != nullptr) {
      *why = reason();
    }
    return false;
  };
  // The facts that must match exactly come first, and then those that a more general variant can
  // relax.
  if (variant.cube != launch.cube) {
    return no([&] {
      return format("is for cubes of {}, not {} (--cube)", shape_of(variant.cube),
                    shape_of(launch.cube));
    });
  }
  if (variant.has_buffer_grid != launch.has_buffer_grid) {
    return no([&] {
      return format("is for a grid that is {}in a buffer (--buffer-grid)",
                    variant.has_buffer_grid ? "" : "not ");
    });
  }
  for (size_t i = 0; i < variant.arguments.size(); ++i) {
    const ArgumentFacts& stored = variant.arguments[i];
    const ArgumentFacts& given = launch.arguments[i];
    if (stored.type != given.type) {
      return no([&] {
        return format("takes {} as argument {}, not {} (--type, --width)", to_string(stored.type),
                      i + 1, to_string(given.type));
      });
    }
    if (stored.bits != given.bits) {
      return no([&] {
        return format("has {} as argument {}, not {} (--const)",
                      format_number(stored.type.scalar, stored.bits), i + 1,
                      format_number(given.type.scalar, given.bits));
      });
    }
    if (stored.rank != given.rank) {
      return no([&] {
        return format("takes {} axes in argument {}, not {} (--rank)", stored.rank, i + 1,
                      given.rank);
      });
    }
  }
  for (size_t i = 0; i < variant.arguments.size(); ++i) {
    const ArgumentFacts& stored = variant.arguments[i];
    const ArgumentFacts& given = launch.arguments[i];
    if (stored.alignment > given.alignment) {
      return no([&] {
        return format("needs argument {} aligned to {} bytes, not {} (--align)", i + 1,
                      stored.alignment, given.alignment);
      });
    }
    if (const unsigned axes = stored.unit_strides & ~given.unit_strides; axes != 0) {
      return no([&] {
        return format("needs a stride of 1 on axis {} of argument {}", std::countr_zero(axes),
                      i + 1);
      });
    }
    if (stored.has_aligned_rows && !given.has_aligned_rows) {
      return no([&] { return format("needs the rows of argument {} aligned to 16 bytes", i + 1); });
    }
  }
  if (variant.small && !launch.small) {
    return no([] { return "needs sizes below 2^31, and a grid of one dispatch (--large)"; });
  }
  if (variant.distinct && !launch.distinct) {
    return no([] { return "needs each written buffer apart from the others (--overlap)"; });
  }
  return true;
}

bool is_better(const StoredVariant& a, const StoredVariant& b) {
  const auto merit = [](const StoredVariant& variant) {
    const DeviceNeeds& needs = variant.needs;
    u32 assumed = u32(variant.small) + u32(variant.distinct);
    for (const ArgumentFacts& facts : variant.arguments) {
      assumed += facts.alignment + std::popcount(facts.unit_strides) + u32(facts.has_aligned_rows);
    }
    return std::tuple(generation_of(needs), needs.target.ends_with('a'), needs.plane_dim, assumed);
  };
  return merit(a) > merit(b);
}

bool are_alike(std::span<const ParamInfo> a, std::span<const ParamInfo> b) {
  const auto spelling = [](const ParamInfo& param) { return to_string(param); };
  return std::ranges::equal(a, b, {}, spelling, spelling);
}

std::string describe(const StoredVariant& variant, std::span<const ParamInfo> params) {
  std::vector<std::string> arguments;
  for (size_t i = 0; i < params.size(); ++i) {
    const ArgumentFacts& facts = variant.arguments[i];
    std::string& text = arguments.emplace_back(
        params[i].kind == ParamKind::constant ? format_number(facts.type.scalar, facts.bits)
        : params[i].kind == ParamKind::constant_object ? "struct"
                                                       : to_string(facts.type));
    if (params[i].kind == ParamKind::tensor) {
      text += format(" rank {}{}", facts.rank, facts.unit_strides == 0 ? " strided" : "");
    }
    if (params[i].is_memory()) {
      text += format(" align {}{}", facts.alignment, facts.has_aligned_rows ? " rows" : "");
    }
  }
  return format("{} cube {} ({}){}{}{}{}{}", variant.needs.target, shape_of(variant.cube),
                fmt::join(arguments, ", "), variant.small ? "" : " large",
                variant.distinct ? "" : " overlap", variant.has_buffer_grid ? " buffer-grid" : "",
                variant.needs.features.empty() ? "" : " needs ",
                fmt::join(variant.needs.features, " "));
}

}  // namespace kiln::detail
