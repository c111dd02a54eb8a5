#pragma once

#include <array>
#include <string>

#include "core/scalar.hpp"

namespace kiln::ir {

/// Where a reference points.
enum class Space : u8 {
  /// Not a reference.
  none,
  global,
  shared,
  /// Private to a unit.
  local,
  /// A CPU worker's own memory. It holds local arrays, and each plane's values across a barrier.
  scratch,
  /// The registers of a plane or a group.
  fragment,
  /// A table that is part of the code, and is only read.
  constant,
};

constexpr bool acquires(Order order) {
  return order == Order::acquire || order == Order::acq_rel;
}
constexpr bool releases(Order order) {
  return order == Order::release || order == Order::acq_rel;
}

/// The sides of a block: an array that a whole cube holds as one value.
struct BlockShape {
  static constexpr size_t max_rank = 4;
  static constexpr u32 max_count = 1 << 28;

  /// 0 for what is not a block.
  constexpr size_t rank() const {
    size_t axes = 0;
    while (axes < max_rank && sides.at(axes) != 0) {
      ++axes;
    }
    return axes;
  }
  constexpr Wide count() const {
    Wide product = 1;
    for (size_t axis = 0; axis < rank(); ++axis) {
      product *= sides.at(axis);
    }
    return product;
  }
  friend auto operator<=>(BlockShape, BlockShape) = default;

  /// The outermost first, and then zeros.
  std::array<u32, max_rank> sides = {};
};

/// A number, a line of numbers, a reference to an array of either, or a block of numbers.
struct Type {
  constexpr Type() = default;
  constexpr Type(Scalar lane, u8 lanes = 1) : scalar(lane), width(lanes) {}
  constexpr Type(ElementType element) : Type(element.scalar, element.width) {}

  constexpr bool is_reference() const { return space != Space::none; }
  constexpr bool is_line() const { return width > 1; }
  constexpr bool is_block() const { return shape.rank() > 0 && !is_reference(); }
  /// What a variable of this type holds.
  constexpr Type held() const { return Type(element()).shaped(shape); }
  /// The value itself, what a reference points to, or an element of a block.
  constexpr ElementType element() const { return {scalar, width}; }
  /// A value of the same width and shape with another lane type.
  constexpr Type with(Scalar lane) const { return Type(lane, width).shaped(shape); }
  constexpr Type shaped(BlockShape sides) const {
    Type block = *this;
    block.shape = sides;
    return block;
  }
  constexpr Type in(Space where) const {
    Type reference = *this;
    reference.space = where;
    return reference;
  }
  friend bool operator==(Type, Type) = default;

  Scalar scalar = Scalar::boolean;
  u8 width = 1;
  Space space = Space::none;
  /// The memory is meant for atomic operations, so the allocator never reuses it.
  bool atomic = false;
  /// Set for a block, and for a variable that holds one.
  BlockShape shape;
};

/// Names in the text form, in the order of each enum.
inline constexpr std::string_view space_names[] = {"none",    "global",   "shared",  "local",
                                                   "scratch", "fragment", "constant"};
inline constexpr std::string_view scope_names[] = {"unit", "plane",   "group",
                                                   "cube", "cluster", "device"};
inline constexpr std::string_view order_names[] = {"relaxed", "acquire", "release", "acq_rel"};

/// `f32`, `f32x4`, `f32[16][32]`, `ref<global f32>` or `ref<local atomic i32>`.
inline std::string to_string(Type type) {
  std::string element = (type.atomic ? "atomic " : "") + kiln::to_string(type.element());
  for (size_t axis = 0; axis < type.shape.rank(); ++axis) {
    element += "[" + std::to_string(type.shape.sides.at(axis)) + "]";
  }
  if (!type.is_reference()) {
    return element;
  }
  return "ref<" + std::string(space_names[size_t(type.space)]) + " " + element + ">";
}

}  // namespace kiln::ir
