#pragma once

// How a function of Vals becomes an op on blocks. Nothing here is for users.

#include <tuple>

#include "kiln/frontend/control.hpp"
#include "kiln/frontend/tensor.hpp"

namespace kiln {

template <class T>
class Block;

namespace detail {

/// An op on blocks whose region is a function of their elements.
enum class BlockFunction : u8 { map, reduce, scan };

// A negative axis counts from the end.
namespace record {
Handle full_block(std::span<const Index> shape, Handle number, Where where);
Handle iota_block(std::span<const Index> shape, int axis, Where where);
std::vector<Index> block_shape(Handle block, Where where);
/// Reads a variable.
Handle read_block(Handle block, Where where);
/// Converts the elements, as `convert` does a number.
Handle convert_block(Handle block, TypePattern type, Where where);
void assign_block(Handle variable, Handle block, Where where);

Handle reshape_block(Handle block, std::span<const Index> shape, Where where);
Handle transpose_block(Handle block, Where where);
Handle slice_block(Handle block, int axis, Index first, Index count, Where where);
Handle join_blocks(Handle first, Handle second, int axis, Where where);
Handle block_item(Handle block, Where where);
/// With `from_zero`, `sum` is a zero of the sum's type.
Handle dot(Handle left, Handle right, Handle sum, bool from_zero, Where where);
Handle load_block(Handle tensor, std::span<const IndexOperand> origin, std::span<const Index> shape,
                  Handle fill, Where where);
void store_block(Handle tensor, std::span<const IndexOperand> origin, Handle block, Where where);

/// Opens the op's region. If the function is Kiln's own, all that it records has the line `where`.
Handle open_block_function(BlockFunction kind, std::span<const Handle> blocks, int axis,
                           bool is_kilns_own, Where where);
Handle block_function_argument(Handle function, std::size_t position);
/// Closes the region, and gives the op's last result, if it has any.
Handle close_block_function(Handle function, std::initializer_list<Handle> results, Where where);
}  // namespace record

/// What a function of elements gets for an operand: a Val for a block, and else the operand itself.
template <class U>
decltype(auto) element_for(const U& operand, Handle function, std::size_t& next) {
  if constexpr (IsBlock<U>) {
    return Val<typename U::BlockElement>(record::block_function_argument(function, next++));
  } else {
    return (operand);
  }
}

/// Records `function` of each element of the blocks among the operands. It gives a Block, or
/// nothing if the function does.
template <class Function, class... Operands>
auto map_blocks(const Function& function, bool is_kilns_own, Where where,
                const Operands&... operands) {
  std::array<Handle, (std::size_t{IsBlock<Operands>} + ...)> blocks;
  std::size_t next = 0;
  const auto note = [&]<class U>(const U& operand) {
    if constexpr (IsBlock<U>) {
      blocks.at(next++) = operand.handle();
    }
  };
  (note(operands), ...);
  const Handle op = record::open_block_function(BlockFunction::map, blocks, 0, is_kilns_own, where);
  next = 0;
  // Braces keep the operands in order.
  const std::tuple<decltype(element_for(operands, op, next))...> elements{
      element_for(operands, op, next)...};
  using Result = std::remove_cvref_t<decltype(std::apply(function, elements))>;
  if constexpr (std::is_void_v<Result>) {
    std::apply(function, elements);
    record::close_block_function(op, {}, where);
  } else {
    static_assert(OnDevice<Result>, "kiln: a function of elements gives one Val, or nothing.");
    const Handle element = term_of(std::apply(function, elements), {}).handle;
    return Block<Held<Result>>(record::close_block_function(op, {element}, where));
  }
}

/// Records a reduction or a scan of a block of T.
template <class T, class Function>
Block<T> combine_block(BlockFunction kind, Handle block, int axis, const Function& function,
                       bool is_kilns_own, Where where) {
  const Handle op = record::open_block_function(kind, {&block, 1}, axis, is_kilns_own, where);
  const Val<T> lower(record::block_function_argument(op, 0));
  const Val<T> upper(record::block_function_argument(op, 1));
  return Block<T>(
      record::close_block_function(op, {term_of(function(lower, upper), {}).handle}, where));
}

/// Converts the elements of a block to T, where a Val would convert.
template <class T, class U>
Handle block_as(const U& block, Where where) {
  using From = Val<typename U::BlockElement>;
  if constexpr (!Converts<From, T>) {
    explain_mismatch<From>();
  }
  return record::convert_block(block.handle(), pattern<T>(), where);
}

/// A block that is an operand of an operator. Converting to it captures the operator's line.
template <class T>
struct BlockOperand {
  using BlockElement = T;

  BlockOperand(const Block<T>& block, Where caller = Where::current())
      : own(block.handle()), where(caller) {}

  Handle handle() const { return own; }

  Handle own;
  Where where;
};

/// What may stand beside a block in an operator or a function.
template <class U>
concept Broadcasts = IsBlock<U> || Host<U> || MeantForDevice<U>;

template <class... Values>
concept AnyBlock = (IsBlock<Values> || ...) && (Broadcasts<Values> && ...);

}  // namespace detail
}  // namespace kiln
