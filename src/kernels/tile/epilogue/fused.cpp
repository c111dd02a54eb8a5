// The destination that passes the sums through a function of blocks as it stores.

#include "kernels/checks.hpp"
#include "kernels/messages.hpp"
#include "kernels/strided/strided.hpp"
#include "kernels/tile/epilogue/destination_state.hpp"
#include "kernels/tile/memory/memory.hpp"
#include "kiln/kernels/blocks.hpp"

namespace kiln::kernels {
namespace {

/// The function gets up to so many rows at a time, so that its blocks fit beside the routine's.
constexpr Index strip_rows = 16;

using detail::Epilogue;
using Store = std::function<void(const Val<Index>& row, const Block<TileNumber>& sums)>;

class FusedMemory final : public TileMemory {
 public:
  FusedMemory(Scalar sums, Store store) : TileMemory(sums, {}), store_(std::move(store)) {}

  bool custom_copy(const Tile& to, const Tile& from) const override {
    if (memory_of<FragmentMemory>(from) != nullptr) {
      fail("a fused destination takes the cube's whole tile, from memory that it shares");
    }
    const Index rows = std::gcd(to.rows(), strip_rows);
    for (const auto first : range(0, to.rows(), rows)) {
      const Choice<Working> own({type()});
      const Block<Working> sums = load_block<Working>(from.part(first, 0, rows, from.columns()));
      const Choice<TileNumber> number({type()});
      store_(to.row() + first, Block<TileNumber>(sums.handle()));
    }
    return true;
  }

 private:
  Store store_;
};

class FusedDestination final : public DestinationState {
 public:
  /// The caller's function, and the line that gave it.
  struct Function {
    detail::BoundArguments arguments;
    const void* identity;
    Scalar taken;
    Epilogue epilogue;
    detail::Where where;
  };

  FusedDestination(AnyTensor output, Function function)
      : output_(std::move(output)), function_(std::move(function)) {}

  std::optional<Refusal> validate(const OutputPlan& plan, const Target& target) const override {
    if (plan.is_drained_by_groups) {
      return refusal("a fused destination needs the whole cube. Set persistent_cubes to 0");
    }
    const Scalar sums = plan.line.scalar;
    if (!widens(sums, function_.taken) && (sums != Scalar::i32 || function_.taken != Scalar::f64)) {
      return refusal(
          "its sums are {0}, which Sums<{1}> would change. Take Sums<{0}>, and cast them",
          name_of_type(sums), name_of_type(function_.taken));
    }
    return Destination(output_).state().validate(plan, target);
  }

  Binding bind(const OutputPlan& plan, const Target& /*target*/,
               const Stream& /*stream*/) const override {
    using Parameter = TensorOut<Any<0>>;
    detail::BoundArguments arguments = detail::bind_arguments<Parameter>(output_);
    arguments.append(function_.arguments);
    const auto make_sink = [epilogue = function_.epilogue, where = function_.where,
                            sums = plan.line.scalar, type = type_of(output_)](size_t first) {
      const Parameter output = detail::Passed<Parameter>::make(first);
      const auto tile = [=](const Window& window, const Val<Index>& /*slice*/) {
        const auto store = [=](const Val<Index>& in_tile, const Block<TileNumber>& values) {
          const Val<Index> row = window.rows.first + in_tile;
          if_(row < window.rows.extent, [&] {
            const Block<Any<0>> results(
                epilogue({values, row, window.columns.first, window.batch}, type, first + 1)
                    .handle());
            if (results.shape() != values.shape()) {
              fail(format("the function of a fused destination gives a block of shape {} for sums "
                          "of {}",
                          listed(results.shape()), listed(values.shape())),
                   where);
            }
            output.store(Strided(output).origin(window.batch, {row, window.columns.first}),
                         results);
          });
        };
        return Tile(std::make_shared<FusedMemory>(sums, store), 0, 0, window.rows.size,
                    window.columns.size);
      };
      return Sink{cube_pos(), tile};
    };
    return {format("fused {}", function_.identity), arguments, make_sink, true};
  }

  Footprint footprint() const override { return {output_}; }
  bool needs_whole_cube() const override { return true; }
  bool can_retarget() const override { return true; }
  std::shared_ptr<const DestinationState> retargeted(const Footprint& footprint) const override {
    return std::make_shared<FusedDestination>(*footprint.output, function_);
  }

 private:
  AnyTensor output_;
  Function function_;
};

}  // namespace
}  // namespace kiln::kernels

kiln::kernels::Destination kiln::detail::fused_destination(const TensorAt& output,
                                                           BoundArguments arguments,
                                                           const void* identity, Scalar taken,
                                                           Epilogue epilogue) {
  using namespace kernels;
  const AnyTensor matrix = kernels::Operand(output.tensor, output.where).tensor();
  require_plain_inputs("the function of a fused destination", arguments, output.where);
  for (const AnyTensor& input : tensors_among(arguments, false)) {
    if (may_overlap(input, matrix)) {
      fail(format("a fused destination needs an output that does not overlap its arguments, but "
                  "gets {} for an output of {}",
                  described(input), described(matrix)),
           output.where);
    }
  }
  const FusedDestination::Function function = {std::move(arguments), identity, taken,
                                               std::move(epilogue), output.where};
  return {std::make_shared<FusedDestination>(matrix, function), true};
}
