// A team makes several passes over its row, which is in the cache after the first.

#include "kiln/kernels/normalizations.hpp"

#include <algorithm>

#include "kernels/numbers.hpp"
#include "kernels/reductions/chunks.hpp"
#include "kernels/strided/floats.hpp"
#include "kiln/runtime/reproducible.hpp"

namespace kiln::kernels {
namespace {

enum class Norm : u8 { softmax, log_softmax, layer, rms };

struct NormConfig {
  friend bool operator==(const NormConfig&, const NormConfig&) = default;
  size_t hash_of_config() const { return size_t(norm) + 4 * accumulators; }

  Norm norm = Norm::softmax;
  Scalar type = Scalar::f32;
  bool has_weight = false;
  bool has_bias = false;
  /// Whether softmax keeps its exponentials in the output, and does not compute them twice.
  bool keeps_exponentials = false;
  TeamLayout layout;
  Index accumulators = 1;
  /// Whether the rows are contiguous and the target is a CPU. The next row is then prefetched.
  bool is_cpu_contiguous = false;
  /// Whether a row has several chunks.
  bool is_long = false;
};

/// A long row is summed in chunks that give each partial accumulator this many elements.
constexpr Index accumulator_length = 64;

/// For a row whose squares leave the type's range: the powers of two that bring them back.
struct Rescaling {
  explicit Rescaling(Scalar type)
      : down(type == Scalar::f64 ? 0x1p-560 : 0x1p-80),
        up(type == Scalar::f64 ? 0x1p640 : 0x1p96),
        least_variance(type == Scalar::f64 ? 0x1p-900 : 0x1p-100) {}

  f64 down;
  f64 up;
  /// Below this, the squares that have underflowed could matter.
  f64 least_variance;
};

/// Epsilon for an unscaled row, and for a row that Rescaling has scaled down or up.
struct Epsilons {
  Val<Working> plain;
  Val<Working> down;
  Val<Working> up;
};

using Function = std::function<Number(const Number&)>;

Numbers each(const Numbers& numbers, const Function& function) {
  Numbers results;
  std::ranges::transform(numbers, std::back_inserter(results), function);
  return results;
}

/// One row of a tensor.
class Row {
 public:
  Row(const NormConfig& config, const Strided& tensor)
      : design_(config),
        tensor_(tensor),
        start_(tensor.start(config.layout.team_index(), 1)),
        next_(tensor.start(config.layout.team_index() + 1, 1)) {}

  Val<Index> length() const { return tensor_.extent(-1); }

  Numbers load(const Val<Index>& position, const Inside& inside = {}) const {
    return tensor_.load_after(start_, position * tensor_.stride(-1), design_.layout.width, inside);
  }
  void store(const Val<Index>& position, const Numbers& numbers, const Inside& inside = {}) const {
    tensor_.store(start_ + position * tensor_.stride(-1), numbers, inside);
  }
  /// Prefetches that position of the next row, which the same CPU thread is likely to take.
  void prefetch(const Val<Index>& position) const {
    if (design_.is_cpu_contiguous) {
      tensor_.prefetch(next_ + position);
    }
  }

  Number fold(const Fold& fold, const Val<Index>& count, const Reader& read) const {
    return design_.layout.team_size == 1
               ? fold.in_unit(design_.accumulators, 1, count, read)[0].value
               : fold.in_team(design_.layout, count, read).value;
  }
  /// Call it before a loop folds again: a team of several planes reuses its shared memory.
  void finish_folds() const {
    if (design_.layout.team_size > plane_dim()) {
      sync_cube();
    }
  }
  Number sum(const Function& term) const {
    return total([&](const Val<Index>& position, const Inside& inside) {
      return each(load(position, inside), term);
    });
  }
  /// `sum` that also prefetches the next row, for the slowest pass. It stores the terms to `kept`,
  /// if that is given.
  Number sum_and_prefetch(const Function& term, const Row* kept = nullptr) const {
    return total([&](const Val<Index>& position, const Inside& inside) {
      prefetch(position);
      const Numbers terms = each(load(position, inside), term);
      if (kept != nullptr) {
        kept->store(position, terms, inside);
      }
      return terms;
    });
  }

  /// Stores what `make` gives at each position. A unit has the same positions as in a fold.
  void fill(const std::function<Numbers(const Val<Index>&)>& make) const {
    const TeamLayout& layout = design_.layout;
    for (const auto position :
         range(layout.position(0), length(), layout.team_size * layout.width)) {
      prefetch(position);
      store(position, make(position));
    }
  }

 private:
  Number total(const Reader& read) const {
    const Fold adding(0, std::plus());
    if (!design_.is_long) {
      return fold(adding, length(), read);
    }
    const Index chunk = accumulator_length * design_.accumulators;
    CompensatedSum chunks;
    for (const auto first : range(0, length(), chunk)) {
      chunks.add(fold(adding, kiln::min(length() - first, chunk),
                      [&](const Val<Index>& position, const Inside& inside) {
                        return read(first + position, inside);
                      }));
      finish_folds();
    }
    return chunks.total;
  }

  const NormConfig& design_;
  const Strided& tensor_;
  Val<Index> start_;
  Val<Index> next_;
};

void record_softmax(const NormConfig& config, const Row& x, const Row& output) {
  // The maximum starts finite, so that a row of -inf gives no NaN. A NaN input shows in the sum.
  const Fold greatest(-largest_finite(),
                      [](const Number& a, const Number& b) { return select(b > a, b, a); });
  const Number top = x.fold(
      greatest, x.length(),
      [&](const Val<Index>& position, const Inside& inside) { return x.load(position, inside); });
  const auto power = [&](const Number& value) { return exp(value - top); };
  if (config.norm == Norm::log_softmax) {
    // The greatest element's own 1 is kept out of the sum, in which small terms would be lost.
    const Number peaks =
        x.sum([&](const Number& value) { return cast<Working>(value - top == 0); });
    const Number rest = x.sum_and_prefetch(
        [&](const Number& value) { return select(value - top == 0, 0, power(value)); });
    const Number shift = log1p(rest + kiln::max(peaks - 1, 0));
    output.fill([&](const Val<Index>& position) {
      return each(x.load(position), [&](const Number& value) { return value - top - shift; });
    });
    return;
  }
  const Number total = x.sum_and_prefetch(power, config.keeps_exponentials ? &output : nullptr);
  const Number factor = 1 / select(total == 0, 1, total);
  output.fill([&](const Val<Index>& position) {
    return each((config.keeps_exponentials ? output : x).load(position), [&](const Number& value) {
      return (config.keeps_exponentials ? value : power(value)) * factor;
    });
  });
}

/// A row's statistics. They are those of `x * scale - center`, and for most rows of `x` itself.
class Moments {
 public:
  /// Measures the row again if its squares overflow or underflow, or if its mean is so large that
  /// the mean's rounding error is significant beside the standard deviation.
  Moments(const NormConfig& config, const Row& x, const Epsilons& epsilons)
      : centers_(config.norm == Norm::layer), epsilon_(epsilons.plain) {
    // One repeat finds a scale, and up to three move the center to the float nearest the mean.
    constexpr int most_repeats = 4;
    Var<i32> repeats = 0;
    while_([&] { return repeats <= most_repeats; },
           [&] {
             measure(x);
             const Val<bool> changes =
                 adjust(Rescaling(config.type), epsilons, repeats < most_repeats);
             // `changes` is uniform in the team already. The `plane_any` tells the CPU backend so.
             repeats = select(config.layout.team_size == 1 ? changes : plane_any(changes),
                              repeats + 1, most_repeats + 1);
             x.finish_folds();
           });
  }

  Number deviation_of(const Number& value) const {
    return centers_ ? value * scale_ - center_ - mean_ : value * scale_;
  }
  /// The reciprocal of the standard deviation, or 0 if both variance and epsilon are 0.
  Number factor() const {
    const Number square = variance_ + epsilon_;
    return select(square == 0, 0, 1 / sqrt(square));
  }

 private:
  void measure(const Row& x) {
    const Number count = cast<Working>(x.length());
    if (centers_) {
      mean_ = x.sum([&](const Number& value) { return value * scale_ - center_; }) / count;
    }
    variance_ = x.sum_and_prefetch([&](const Number& value) {
      const Number deviation = deviation_of(value);
      return deviation * deviation;
    }) / count;
  }

  /// If `may`, moves to a better scale or center, and returns whether it did.
  Val<bool> adjust(const Rescaling& by, const Epsilons& epsilons, const Val<bool>& may) {
    const Number square = variance_ + epsilon_;
    const Number mean = center_ + mean_;
    const Val<bool> shrinks = may & (scale_ == 1) & !isfinite(square);
    // Only a row with a small mean is scaled up. Around a larger one, so small a variance is 0.
    const Val<bool> grows =
        may & (scale_ == 1) & (square < by.least_variance) & (abs(mean) < 0x1p-10);
    const Val<bool> moves = may & (abs(mean_) > 4 * sqrt(variance_)) & (mean != center_);
    if_(shrinks | grows, [&] {
      scale_ = select(shrinks, Number(by.down), by.up);
      epsilon_ = select(shrinks, epsilons.down, epsilons.up);
      center_ *= scale_;
    }).else_if(moves, [&] { center_ = mean; });
    return shrinks | grows | moves;
  }

  bool centers_;
  Var<Working> epsilon_;
  Var<Working> scale_ = 1;
  Var<Working> center_ = 0;
  Var<Working> mean_ = 0;
  Var<Working> variance_ = 0;
};

void record_norm(const NormConfig& config, const Row& x, const Row& weight, const Row& bias,
                 const Row& output, const Epsilons& epsilons) {
  const Moments moments(config, x, epsilons);
  const Number factor = moments.factor();
  output.fill([&](const Val<Index>& position) {
    const Numbers values = x.load(position);
    const Numbers weights = config.has_weight ? weight.load(position) : Numbers();
    const Numbers biases = config.has_bias ? bias.load(position) : Numbers();
    Numbers results;
    for (size_t i = 0; i < values.size(); ++i) {
      const Number scaled = moments.deviation_of(values[i]) * factor;
      const Number weighted = config.has_weight ? scaled * weights[i] : scaled;
      results.push_back(config.has_bias ? weighted + biases[i] : weighted);
    }
    return results;
  });
}

void record_rows(const NormConfig& config, const Strided& x, const Strided& weight,
                 const Strided& bias, const Strided& output, const Epsilons& epsilons) {
  if_(config.layout.team_index() < x.blocks(1), [&] {
    if (config.norm == Norm::softmax || config.norm == Norm::log_softmax) {
      record_softmax(config, {config, x}, {config, output});
    } else {
      record_norm(config, {config, x}, {config, weight}, {config, bias}, {config, output},
                  epsilons);
    }
  });
}

/// The number of partial accumulators depends only on the row's length and the target, so the
/// result's bits do not depend on the batch or the layout. The reproducible mode takes a CPU's.
void choose_layout(NormConfig& config, const std::vector<AnyTensor>& all, const Target& target) {
  const auto length = Index(std::bit_ceil(u64(all[0].shape().back())));
  // On a GPU, several planes share a long row.
  const Index most = std::min<Index>(8, target.max_cube_dim / target.plane_dim);
  const Index planes = target.backend == Backend::cpu || is_reproducible()
                           ? 1
                           : std::clamp<Index>(length / 1024, 1, Index(std::bit_floor(u64(most))));
  config.accumulators = std::min(length, usual_accumulators * planes);
  config.is_long = length > accumulator_length * config.accumulators;
  if (!is_for_planes(all[0], target)) {
    return;
  }
  const Index units = planes * target.plane_dim;
  const auto each = int(std::max<Index>(1, config.accumulators / units));
  int width = each;
  for (const AnyTensor& tensor : all) {
    width = std::min(width, line_width_of(tensor, target));
  }
  config.layout = {units, width, each / width};
  config.is_cpu_contiguous = target.backend == Backend::cpu && all[0].strides().back() == 1 &&
                             all[1].strides().back() == 1;
}

void normalize(std::string_view routine, Norm norm, const detail::Queue& queue, const AnyTensor& x,
               int axis, const AnyTensor& output, const NormOptions& options) {
  const Call call(routine, queue, output);
  call.require(std::ranges::equal(x.shape(), output.shape()), x, "one shape");
  call.require(is_real(type_of(x)) && is_real(type_of(output)), x, "floats of 16 bits or more");
  call.reads(x, true);
  axis = call.axis_of(x, axis);
  // `x` is passed in place of a missing weight or bias.
  std::vector<AnyTensor> all = {x, output};
  for (const std::optional<AnyTensor>& extra : {options.weight, options.bias}) {
    if (extra) {
      call.reads(*extra);
      call.require(is_real(type_of(*extra)), *extra, "floats of 16 bits or more");
    }
    all.push_back(extra ? call.broadcast(*extra) : x);
  }
  if (x.size() == 0) {
    return;
  }
  Dimensions axes = axes_of(all);
  const Dimension row = take(axes, axis);
  axes = merged_for(axes, 0);
  axes.push_back(row);
  for (size_t i = 0; i < all.size(); ++i) {
    all[i] = viewed(all[i], axes, i);
  }

  const Target& target = queue.device.target();
  const Scalar type = type_of(x) == Scalar::f64 ? Scalar::f64 : widened(type_of(output));
  NormConfig config = {
      norm, type, options.weight.has_value(), options.bias.has_value(),
      norm == Norm::softmax && type == type_of(output) && target.backend == Backend::cpu};
  choose_layout(config, all, target);
  const auto& rows = library_kernel(
      "normalize", [](Const<NormConfig> own, TensorIn<Any<0>> from, TensorInOut<Any<1>> to,
                      TensorIn<Any<2>> weight, TensorIn<Any<3>> bias, const Epsilons& epsilons) {
        record_rows(*own, from, weight, bias, to, epsilons);
      });
  // The type of the epsilons selects the kernel's working type.
  const auto launch = [&]<class T>(T plain) {
    const Rescaling by(type);
    rows.launch(
        queue, config.layout.grid(x.size() / row.extent, target), config, all[0], all[1], all[2],
        all[3],
        {plain, T(options.epsilon * by.down * by.down), T(options.epsilon * by.up * by.up)});
  };
  type == Scalar::f64 ? launch(options.epsilon) : launch(f32(options.epsilon));
}

}  // namespace

void softmax(const detail::Queue& queue, const AnyTensor& x, int axis, const AnyTensor& output) {
  normalize("softmax", Norm::softmax, queue, x, axis, output, {});
}

void log_softmax(const detail::Queue& queue, const AnyTensor& x, int axis,
                 const AnyTensor& output) {
  normalize("log_softmax", Norm::log_softmax, queue, x, axis, output, {});
}

void layer_norm(const detail::Queue& queue, const AnyTensor& x, const AnyTensor& output,
                const NormOptions& options) {
  normalize("layer_norm", Norm::layer, queue, x, -1, output, options);
}

void rms_norm(const detail::Queue& queue, const AnyTensor& x, const AnyTensor& output,
              const NormOptions& options) {
  normalize("rms_norm", Norm::rms, queue, x, -1, output, options);
}

}  // namespace kiln::kernels
