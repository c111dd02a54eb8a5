#pragma once

// A kernel is written once, and its caller decides where the output goes.

#include "kiln/kernels/arguments.hpp"
#include "kiln/kernels/tile.hpp"

namespace kiln::detail {

template <class Function>
struct IncludeKilnKernelsBlocksHpp;

/// A tensor with the line of the call that it is given to.
struct TensorAt {
  TensorAt(const AnyTensor& given, Where caller = Where::current())
      : tensor(given), where(caller) {}

  const AnyTensor& tensor;
  Where where;
};

}  // namespace kiln::detail

namespace kiln::kernels {

/// How the cubes' sums are written to the output.
enum class WriteMode : u8 {
  /// Plain stores. It is refused with split-K, where several cubes contribute to one element.
  replace,
  /// Atomic adds to what is there. The bits may vary between runs.
  accumulate,
  /// The split-K slices are added in order, and then stored. That needs counters besides the
  /// output, so `buffered` refuses it: use `relay` or `last_arrival`.
  exclusive,
};

/// What `Destination::activated` applies. `gelu` is exact, by erf, and `gelu_tanh` is the usual
/// approximation. `silu` is `x / (1 + exp(-x))`.
enum class Activation : u8 { none, relu, gelu, gelu_tanh, silu };

/// What a custom destination learns about the output while the kernel records.
struct OutputInfo {
  /// The type of the kernel's sums, and the line width in which it stores them.
  ElementType line;
  /// The rows of one matrix of the output.
  Val<Index> rows;
  /// Its columns, which the line width divides.
  Val<Index> columns;
};

/// The device side of a destination: what a routine's body stores through.
struct Sink {
  /// The cube index to make a Position from. It is `cube_pos()`, except that a relay numbers the
  /// cubes in the order in which they start.
  Val<Index> cube;
  /// Gives the tile to `copy` the cube's sum to, from its window in the output and the index of its
  /// split-K slice. The whole cube must call this and that copy once, unless the plan
  /// `is_drained_by_groups`.
  std::function<Tile(const Window& window, const Val<Index>& slice)> tile;
};

class DestinationState;

/// Where a sink launch stores. It holds its tensors, and serves any number of launches.
class Destination {
  using Where = detail::Where;

 public:
  /// The same as `buffered(output)`.
  Destination(const AnyTensor& output, Where where = Where::current());

  /// A tensor of the output's shape, with any strides. The sums are cast to its type.
  static Destination buffered(const AnyTensor& output, WriteMode mode = WriteMode::replace,
                              Where where = Where::current());
  /// Like `buffered`, but stored by TMA from shared memory. It falls back to plain stores where the
  /// target has no TMA, or the tensor's contiguous rows are not a multiple of 16 bytes.
  static Destination tensor_map(const AnyTensor& output, Where where = Where::current());
  /// A tensor that takes `activation(sum + bias)`, computed in the sums' type and cast once. The
  /// bias is broadcast to the output's shape, and may be the output itself.
  static Destination activated(const AnyTensor& output, const std::optional<AnyTensor>& bias,
                               Activation activation = Activation::none,
                               Where where = Where::current());

  /// A tensor that takes what a function of blocks makes of the sums, cast to its type.
  ///
  /// `function` takes a `const Sums<T>&` and then parameters as a kernel does, one for each of the
  /// `arguments`, which it only reads. It returns a block of the sums' shape. It needs
  /// <kiln/kernels/blocks.hpp>.
  template <class Function, class... Arguments>
  static Destination fused(const detail::TensorAt& output, Function function,
                           const Arguments&... arguments) {
    return detail::IncludeKilnKernelsBlocksHpp<Function>::fused(
        output, detail::BoundLambda(std::move(function), &Function::operator(), arguments...));
  }

  /// Any erased tensor, whose lines are the `size` elements of the dense output.
  ///
  /// `serve` takes `const OutputInfo&` and then parameters as a kernel does,
  /// one for each of the `arguments`, and returns an ErasedTensor whose width divides the info's.
  /// It may not wait for other units.
  template <class Serve, class... Arguments>
  static Destination custom(Index size, Serve serve, const Arguments&... arguments) {
    return from_lambda(size, {serve, &Serve::operator(), arguments...});
  }

  /// Serial split-K: the cubes of a tile add their slices to a running sum in slice order, each
  /// waiting for the one before, and the last stores to `output`. It is refused without
  /// Feature::cube_progress.
  ///
  /// `counters` holds a zero for each tile of the output, and one more. Each launch resets them.
  static Destination relay(const Destination& output, const Buffer<u32>& counters);
  /// Split-K without waiting: each cube writes its slice's sum to a workspace, and the last to
  /// finish adds them in slice order and stores to `output`.
  ///
  /// `counters` holds a zero for each tile of the output. Each launch resets them.
  static Destination last_arrival(const Destination& output, const Buffer<u32>& counters);
  /// The same, with counters that Kiln provides.
  static Destination last_arrival(const Destination& output);

  /// This destination without bounds checks. Only a custom or a fused one has them to begin with.
  Destination unchecked() const;

  /// For Kiln's own use.
  Destination(std::shared_ptr<const DestinationState> state, bool is_checked);
  /// For Kiln's own use.
  const DestinationState& state() const { return *state_; }

 private:
  friend class SinkLaunch;

  static Destination from_lambda(Index size, detail::BoundLambda<ErasedTensor, OutputInfo> lambda);

  std::shared_ptr<const DestinationState> state_;
  bool is_checked_ = false;
};

}  // namespace kiln::kernels
