#pragma once

#include <array>

#include "kiln/runtime/buffer.hpp"

namespace kiln {

/// The most axes that a tensor can have.
inline constexpr int max_rank = 8;

/// A strided view of a buffer, whose element type is known only at run time. Views share memory.
///
/// Extents and strides count elements. Whatever would reach outside the buffer throws UsageError.
class AnyTensor {
  using Where = std::source_location;

 public:
  /// Dense, with the last axis fastest. The shape must have as many elements as the buffer.
  AnyTensor(const AnyBuffer& buffer, const std::vector<Index>& shape,
            Where where = Where::current());
  /// Element (0, 0, ...) is `buffer[offset]`. Strides may be 0 or negative.
  AnyTensor(const AnyBuffer& buffer, const std::vector<Index>& shape,
            const std::vector<Index>& strides, Index offset = 0, Where where = Where::current());

  /// The extent of each axis.
  std::span<const Index> shape() const { return {shape_.data(), rank_}; }
  /// How far apart two neighbours on each axis lie.
  std::span<const Index> strides() const { return {strides_.data(), rank_}; }
  /// The product of the extents.
  Index size() const;
  /// The smallest slice of the buffer that holds every element.
  const AnyBuffer& storage() const { return storage_; }
  /// Where element (0, 0, ...) lies in `storage()`.
  Index offset() const { return offset_; }
  /// The power of two, at most 16, that the address of that element is a multiple of.
  u32 alignment() const;

  /// `count` positions of one axis, from `first` on, `step` apart. The step may be negative.
  AnyTensor slice(int axis, Index first, Index count, Index step = 1,
                  Where where = Where::current()) const;
  /// Axis i of the result is axis `axes[i]` of this.
  AnyTensor permute(const std::vector<int>& axes, Where where = Where::current()) const;
  /// Repeats axes of extent 1, and adds leading ones, to reach `shape`. It cannot be written.
  AnyTensor broadcast(const std::vector<Index>& shape, Where where = Where::current()) const;
  /// The same elements in another shape, with the last axis fastest in both. One extent may be -1,
  /// for what is left. It never copies, so axes that are merged must lie one after the other.
  AnyTensor reshape(const std::vector<Index>& shape, Where where = Where::current()) const;

  /// Waits for the work on it and copies its elements out, dense, with the last axis fastest.
  void read_bytes(std::span<std::byte> destination, Where where = Where::current()) const;

 private:
  AnyBuffer storage_;
  Index offset_ = 0;
  std::size_t rank_ = 0;
  std::array<Index, max_rank> shape_{};
  std::array<Index, max_rank> strides_{};
};

/// A strided view of a buffer of T. Its members are those of AnyTensor.
template <class T>
class Tensor : public AnyTensor {
  using Where = std::source_location;

 public:
  /// As AnyTensor's constructors.
  Tensor(const Buffer<T>& buffer, const std::vector<Index>& shape, Where where = Where::current())
      : AnyTensor(buffer, shape, where) {}
  Tensor(const Buffer<T>& buffer, const std::vector<Index>& shape,
         const std::vector<Index>& strides, Index offset = 0, Where where = Where::current())
      : AnyTensor(buffer, shape, strides, offset, where) {}

  /// As in AnyTensor, but they keep the type.
  /// @{
  Tensor slice(int axis, Index first, Index count, Index step = 1,
               Where where = Where::current()) const {
    return Tensor(AnyTensor::slice(axis, first, count, step, where));
  }
  Tensor permute(const std::vector<int>& axes, Where where = Where::current()) const {
    return Tensor(AnyTensor::permute(axes, where));
  }
  Tensor broadcast(const std::vector<Index>& shape, Where where = Where::current()) const {
    return Tensor(AnyTensor::broadcast(shape, where));
  }
  Tensor reshape(const std::vector<Index>& shape, Where where = Where::current()) const {
    return Tensor(AnyTensor::reshape(shape, where));
  }
  /// @}

  /// As `read_bytes`, into a vector.
  std::vector<T> read(Where where = Where::current()) const {
    return detail::host_vector<T>(size(), [&](auto bytes) { read_bytes(bytes, where); });
  }

 private:
  explicit Tensor(AnyTensor untyped) : AnyTensor(std::move(untyped)) {}
};

}  // namespace kiln
