// The destination that adds a bias and applies an activation as it stores.

#include <algorithm>

#include "kernels/checks.hpp"
#include "kernels/messages.hpp"
#include "kernels/tile/epilogue/activations.hpp"
#include "kernels/tile/epilogue/destination_state.hpp"
#include "kernels/tile/memory/memory.hpp"

namespace kiln::kernels {
namespace {

Val<TileLine> activate(Activation activation, const Val<TileLine>& x) {
  switch (activation) {
    case Activation::none:
      return x;
    case Activation::relu:
      // Unlike `max`, this keeps a NaN.
      return select(x < 0, 0, x);
    case Activation::gelu:
      return gelu(x);
    case Activation::gelu_tanh:
      return gelu_tanh(x);
    case Activation::silu:
      return silu(x);
  }
  fail(format("there is no activation {}", int(activation)));
}

/// Applies the bias and the activation to the sums in their own type. The output tile then casts
/// them.
class ActivatedMemory final : public TileMemory {
 public:
  ActivatedMemory(Scalar sums, const Tile& output, std::optional<Tile> bias, Activation activation)
      : TileMemory(sums, fitted(output.memory().preferred(), output)),
        output_(output),
        bias_(std::move(bias)),
        activation_(activation) {}

  bool takes_single_numbers() const override { return true; }
  void write(const Val<Index>& row, const Val<Index>& column,
             const Val<TileLine>& line) const override {
    const LineShape shape = {line_width<TileLine>(), preferred().column_major};
    const Choice<TileLine> working(line_of(working_type(), shape.width));
    const Val<TileLine> sum = bias_ ? line + read_line(*bias_, row, column, shape) : line;
    write_line(output_, row, column, shape, activate(activation_, sum));
  }

 private:
  /// A type that is wide enough for both the sum and the bias.
  Scalar working_type() const {
    if (!bias_) {
      return type();
    }
    return is_whole_number(type())        ? Scalar::i64
           : bias_->type() == Scalar::f64 ? Scalar::f64
                                          : type();
  }

  Tile output_;
  std::optional<Tile> bias_;
  Activation activation_;
};

class ActivatedDestination final : public DestinationState {
 public:
  ActivatedDestination(Destination output, std::optional<Operand> bias, Activation activation)
      : output_(std::move(output)), bias_(std::move(bias)), activation_(activation) {}

  std::optional<Refusal> validate(const OutputPlan& plan, const Target& target) const override {
    const bool has_float_bias = bias_ && !is_whole_number(bias_->facts().type);
    if (is_whole_number(plan.line.scalar) && (activation_ > Activation::relu || has_float_bias)) {
      return refusal("sums of {} take no GELU or SiLU, and no bias of floats",
                     name_of_type(plan.line.scalar));
    }
    return output_.state().validate(plan, target);
  }

  Binding bind(const OutputPlan& plan, const Target& target, const Stream& stream) const override {
    using Parameter = TensorIn<Any<1>>;
    Binding output = output_.state().bind(plan, target, stream);
    const size_t bias_position = output.arguments.params.size();
    if (bias_) {
      output.arguments.append(detail::bind_arguments<Parameter>(bias_->argument()));
    }
    const auto facts = bias_ ? std::optional(bias_->facts()) : std::nullopt;
    const auto make_sink = [=, sums = plan.line.scalar, activation = activation_,
                            make_output_sink = output.make_sink](size_t first) {
      const Sink sink = make_output_sink(first);
      const auto tile = [=](const Window& window, const Val<Index>& slice) {
        std::optional<Tile> bias;
        if (facts) {
          bias.emplace(
              Tile::global(detail::Passed<Parameter>::make(first + bias_position), *facts, window));
        }
        return Tile(
            std::make_shared<ActivatedMemory>(sums, sink.tile(window, slice), bias, activation), 0,
            0, window.rows.size, window.columns.size);
      };
      return Sink{sink.cube, tile};
    };
    return {format("activated {} {} {}", int(activation_), facts ? facts->key() : "", output.key),
            std::move(output.arguments), make_sink};
  }

  Footprint footprint() const override {
    return {output_.state().footprint().output,
            bias_ ? std::optional(bias_->tensor()) : std::nullopt};
  }
  bool can_retarget() const override { return true; }
  std::shared_ptr<const DestinationState> retargeted(const Footprint& footprint) const override {
    return std::make_shared<ActivatedDestination>(*footprint.output, footprint.bias, activation_);
  }

 private:
  Destination output_;
  std::optional<Operand> bias_;
  Activation activation_;
};

}  // namespace

Destination Destination::activated(const AnyTensor& output, const std::optional<AnyTensor>& bias,
                                   Activation activation, Where where) {
  const Destination plain(output, where);
  std::optional<Operand> repeated;
  if (bias) {
    const auto from = bias->shape();
    const auto to = output.shape();
    const auto fits = [](Index own, Index wanted) { return own == wanted || own == 1; };
    if (from.size() > to.size() || !std::equal(from.rbegin(), from.rend(), to.rbegin(), fits)) {
      fail(format("a bias of {} does not broadcast to an output of {}", described(*bias),
                  described(output)),
           where);
    }
    repeated.emplace(bias->broadcast({to.begin(), to.end()}), where);
  }
  return {std::make_shared<ActivatedDestination>(plain, repeated, activation), false};
}

}  // namespace kiln::kernels
