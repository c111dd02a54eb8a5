// A cube makes several passes over its rows, which are in registers or a cache after the first.

#include "kiln/kernels/normalizations.hpp"

#include <algorithm>

#include "kernels/checks.hpp"
#include "kernels/reductions/segments.hpp"
#include "kernels/strided/floats.hpp"
#include "kiln/frontend/general_plan.hpp"
#include "kiln/runtime/reproducible.hpp"

namespace kiln::kernels {
namespace {

enum class Norm : u8 { softmax, log_softmax, layer, rms };

struct NormConfig {
  friend bool operator==(const NormConfig&, const NormConfig&) = default;
  size_t hash_of_config() const { return size_t(norm) + 4 * tiling.step; }

  Norm norm = Norm::softmax;
  Scalar type = Scalar::f32;
  bool has_weight = false;
  bool has_bias = false;
  /// Whether softmax keeps its exponentials in the output, and does not compute them twice.
  bool keeps_exponentials = false;
  SegmentTiling tiling = {};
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

/// The rows of the calling cube, and passes over them.
struct Rows {
  WorkingBlock sum(const Steps& terms) const {
    const Stretch& all = tile.stretch();
    if (!config.is_long) {
      return tile.fold(all, terms, 0, std::plus());
    }
    const Index chunk = accumulator_length * config.tiling.step;
    CompensatedSum<WorkingBlock> chunks = {tile.full(0, 1), tile.full(0, 1)};
    for (const auto first : range(0, all.end, chunk)) {
      chunks.add(tile.fold({first, kiln::min(first + chunk, all.end)}, terms, 0, std::plus()));
    }
    return chunks.total;
  }
  WorkingBlock mean(const Steps& terms) const {
    return sum(terms) / cast<Working>(tile.stretch().end);
  }

  const NormConfig& config;
  const SegmentTile& tile;
  Steps values;
};

/// Each element less its row's greatest. That starts finite, so that a row of -inf gives no NaN. A
/// NaN input shows in the sum.
Steps below_greatest(const Rows& rows) {
  const auto greater = [](const Number& a, const Number& b) { return select(b > a, b, a); };
  const WorkingBlock top =
      rows.tile.fold(rows.tile.stretch(), rows.values, -largest_finite(), greater);
  return [top, &rows](const Step& step) { return rows.values(step) - top; };
}

void record_softmax(const Rows& rows, const Strided& output) {
  const bool keeps = rows.config.keeps_exponentials;
  const Steps shifted = below_greatest(rows);
  const Steps powers = rows.tile.kept([&](const Step& step) {
    const WorkingBlock own = exp(shifted(step));
    if (keeps) {
      rows.tile.store(output, step.first, own);
    }
    return keeps ? rows.tile.load(output, step.first, rows.config.tiling.step) : own;
  });
  const WorkingBlock total = rows.sum(powers);
  const WorkingBlock factor = 1 / select(total == 0, 1, total);
  const Steps again = keeps ? rows.tile.read(output) : powers;
  rows.tile.write(output, [&](const Step& step) { return again(step) * factor; });
}

/// The greatest element's own 1 is kept out of the sum, in which small terms would be lost.
void record_log_softmax(const Rows& rows, const Strided& output) {
  const Steps shifted = below_greatest(rows);
  const WorkingBlock peaks =
      rows.sum([&](const Step& step) { return cast<Working>(shifted(step) == 0); });
  const WorkingBlock rest = rows.sum([&](const Step& step) {
    return shifted(step).map([](const Number& own) { return select(own == 0, 0, exp(own)); });
  });
  const WorkingBlock shift = log1p(rest + kiln::max(peaks - 1, 0));
  rows.tile.write(output, [&](const Step& step) { return shifted(step) - shift; });
}

/// Each row's statistics. They are those of `x * scale - center`, and for most rows of `x` itself.
class Moments {
 public:
  /// Measures the rows again if the squares of one overflow or underflow, or if its mean is so
  /// large that the mean's rounding error is significant beside the standard deviation.
  Moments(const Rows& rows, const Epsilons& epsilons)
      : rows_(rows),
        epsilons_(epsilons),
        by_(rows.config.type),
        scale_(rows.tile.full(1, 1)),
        center_(rows.tile.full(0, 1)),
        mean_(center_),
        variance_(center_) {
    // One repeat finds a scale, and up to three move the center to the float nearest the mean.
    constexpr int most_repeats = 4;
    for (const auto repeat : range(most_repeats + 1)) {
      measure();
      const WorkingBlock changes = elementwise(std::bind_front(&Moments::change_for, this), scale_,
                                               center_, mean_, variance_);
      const Val<i32> changing = (changes != 1).sum(1 - rows.tile.axis()).item();
      if_((changing == 0) | (repeat == most_repeats), [&] { break_(repeat); });
      center_ = select(changes == 0, center_ + mean_, center_ * changes);
      scale_ = select(changes == 0, scale_, scale_ * changes);
    }
  }

  WorkingBlock deviations(const Step& step) const {
    const WorkingBlock scaled = rows_.values(step) * scale_;
    return centers() ? scaled - center_ - mean_ : scaled;
  }
  /// The reciprocal of the standard deviation, or 0 if both variance and epsilon are 0.
  WorkingBlock factors() const {
    const auto factor = [&](const Number& scale, const Number& variance) {
      const Number square = variance + epsilon_for(scale);
      return select(square == 0, 0, 1 / sqrt(square));
    };
    return elementwise(factor, scale_, variance_);
  }

 private:
  bool centers() const { return rows_.config.norm == Norm::layer; }

  Number epsilon_for(const Number& scale) const {
    return select(scale == 1, epsilons_.plain, select(scale < 1, epsilons_.down, epsilons_.up));
  }

  void measure() {
    if (centers()) {
      mean_ = rows_.mean([&](const Step& step) { return rows_.values(step) * scale_ - center_; });
    }
    variance_ = rows_.mean([&](const Step& step) {
      return deviations(step).map([](const Number& own) { return own * own; });
    });
  }

  /// What a row's scale had better be multiplied by, or 0 if its center had better move.
  Number change_for(const Number& scale, const Number& center, const Number& mean,
                    const Number& variance) const {
    const Number square = variance + epsilon_for(scale);
    const Val<bool> shrinks = (scale == 1) & !isfinite(square);
    // Only a row with a small mean is scaled up. Around a larger one, so small a variance is 0.
    const Val<bool> grows =
        (scale == 1) & (square < by_.least_variance) & (abs(center + mean) < 0x1p-10);
    const Val<bool> moves = (abs(mean) > 4 * sqrt(variance)) & (center + mean != center);
    return select(shrinks, by_.down, select(grows, by_.up, cast<Working>(!moves)));
  }

  const Rows& rows_;
  const Epsilons& epsilons_;
  Rescaling by_;
  Var<WorkingBlock> scale_;
  Var<WorkingBlock> center_;
  Var<WorkingBlock> mean_;
  Var<WorkingBlock> variance_;
};

void record_norm(const Rows& rows, const Strided& weight, const Strided& bias,
                 const Strided& output, const Epsilons& epsilons) {
  const Moments moments(rows, epsilons);
  const WorkingBlock factors = moments.factors();
  rows.tile.write(output, [&](const Step& step) {
    const auto load = [&](const Strided& tensor) {
      return rows.tile.load(tensor, step.first, rows.config.tiling.step);
    };
    const WorkingBlock scaled = moments.deviations(step) * factors;
    const WorkingBlock weighted = rows.config.has_weight ? scaled * load(weight) : scaled;
    return rows.config.has_bias ? weighted + load(bias) : weighted;
  });
}

void record_rows(const NormConfig& config, const Strided& x, const Strided& weight,
                 const Strided& bias, const Strided& output, const Epsilons& epsilons) {
  const SegmentTile tile(config.tiling, x);
  const Rows rows = {config, tile, tile.read(x)};
  if (config.norm == Norm::softmax) {
    record_softmax(rows, output);
  } else if (config.norm == Norm::log_softmax) {
    record_log_softmax(rows, output);
  } else {
    record_norm(rows, weight, bias, output, epsilons);
  }
}

/// The step depends only on the row's length and the target, so the result's bits do not depend on
/// the batch or the layout. The reproducible mode takes the same one on every target.
void choose_tiling(NormConfig& config, const AnyTensor& x, Scalar output, const Target& target) {
  const SegmentSizes sizes = sizes_for(target).segments;
  const bool is_general = detail::plans_for_any_size();
  const auto length = Index(std::bit_ceil(u64(x.shape().back())));
  const Index planes =
      is_reproducible() || is_general
          ? 1
          : std::clamp<Index>(length / usual_step / sizes.held_steps, 1, sizes.planes_in_row);
  config.tiling = SegmentTiling::of(x, config.type, target,
                                    {.step = usual_step * planes, .makes_passes = true});
  config.is_long = is_general || length > accumulator_length * config.tiling.step;
  config.keeps_exponentials = sizes.keeps_exponentials && config.norm == Norm::softmax &&
                              config.type == output && config.tiling.held_steps == 0;
}

/// `all` has the input, the output, the weight and the bias.
void launch_rows(const detail::Queue& queue, Norm norm, std::vector<AnyTensor> all, int axis,
                 const NormOptions& options) {
  Dimensions axes = axes_of(all);
  const Dimension row = take(axes, axis);
  axes = merged_for(axes, 0);
  axes.push_back(row);
  for (size_t i = 0; i < all.size(); ++i) {
    all[i] = viewed(all[i], axes, i);
  }

  const Target& target = queue.device.target();
  const Scalar type = type_of(all[0]) == Scalar::f64 ? Scalar::f64 : widened(type_of(all[1]));
  NormConfig config = {norm, type, options.weight.has_value(), options.bias.has_value()};
  choose_tiling(config, all[0], type_of(all[1]), target);
  const auto& rows = library_kernel(
      "normalize", [](Const<NormConfig> own, TensorIn<Any<0>> from, TensorInOut<Any<1>> to,
                      TensorIn<Any<2>> weight, TensorIn<Any<3>> bias, const Epsilons& epsilons) {
        record_rows(*own, from, weight, bias, to, epsilons);
      });
  // The type of the epsilons selects the kernel's working type.
  const auto launch = [&]<class T>(T plain) {
    const Rescaling by(type);
    rows.launch(
        queue, config.tiling.grid(all[0]), config, all[0], all[1], all[2], all[3],
        {plain, T(options.epsilon * by.down * by.down), T(options.epsilon * by.up * by.up)});
  };
  type == Scalar::f64 ? launch(options.epsilon) : launch(f32(options.epsilon));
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
    all.push_back(extra ? call.broadcast(*extra, all.size() == 2 ? "a weight" : "a bias") : x);
  }
  if (x.size() == 0) {
    return;
  }
  detail::with_general_plan(queue, [&] { launch_rows(queue, norm, all, axis, options); });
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
