#include "runtime/launch/launch.hpp"

#include <algorithm>
#include <memory>

#include "core/format.hpp"
#include "core/scalar.hpp"
#include "kiln/runtime/tensor.hpp"
#include "runtime/launch/dispatch.hpp"

namespace kiln::detail {
namespace {

/// Scalars and buffers that a launch passes. Each buffer takes a second word.
constexpr size_t max_passed = max_launch_words - word_first_argument - max_parameters;

constexpr Index small_limit = Index{1} << 31;

class Binding {
 public:
  Binding(const Launchable& kernel, const Queue& queue, std::span<const Argument> arguments)
      : params_(kernel.params()), arguments_(arguments), kernel_(kernel), queue_(queue) {}

  /// Buffers come first, since they choose the markers that numbers then convert to.
  void bind(const Grid& grid, Specialization& variant, ArgumentFacts* facts) const {
    variant.has_buffer_grid = grid.counts().size() != 0;
    variant.small = !variant.has_buffer_grid && is_small(grid, *variant.target);
    if (variant.has_buffer_grid) {
      check_counts(BufferAccess::range(grid.counts()));
    }
    variant.distinct = true;
    for (size_t i = 0; i < params_.size(); ++i) {
      if (params_[i].is_memory()) {
        facts[i] = bind_buffer(i, variant);
      }
      if (params_[i].kind == ParamKind::tensor) {
        bind_layout(i, variant, facts[i]);
      }
    }
    for (size_t i = 0; i < params_.size(); ++i) {
      if (params_[i].kind == ParamKind::constant_object) {
        facts[i] = {.object = arguments_[i].object};
      } else if (!params_[i].is_memory()) {
        variant.markers.match(params_[i].type, {arguments_[i].number.type});
        facts[i] = {.type = *variant.markers.resolve(params_[i].type)};
        facts[i].bits = params_[i].kind == ParamKind::constant ? number(i, facts[i].type) : 0;
      }
    }
  }

  u64 number(size_t i, ElementType type) const {
    const HostNumber given = arguments_[i].number;
    const auto bits = convert_host_number(given.type, given.bits, type.scalar);
    if (!bits) {
      fail(i, format("is {}, which does not fit {}", format_number(given.type, given.bits),
                     to_string(type)));
    }
    return *bits;
  }

 private:
  [[noreturn]] void fail(size_t i, std::string_view problem) const {
    fail_at(location_of(queue_.where),
            format("argument {} of kernel '{}' {}.", i + 1, kernel_.name(), problem));
  }

  static bool is_small(const Grid& grid, const Target& target) {
    Index units = grid.units()[0] == 0 ? most_block_units : 1;
    for (size_t axis = 0; axis < 3; ++axis) {
      if (grid.cubes()[axis] > target.max_cubes[axis]) {
        return false;
      }
      units *= grid.cubes()[axis] * std::max(grid.units()[axis], 1U);
    }
    return units < small_limit;
  }

  /// Checks the buffer that holds the grid. Each cube reads it as it starts, so the kernel may not
  /// write it.
  void check_counts(const BufferRange& counts) const {
    if (&counts.memory->device() != &DeviceAccess::state(queue_.device)) {
      fail_at(location_of(queue_.where),
              format("the grid of kernel '{}' is not in a buffer of the device '{}'.",
                     kernel_.name(), queue_.device.name()));
    }
    for (size_t i = 0; i < params_.size(); ++i) {
      if (params_[i].is_memory() && params_[i].access != Access::in &&
          counts.overlaps(BufferAccess::range(*arguments_[i].buffer))) {
        fail(i, "is written, and overlaps the buffer of the grid");
      }
    }
  }

  ArgumentFacts bind_buffer(size_t i, Specialization& variant) const {
    const AnyBuffer& buffer = *arguments_[i].buffer;
    const BufferRange range = BufferAccess::range(buffer);
    if (range.memory == nullptr || &range.memory->device() != &DeviceAccess::state(queue_.device)) {
      fail(i, format("is not a buffer of the device '{}'", queue_.device.name()));
    }
    if (!variant.markers.match(params_[i].type, buffer.element_type())) {
      const std::string held = to_string(buffer.element_type());
      const std::string taken = to_string(*variant.markers.resolve(params_[i].type));
      fail(i, held != taken ? format("holds {}, where the kernel takes {}", held, taken)
                            : format("holds {} whose fields are not those of the kernel's struct. "
                                     "To read its bytes as that, pass buffer.as<T>()",
                                     held));
    }
    // The kernel indexes a buffer of structs by words or bytes, so its size in bytes is what must
    // be small.
    const bool holds_structs = buffer.element_type().struct_bytes != 0;
    variant.small =
        variant.small && (holds_structs ? Index(range.bytes) : buffer.size()) < small_limit;
    for (size_t j = 0; j < i; ++j) {
      const bool written = params_[i].access != Access::in || params_[j].access != Access::in;
      if (written && params_[j].is_memory() &&
          range.overlaps(BufferAccess::range(*arguments_[j].buffer))) {
        variant.distinct = false;
      }
    }
    ElementType type = buffer.element_type();
    // The struct's fields were checked above, and no variant depends on them.
    type.struct_fields = 0;
    return {type, u32{1} << std::countr_zero(range.address() | 16)};
  }

  void bind_layout(size_t i, Specialization& variant, ArgumentFacts& facts) const {
    const AnyTensor& tensor = *arguments_[i].tensor;
    facts.rank = u8(tensor.shape().size());
    for (size_t axis = 0; axis < facts.rank; ++axis) {
      const Index extent = tensor.shape()[axis];
      const Index stride = tensor.strides()[axis];
      if (stride == 0 && extent > 1 && tensor.size() > 0 && params_[i].access != Access::in) {
        fail(i, format("is broadcast on axis {}, so it cannot be written", axis));
      }
      facts.unit_strides |= stride == 1 ? 1 << axis : 0;
      variant.small =
          variant.small && extent < small_limit && stride < small_limit && stride >= -small_limit;
    }
    facts.has_aligned_rows = variant.is_of_blocks() && variant.target->backend != Backend::cpu &&
                             facts.alignment == 16 && has_aligned_rows(tensor, facts);
  }

  static bool has_aligned_rows(const AnyTensor& tensor, const ArgumentFacts& facts) {
    const auto size = Index(size_of(facts.type));
    const auto is_aligned = [&](Index count) {
      return count >= 0 && count < small_limit && count * size % 16 == 0;
    };
    bool all = std::has_single_bit(facts.unit_strides) && is_aligned(tensor.offset());
    for (size_t axis = 0; axis < facts.rank; ++axis) {
      const Index extent = tensor.shape()[axis];
      const Index stride = tensor.strides()[axis];
      all = all && extent < small_limit && is_aligned(stride == 1 ? extent : stride);
    }
    return all;
  }

  const std::vector<ParamInfo>& params_;
  std::span<const Argument> arguments_;
  const Launchable& kernel_;
  const Queue& queue_;
};

}  // namespace

void bind_and_dispatch(Launchable& kernel, const Queue& queue, const Grid& grid,
                       std::span<const Argument> arguments) {
  DeviceState& device = DeviceAccess::state(queue.device);
  StreamAccess::state(queue.stream).forbid_beside_recording("launch", queue.where);
  const auto [x, y, z] = grid.units();
  if (x * y * z > device.target().max_cube_dim) {
    fail_at(location_of(queue.where),
            format("kernel '{}' is launched with cubes of {} units, and {} allows {}.",
                   kernel.name(), x * y * z, device.target().name, device.target().max_cube_dim));
  }
  const Binding binding(kernel, queue, arguments);
  // Clearing the facts of parameters that the kernel lacks would take a tenth of a warm launch.
  alignas(ArgumentFacts) std::array<std::byte, max_parameters * sizeof(ArgumentFacts)> room;
  auto* const facts = reinterpret_cast<ArgumentFacts*>(room.data());
  std::uninitialized_default_construct_n(facts, arguments.size());
  Specialization variant{.target = &device.target(),
                         .cube = grid.units(),
                         .hints = grid.hints(),
                         .is_covering = grid.is_covering()};
  variant.arguments = std::span(facts, arguments.size());
  binding.bind(grid, variant, facts);
  const auto [program, assumed] = std::ranges::count(grid.cubes(), 0) == 0
                                      ? kernel.choose(device, variant, location_of(queue.where))
                                      : Launchable::Choice{nullptr, variant.arguments};

  std::array<LaunchArgument, max_passed> passed;
  size_t count = 0;
  const auto pass = [&](LaunchArgument argument) {
    if (count == passed.size()) {
      fail_at(location_of(queue.where), format("the arguments of kernel '{}' come to more than {} "
                                               "buffers, numbers, extents and strides.",
                                               kernel.name(), max_passed));
    }
    passed[count++] = argument;
  };
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (kernel.params()[i].is_memory()) {
      pass({.buffer = arguments[i].buffer});
    } else if (kernel.params()[i].kind == ParamKind::scalar) {
      pass({.bits = binding.number(i, facts[i].type)});
    }
    if (const AnyTensor* tensor = arguments[i].tensor) {
      pass({.bits = u64(tensor->offset())});
      for (size_t axis = 0; axis < facts[i].rank; ++axis) {
        pass({.bits = u64(tensor->shape()[axis])});
        if ((assumed[i].unit_strides >> axis & 1) == 0) {
          pass({.bits = u64(tensor->strides()[axis])});
        }
      }
    }
  }
  if (variant.has_buffer_grid) {
    pass({.buffer = &grid.counts()});
  }
  if (program) {
    dispatch(StreamAccess::state(queue.stream), *program, grid.cubes(),
             std::span(passed).first(count));
  }
}

}  // namespace kiln::detail
