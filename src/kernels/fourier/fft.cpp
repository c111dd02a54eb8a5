// Brings any transform to one of complex rows with small factors. Real numbers are copied into
// complex ones. Another length takes Bluestein's method: with the chirp c[j] = exp(-pi i j^2 / n),
// the transform is c times the convolution of x c with the conjugate of c, and transforms of a
// power of two compute that convolution.

#include "kiln/kernels/fft.hpp"

#include <algorithm>

#include "kernels/checks.hpp"
#include "kernels/elementwise/walk.hpp"
#include "kernels/fourier/butterflies.hpp"
#include "kernels/fourier/passes.hpp"
#include "kernels/messages.hpp"
#include "kernels/strided/matrices.hpp"

namespace kiln::kernels {
namespace {

constexpr Index longest = Index{1} << 28;

/// How a tensor holds a row of n complex numbers.
enum class Form : u8 {
  complex,
  /// It has no imaginary parts, and no last axis for them.
  real,
  /// Only the first n / 2 + 1. Number j is the conjugate of number n - j.
  half,
};

/// A copy of rows, which fills each position of its output.
struct CopyConfig {
  friend bool operator==(const CopyConfig&, const CopyConfig&) = default;
  size_t hash_of_config() const { return size_t(from) + 4 * size_t(to); }

  Form from = Form::complex;
  Form to = Form::complex;
  /// Whether it multiplies by the chirp, and then gives zeros from n on.
  bool chirps = false;
  /// The inverse transform has the conjugate chirp.
  bool is_inverse = false;
  TeamLayout layout = {};
};

/// The view of one part of each number.
AnyTensor part_of(const AnyTensor& tensor, Index part) {
  Dimensions axes = axes_of({tensor});
  axes.pop_back();
  return viewed(tensor.slice(-1, part, 1), axes, 0);
}

Complex chirp(const Val<Index>& j, const Val<Index>& n, bool is_inverse) {
  const Complex root = root_of_unity(cast<i32>(j * j % (2 * n)), cast<i32>(2 * n));
  return is_inverse ? root.conjugate() : root;
}

/// Rows of complex numbers.
class Rows {
 public:
  /// `all` has a last axis for the parts, which may have only the real one.
  explicit Rows(const Strided& all) : all_(all) {}

  Complex load(const Val<Index>& row, const Val<Index>& j, bool is_real,
               const Inside& inside) const {
    const Val<Index> at = address(row, j);
    return {all_.load(at, 1, inside)[0],
            is_real ? Number(0) : all_.load(at + all_.stride(-1), 1, inside)[0]};
  }
  void store(const Val<Index>& row, const Val<Index>& j, bool is_real, const Complex& z) const {
    const Val<Index> at = address(row, j);
    all_.store(at, {z.re});
    if (!is_real) {
      all_.store(at + all_.stride(-1), {z.im});
    }
  }

 private:
  Val<Index> address(const Val<Index>& row, const Val<Index>& j) const {
    return all_.start(row, 2) + j * all_.stride(-2);
  }

  Strided all_;
};

void copy_point(const CopyConfig& config, const Rows& x, const Rows& output, const Val<Index>& n,
                const Number& scale, const Val<Index>& row, const Val<Index>& j) {
  const Val<bool> mirrors = config.from == Form::half ? 2 * j > n : Val<bool>(false);
  const Complex given = x.load(row, select(mirrors, n - j, j), config.from == Form::real,
                               config.chirps ? Inside(j < n) : Inside());
  // The first and the middle number of a real row's transform are real.
  const Val<bool> is_real = config.from == Form::half ? (j == 0) | (2 * j == n) : Val<bool>(false);
  const Complex z =
      Complex{given.re, select(is_real, 0, select(mirrors, -given.im, given.im))} * scale;
  output.store(row, j, config.to == Form::real,
               config.chirps ? z * chirp(kiln::min(j, n), n, config.is_inverse) : z);
}

/// Launches a kernel that walks over `output`, whose last axis is for the parts.
void for_each_point(const detail::Queue& queue, const auto& kernel, CopyConfig config,
                    const AnyTensor& output, const auto&... inputs) {
  const AnyTensor points = part_of(output, 0);
  const Dimensions axes = axes_of({points});
  config.layout = walking_layout(axes, 1, queue.device.target());
  kernel.launch(queue, walking_grid(config.layout, axes, queue.device.target()), config, output,
                points, inputs...);
}

/// A call, with the axes of its tensors in the order (rows..., points, parts).
class Fourier {
 public:
  Fourier(const detail::Queue& queue, Scalar type, Index length, bool is_inverse)
      : queue_(queue), type_(type), length_(length), is_inverse_(is_inverse) {}

  void run(const AnyTensor& x, Form from, const AnyTensor& output, Form to) const {
    const Index rows = output.size() / output.shape().last(2)[0] / output.shape().back();
    const f64 scale = is_inverse_ ? 1 / f64(length_) : 1;
    if (!has_small_factors(length_)) {
      const auto size = Index(std::bit_ceil(u64(2 * length_ - 1)));
      const AnyTensor work = scratch(queue_.stream, type_, {rows, size, 2});
      copy(x, work, {.from = from, .chirps = true}, 1);
      convolve_with_chirp(work);
      copy(work, output, {.to = to, .chirps = true}, scale);
      return;
    }
    const auto input = from == Form::complex ? as_rows(x) : std::nullopt;
    const auto results = to == Form::complex ? as_rows(output) : std::nullopt;
    const AnyTensor work = results ? *results : scratch(queue_.stream, type_, {rows, length_, 2});
    // An output of a narrow type would round the input.
    const AnyTensor source = input ? *input
                             : type_of(work) == type_
                                 ? work
                                 : scratch(queue_.stream, type_, shape_of(work));
    if (!input) {
      copy(x, source, {.from = from}, 1);
    }
    transform_rows(queue_, source, work, {type_, is_inverse_, scale});
    if (!results) {
      copy(work, output, {.to = to}, 1);
    }
  }

 private:
  static std::optional<AnyTensor> as_rows(const AnyTensor& tensor) {
    if (tensor.strides().back() != 1 || !can_merge(tensor, 0, tensor.shape().size() - 2)) {
      return std::nullopt;
    }
    return tensor.reshape({-1, tensor.shape().last(2)[0], 2});
  }

  void copy(const AnyTensor& x, const AnyTensor& output, CopyConfig config, f64 scale) const {
    const auto& each_point = library_kernel(
        "copy_points", [](Const<CopyConfig> own, TensorOut<Any<0>> to, TensorIn<Any<0>> points,
                          TensorIn<Any<1>> from, Val<Index> n, Number factor) {
          walk(own->layout, points, [&](const Val<Index>& row, const Val<Index>& j) {
            copy_point(*own, Rows(from), Rows(to), n, factor, row, j);
          });
        });
    config.is_inverse = config.chirps && is_inverse_;
    if (type_ == Scalar::f64) {
      for_each_point(queue_, each_point, config, output, x, length_, scale);
    } else {
      for_each_point(queue_, each_point, config, output, x, length_, f32(scale));
    }
  }

  void convolve_with_chirp(const AnyTensor& work) const {
    const auto& fill = library_kernel("chirp", [](Const<CopyConfig> own, TensorOut<Working> to,
                                                  TensorIn<Working> points, Val<Index> n) {
      walk(own->layout, points, [&](const Val<Index>& row, const Val<Index>& j) {
        const Val<Index> distance = kiln::min(kiln::min(j, points.extent(-1) - j), n);
        Rows(to).store(row, j, false,
                       chirp(distance, n, !own->is_inverse) * cast<Working>(distance < n));
      });
    });
    const auto& multiply =
        library_kernel("multiply_points", [](Const<CopyConfig> own, TensorInOut<Working> all,
                                             TensorIn<Working> points, TensorIn<Working> factors) {
          walk(own->layout, points, [&](const Val<Index>& row, const Val<Index>& j) {
            const Complex z = Rows(all).load(row, j, false, {});
            Rows(all).store(row, j, false, z * Rows(factors).load(0, j, false, {}));
          });
        });
    const Index size = work.shape()[1];
    const AnyTensor filter = scratch(queue_.stream, type_, {1, size, 2});
    for_each_point(queue_, fill, {.is_inverse = is_inverse_}, filter, length_);
    transform_rows(queue_, filter, filter, {.type = type_, .scale = 1 / f64(size)});
    transform_rows(queue_, work, work, {type_});
    for_each_point(queue_, multiply, {}, work, filter);
    transform_rows(queue_, work, work, {type_, true});
  }

  const detail::Queue& queue_;
  Scalar type_;
  Index length_;
  bool is_inverse_;
};

/// With a last axis for the parts.
AnyTensor with_parts(const AnyTensor& tensor, Form form) {
  Dimensions axes = axes_of({tensor});
  axes.push_back({1, {1}});
  return form == Form::real ? viewed(tensor, axes, 0) : tensor;
}

void transform(std::string_view routine, const detail::Queue& queue, const AnyTensor& x, Form from,
               int axis, const AnyTensor& output, Form to, bool is_inverse) {
  const Call call(routine, queue, output);
  call.reads(x, from == to);
  call.require(is_real(type_of(x)) && is_real(type_of(output)), x, "floats of 16 bits or more");
  const auto has_parts = [](const AnyTensor& tensor, Form form) {
    return form == Form::real ? !tensor.shape().empty() && tensor.shape().size() < max_rank
                              : tensor.shape().size() >= 2 && tensor.shape().back() == 2;
  };
  call.require(has_parts(x, from) && has_parts(output, to), x,
               "complex numbers on a last axis of 2, after one to seven other axes");
  const AnyTensor input = with_parts(x, from);
  const AnyTensor results = with_parts(output, to);
  const auto rank = int(input.shape().size()) - 1;
  if (axis < -rank || axis >= rank) {
    call.require(false, x, format("an input that has an axis {}, beside any for the parts", axis));
  }
  axis = axis < 0 ? axis + rank : axis;
  const bool has_rank = results.shape().size() == input.shape().size();
  const Index length = (from == Form::half && has_rank ? results : input).shape()[axis];
  call.require(length >= 1 && length <= longest, x, "a length from 1 to 2^28");
  const auto shape_for = [&](Form form) {
    std::vector<Index> shape = shape_of(input);
    shape[axis] = form == Form::half ? length / 2 + 1 : length;
    shape.back() = form == Form::real ? 1 : 2;
    return shape;
  };
  if (shape_for(from) != shape_of(input) || shape_for(to) != shape_of(results)) {
    call.require(false, x,
                 from == to ? "one shape" : "n / 2 + 1 complex numbers for each n real ones");
  }
  if (output.size() > 0) {
    const Scalar type = type_of(x) == Scalar::f64 ? Scalar::f64 : widened(type_of(output));
    Fourier(queue, type, length, is_inverse)
        .run(moved_axis(input, axis, rank - 1), from, moved_axis(results, axis, rank - 1), to);
  }
}

}  // namespace

void fft(const detail::Queue& queue, const AnyTensor& x, int axis, const AnyTensor& output) {
  transform("fft", queue, x, Form::complex, axis, output, Form::complex, false);
}

void ifft(const detail::Queue& queue, const AnyTensor& x, int axis, const AnyTensor& output) {
  transform("ifft", queue, x, Form::complex, axis, output, Form::complex, true);
}

void rfft(const detail::Queue& queue, const AnyTensor& x, int axis, const AnyTensor& output) {
  transform("rfft", queue, x, Form::real, axis, output, Form::half, false);
}

void irfft(const detail::Queue& queue, const AnyTensor& x, int axis, const AnyTensor& output) {
  transform("irfft", queue, x, Form::half, axis, output, Form::real, true);
}

}  // namespace kiln::kernels
