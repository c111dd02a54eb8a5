#pragma once

// Strided tensors as a kernel's parameters.

#include "kiln/frontend/parameters.hpp"
#include "kiln/runtime/tensor.hpp"

namespace kiln {

namespace detail {

namespace record {
Handle new_tensor(bool shared, TypePattern type, std::initializer_list<Index> sides, Where where);
int rank(Handle tensor, Where where);
Handle extent(Handle tensor, int axis, Where where);
Handle stride(Handle tensor, int axis, Where where);
Handle tensor_offset(Handle tensor, Where where);
Place place_in_tensor(Handle tensor, std::span<const IndexOperand> indices);
}  // namespace record

/// One index for each axis: `{i, j}`, or a vector where the rank varies.
struct Indices {
  Indices(std::initializer_list<IndexOperand> list) : all(list) {}
  Indices(const std::vector<Val<Index>>& list, Where where = Where::current()) {
    for (const Val<Index>& index : list) {
      all.emplace_back(index, where);
    }
  }

  std::vector<IndexOperand> all;
};

/// One side of a block.
struct BlockSide {
  template <class U>
  BlockSide(U number) {
    constexpr bool is_whole = std::integral<U> || std::is_enum_v<U>;
    static_assert(is_whole,
                  "kiln: a block's sides are host integers, such as *n of a Const<Index> n.");
    if constexpr (is_whole) {
      length = Index(number);
    }
  }

  Index length = 0;
};

/// The shape of a block: `{rows, columns}`, or a container of integers.
struct BlockSides {
  BlockSides(std::initializer_list<BlockSide> list) {
    for (const BlockSide side : list) {
      all.push_back(side.length);
    }
  }
  template <class List>
    requires std::integral<typename List::value_type>
  BlockSides(const List& list) : all(list.begin(), list.end()) {}

  std::vector<Index> all;
};

/// A tensor parameter, or an array of several axes. A variant is compiled for each rank, and for
/// each set of axes whose stride is 1.
template <class T, Access Allowed>
class TensorView {
 public:
  /// For Kiln's own templates.
  explicit TensorView(Handle handle) : handle_(handle) {}
  /// A TensorInOut serves as a TensorIn or a TensorOut.
  template <Access Other>
    requires(Other == Access::inout && Allowed != Access::inout)
  TensorView(const TensorView<T, Other>& other) : handle_(other.handle()) {}

  /// For Kiln's own templates.
  Handle handle() const { return handle_; }

  /// The number of axes, as a host number.
  int rank(Where where = Where::current()) const { return record::rank(handle_, where); }
  /// The length of an axis. A negative axis counts from the end, here and in `stride`.
  Val<Index> extent(int axis, Where where = Where::current()) const {
    return Val<Index>(record::extent(handle_, axis, where));
  }
  /// The stride of an axis, in elements.
  Val<Index> stride(int axis, Where where = Where::current()) const {
    return Val<Index>(record::stride(handle_, axis, where));
  }

  /// The buffer that it views, and where element (0, 0, ...) lies in that.
  View<T, Allowed> storage() const { return View<T, Allowed>(handle_); }
  Val<Index> offset(Where where = Where::current()) const {
    return Val<Index>(record::tensor_offset(handle_, where));
  }

  /// An element, as of a buffer. Each index is checked against its own axis.
  Cell<T, Allowed> operator[](const Indices& indices) const {
    return Cell<T, Allowed>(record::place_in_tensor(handle_, indices.all));
  }

  /// Exists only to give a clear compile error.
  template <class U>
    requires(Host<U> || OnDevice<U>)
  TensorView operator[](const U&) const {
    static_assert(never<U>,
                  "kiln: a tensor or an array of several axes takes its indices in braces, as in "
                  "tile[{row, column}].");
    return *this;
  }

  /// The element, or `fallback` where an index is out of range. That is no fault.
  Val<T> load_or(const Indices& indices, const ElementValue<T>& fallback) const {
    static_assert(Allowed != Access::out, "kiln: an Out buffer cannot be read. Make it InOut.");
    return detail::load_or<T>(record::place_in_tensor(handle_, indices.all), fallback);
  }

  /// Stores, unless an index is out of range. That is no fault.
  void store_if_inside(const Indices& indices, const ElementValue<T>& value) const {
    static_assert(Allowed != Access::in, "kiln: an In buffer cannot be written. Make it InOut.");
    detail::store_if_inside<T>(record::place_in_tensor(handle_, indices.all), value);
  }

  /// The block of this shape that starts at `origin`, on the tensor's last axes. What lies outside
  /// the tensor is `fill`. Like `store`, it needs <kiln/blocks.hpp>.
  template <class Fill = std::conditional_t<Boolean<T>, bool, int>>
  auto load(const Indices& origin, const BlockSides& shape, const Fill& fill = {},
            Where where = Where::current()) const {
    return IncludeKilnBlocksHpp<T, Allowed>::load(handle_, origin, shape, fill, where);
  }

  /// Stores a block from `origin` on. What lies outside the tensor is dropped.
  template <class Values>
  void store(const Indices& origin, const Values& block, Where where = Where::current()) const {
    IncludeKilnBlocksHpp<T, Allowed>::store(handle_, origin, block, where);
  }

 private:
  Handle handle_;
  HostAssigned assigned_;
};

template <class T, Access Allowed>
struct Passed<TensorView<T, Allowed>> : Argument {
  static constexpr ParamInfo info = {ParamKind::tensor, pattern<T>(), Allowed};
  static auto make(std::size_t position) {
    return TensorView<T, Allowed>(record::parameter(position));
  }

  /// Its type is checked at the launch.
  Passed(const AnyTensor& value) : Argument{{}, &value.storage(), nullptr, &value} {}
  template <class U>
  Passed(const Tensor<U>& value) : Passed(static_cast<const AnyTensor&>(value)) {
    static_assert(may_hold<T, U>,
                  "kiln: this launch argument is a tensor of another element type.");
  }
  template <class U>
    requires(!std::derived_from<U, AnyTensor>)
  Passed(const U&) {
    static_assert(never<U>,
                  "kiln: this launch argument must be a Tensor. Use Tensor(buffer, shape).");
  }
};

}  // namespace detail

/// A tensor that the kernel only reads.
template <class T>
using TensorIn = detail::TensorView<T, detail::Access::in>;
/// A tensor that the kernel only writes. What it does not write is kept.
template <class T>
using TensorOut = detail::TensorView<T, detail::Access::out>;
/// A tensor that the kernel reads and writes.
template <class T>
using TensorInOut = detail::TensorView<T, detail::Access::inout>;

#define KILN_DEFINE(name, is_shared)                                                               \
  template <class T>                                                                               \
  TensorInOut<T> name(Index a, Index b, detail::Where where = detail::Where::current()) {          \
    return TensorInOut<T>(                                                                         \
        detail::record::new_tensor(is_shared, detail::pattern<T>(), {a, b}, where));               \
  }                                                                                                \
  template <class T>                                                                               \
  TensorInOut<T> name(Index a, Index b, Index c, detail::Where where = detail::Where::current()) { \
    return TensorInOut<T>(                                                                         \
        detail::record::new_tensor(is_shared, detail::pattern<T>(), {a, b, c}, where));            \
  }                                                                                                \
  template <class T>                                                                               \
  TensorInOut<T> name(Index a, Index b, Index c, Index d,                                          \
                      detail::Where where = detail::Where::current()) {                            \
    return TensorInOut<T>(                                                                         \
        detail::record::new_tensor(is_shared, detail::pattern<T>(), {a, b, c, d}, where));         \
  }
/// A new `shared` or `local` array of 2, 3 or 4 axes. The last is dense, and each index is checked
/// against its own: `tile[{row, column}]`.
/// @{
KILN_DEFINE(shared, true)
KILN_DEFINE(local, false)
/// @}
#undef KILN_DEFINE

/// The tensor that is `a` where the condition holds, and `b` elsewhere. Their ranks must agree.
template <class C, class T, detail::Access A, detail::Access B>
auto select(const Val<C>& condition, const detail::TensorView<T, A>& a,
            const detail::TensorView<T, B>& b, detail::Where where = detail::Where::current()) {
  return detail::TensorView<T, detail::common_access<A, B>()>(detail::record::either(
      detail::handle_as<bool>(condition, where), a.handle(), b.handle(), where));
}

}  // namespace kiln
