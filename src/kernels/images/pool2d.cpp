// Each unit takes one window. Neighbouring units take neighbours in the output's memory.

#include <algorithm>

#include "kernels/elementwise/walk.hpp"
#include "kernels/images/windows.hpp"
#include "kernels/messages.hpp"
#include "kernels/reductions/operators.hpp"
#include "kernels/strided/floats.hpp"
#include "kiln/frontend/general_plan.hpp"

namespace kiln::kernels {
namespace {

struct PoolConfig {
  friend bool operator==(const PoolConfig&, const PoolConfig&) = default;
  size_t hash_of_config() const { return size_t(windows[0].taps); }

  Windows windows;
  TypedOperator op;
  bool counts_padding = false;
  /// Whether the tensors have the axes (N, H, W, C), and not (N, C, H, W).
  bool channels_last = false;
  TeamLayout layout;
};

/// Calls `visit(value, is_inside)` for each pixel of the window at this position of the output.
using PixelVisitor = std::function<void(const Number&, const Val<bool>&)>;

class Window {
 public:
  Window(const PoolConfig& config, const Strided& x, const std::vector<Val<Index>>& at)
      : config_(config), x_(x), at_(at) {}

  void for_each_pixel(const PixelVisitor& visit) const {
    const int channel = config_.channels_last ? 3 : 1;
    const Val<Index> start = x_.start(at_[0], 3) + at_[channel] * x_.stride(channel - 4);
    for (const auto down : range(config_.windows[0].taps)) {
      for (const auto across : range(config_.windows[1].taps)) {
        const Val<Index> row = coordinate(0, down);
        const Val<Index> column = coordinate(1, across);
        const Val<bool> is_inside =
            (row >= 0) & (row < extent(0)) & (column >= 0) & (column < extent(1));
        const Val<Index> address = start + row * x_.stride(axis(0)) + column * x_.stride(axis(1));
        visit(x_.load(address, 1, is_inside)[0], is_inside);
      }
    }
  }

  /// How many of its pixels a mean divides by.
  Number count() const { return cast<Working>(count_on(0) * count_on(1)); }

 private:
  /// Of the rows or the columns, counted from the end.
  int axis(int side) const { return (config_.channels_last ? -3 : -2) + side; }
  Val<Index> extent(int side) const { return x_.extent(axis(side)); }

  Val<Index> coordinate(int side, const Val<Index>& tap) const {
    const WindowAxis& own = config_.windows.at(side);
    return at_[4 + axis(side)] * own.stride + tap * own.dilation - own.before;
  }

  Val<Index> count_on(int side) const {
    const WindowAxis& own = config_.windows.at(side);
    const auto taps_before = [&](const Val<Index>& end) {
      return clamp(divide_up(end - coordinate(side, 0), own.dilation), 0, own.taps);
    };
    return config_.counts_padding ? taps_before(extent(side) + own.after)
                                  : taps_before(extent(side)) - taps_before(0);
  }

  const PoolConfig& config_;
  const Strided& x_;
  const std::vector<Val<Index>>& at_;
};

/// A sum that overflows is made again from terms that are scaled down.
Number mean_of(const Window& window) {
  constexpr f64 factor = 0x1p64;
  const auto scaled_mean = [&](f64 scale) {
    Var<Working> sum = 0;
    window.for_each_pixel([&](const Number& value, const Val<bool>&) { sum += value * scale; });
    return sum / window.count();
  };
  const Number mean = scaled_mean(1);
  return select(isfinite(mean), mean,
                [&] { return unscaled_mean(scaled_mean(1 / factor), factor); });
}

void pool(const PoolConfig& config, const Strided& x, const Strided& output) {
  const Choice<Working> working({config.op.type});
  walk(config.layout, output, [&](const Val<Index>& row, const Val<Index>& position) {
    const std::vector<Val<Index>> at = output.origin(row, {position});
    const Window window(config, x, at);
    Var<Working> result = config.op.identity();
    if (config.op.kind == Operator::sum) {
      result = mean_of(window);
    } else {
      window.for_each_pixel([&](const Number& value, const Val<bool>& is_inside) {
        result = select(is_inside, config.op(result, value), result);
      });
    }
    output.store(output.start(row, 1) + position * output.stride(-1), {result});
  });
}

}  // namespace

std::vector<Index> pool2d_shape(const AnyTensor& x, Sides window, const PoolOptions& options,
                                detail::Where where) {
  const auto refuse = [&](std::string_view what) {
    fail(format("pool2d needs {}, but gets {} and a window of {}x{}", what, described(x),
                window.rows, window.columns),
         where);
  };
  if (x.shape().size() != 4) {
    refuse("images on four axes");
  }
  const Windows windows =
      windows_of(window, options.stride.value_or(window), options.dilation, options.padding);
  const AnyTensor images = with_channels_first(x, options.channels_last);
  if (const auto fault = fault_in(windows, images)) {
    refuse(*fault);
  }
  for (const WindowAxis& axis : windows) {
    if (std::max(axis.before, axis.after) >= axis.reach()) {
      refuse("padding that is narrower than a window");
    }
  }
  const auto extents = images.shape();
  return image_shape(extents[0], extents[1], windows[0].count(extents[2], options.rounds_up),
                     windows[1].count(extents[3], options.rounds_up), options.channels_last);
}

void pool2d(const detail::Queue& queue, const AnyTensor& x, Sides window, const AnyTensor& output,
            const PoolOptions& options) {
  const Call call("pool2d", queue, output);
  call.reads(x);
  const Scalar type = type_of(x);
  call.require(type == type_of(output), x, "one type");
  const bool is_mean = options.kind == Pooling::mean;
  call.require(!is_mean || is_real(type), x, "floats of 16 bits or more for a mean");
  const std::vector<Index> shape = pool2d_shape(x, window, options, queue.where);
  if (!std::ranges::equal(shape, output.shape())) {
    call.require(false, x, format("an output of shape {}", listed(shape)));
  }
  if (output.size() == 0) {
    return;
  }
  const AnyTensor results = with_channels_first(output, options.channels_last);
  detail::with_general_plan(queue, [&] {
    const bool channels_last = detail::plans_for_any_size()
                                   ? options.channels_last
                                   : results.shape()[1] > 1 && std::abs(results.strides()[1]) <
                                                                   std::abs(results.strides()[3]);
    const auto in_order = [&](const AnyTensor& tensor) {
      return channels_last ? tensor.permute({0, 2, 3, 1}) : tensor;
    };
    const Target& target = queue.device.target();
    const Dimensions axes = axes_of({in_order(results)});
    const PoolConfig config = {
        windows_of(window, options.stride.value_or(window), options.dilation, options.padding),
        TypedOperator::of(is_mean ? Operator::sum : Operator::max, widened(type), type),
        options.counts_padding, channels_last,
        // A plane takes even a short row, since single units would gather.
        walking_layout({axes.back()}, 1, target)};
    const auto& each_window =
        library_kernel("pool2d", [](Const<PoolConfig> own, TensorIn<Any<>> from,
                                    TensorOut<Any<>> to) { pool(*own, from, to); });
    each_window.launch(queue, walking_grid(config.layout, axes, target), config,
                       in_order(with_channels_first(x, options.channels_last)), in_order(results));
  });
}

}  // namespace kiln::kernels
