// The destinations that store a cube's sum directly: buffered, by TMA, and custom.

#include <algorithm>

#include "kernels/checks.hpp"
#include "kernels/messages.hpp"
#include "kernels/tile/epilogue/destination_state.hpp"
#include "kernels/tile/memory/memory.hpp"

namespace kiln::kernels {
namespace {

std::optional<Refusal> refuse_split_k(const OutputPlan& plan) {
  if (plan.parts > 1) {
    return refusal(
        "{} cubes hold parts of each cell, so stores would lose all but one. Use "
        "Destination::last_arrival, Destination::relay or WriteMode::accumulate",
        plan.parts);
  }
  return {};
}

class TensorDestination final : public DestinationState {
 public:
  TensorDestination(Operand output, WriteMode mode, bool wants_tma)
      : output_(std::move(output)), mode_(mode), wants_tma_(wants_tma) {}

  std::optional<Refusal> validate(const OutputPlan& plan, const Target& target) const override {
    const Scalar type = output_.facts().type;
    if (output_.shape() != plan.shape) {
      return refusal("the output has the shape {}, and its destination {}", listed(plan.shape),
                     listed(output_.shape()));
    }
    if (mode_ == WriteMode::exclusive) {
      return refusal(
          "a buffered destination has no counters for WriteMode::exclusive. Use "
          "Destination::last_arrival or Destination::relay");
    }
    if (mode_ == WriteMode::accumulate) {
      const bool has_atomics = type == Scalar::f32 || type == Scalar::f64 ||
                               (is_whole_number(type) && bytes_of(type) >= 4);
      return has_atomics ? std::nullopt
                         : std::optional(refusal("{} has no atomic add for WriteMode::accumulate",
                                                 name_of_type(type)));
    }
    if (auto problem = refuse_split_k(plan);
        problem || !uses_tma(plan, target) || plan.is_drained_by_groups) {
      return problem;
    }
    const Geometry staged = {
        type, plan.box_rows, plan.box_columns, {.column_major = output_.facts().column_major}};
    if (auto problem =
            validate_boxes(output_.argument(), {u32(staged.runs()), u32(staged.length())}, true)) {
      return problem;
    }
    return refuse_shared_bytes(plan, target, staged.bytes());
  }

  Binding bind(const OutputPlan& plan, const Target& target,
               const Stream& /*stream*/) const override {
    using Parameter = TensorOut<Any<0>>;
    const GlobalUse use = mode_ == WriteMode::accumulate ? GlobalUse::added
                          : uses_tma(plan, target)       ? GlobalUse::mapped
                                                         : GlobalUse::plain;
    const auto make_sink = [use, facts = output_.facts()](size_t first) {
      const Parameter tensor = detail::Passed<Parameter>::make(first);
      return Sink{cube_pos(), [=](const Window& window, const Val<Index>& /*slice*/) {
                    const Tile tile = Tile::global(tensor, facts, window);
                    return memory_of<GlobalMemory>(tile)->used_as(tile, use);
                  }};
    };
    return {format("tensor {} {}", int(use), output_.facts().key()),
            detail::bind_arguments<Parameter>(output_.argument()), make_sink};
  }

  Footprint footprint() const override { return {output_.tensor()}; }
  bool adds_slices() const override { return mode_ == WriteMode::accumulate; }
  bool can_retarget() const override { return mode_ == WriteMode::replace; }
  std::shared_ptr<const DestinationState> retargeted(const Footprint& footprint) const override {
    return std::make_shared<TensorDestination>(*footprint.output, mode_, wants_tma_);
  }

 private:
  /// A GroupDrain stages its sums in shared memory anyway, so it uses TMA wherever the tensor
  /// allows.
  bool uses_tma(const OutputPlan& plan, const Target& target) const {
    const Index element_bytes = bytes_of(output_.facts().type);
    if (plan.is_drained_by_groups) {
      return target.has(Feature::box_copies) &&
             !validate_boxes(output_.argument(), {1, u32(max_access_bytes / element_bytes)}, true);
    }
    const Index run_bytes = output_.argument().shape().back() * element_bytes;
    return wants_tma_ && target.has(Feature::box_copies) && run_bytes % max_access_bytes == 0;
  }

  Operand output_;
  WriteMode mode_;
  bool wants_tma_;
};

class CustomDestination final : public DestinationState {
 public:
  using Lambda = detail::BoundLambda<ErasedTensor, OutputInfo>;

  CustomDestination(Index size, Lambda lambda) : size_(size), lambda_(std::move(lambda)) {}

  std::optional<Refusal> validate(const OutputPlan& plan, const Target& /*target*/) const override {
    if (size_ != plan.size()) {
      return refusal("the output of shape {} has {} elements, and its destination covers {}",
                     listed(plan.shape), plan.size(), size_);
    }
    return refuse_split_k(plan);
  }

  Binding bind(const OutputPlan& plan, const Target& /*target*/,
               const Stream& /*stream*/) const override {
    const auto make_sink = [record = lambda_.record, line = plan.line](size_t first) {
      const auto tile = [=](const Window& window, const Val<Index>& /*slice*/) {
        const ErasedTensor tensor =
            record({line, window.rows.extent, window.columns.extent}, first);
        if (tensor.line().width == 0 || line.width % tensor.line().width != 0) {
          fail(format("a destination takes lines of {}, and the kernel stores lines of {}",
                      int(tensor.line().width), int(line.width)));
        }
        return Tile::erased(tensor, window);
      };
      return Sink{cube_pos(), tile};
    };
    return {format("custom {}", lambda_.identity), lambda_.arguments, make_sink, true};
  }

  Footprint footprint() const override {
    return {.others = tensors_among(lambda_.arguments, true)};
  }

 private:
  Index size_;
  Lambda lambda_;
};

}  // namespace

void check_overlap(std::string_view routine, const detail::Queue& queue,
                   const std::vector<AnyTensor>& inputs, const Footprint& footprint) {
  const auto keep_apart = [&](const AnyTensor& used, std::string_view role,
                              const AnyTensor& written) {
    if (may_overlap(used, written)) {
      fail(format("{} needs a destination that does not overlap its {}, but gets {} for one that "
                  "writes {}",
                  routine, role, described(used), described(written)),
           queue.where);
    }
  };
  if (footprint.output) {
    const Call call(routine, queue, *footprint.output);
    if (footprint.bias) {
      call.reads(*footprint.bias, true);
    }
    for (const AnyTensor& input : inputs) {
      keep_apart(input, "input", *footprint.output);
    }
  }
  for (const AnyTensor& written : footprint.others) {
    for (const AnyTensor& input : inputs) {
      keep_apart(input, "input", written);
    }
    if (footprint.output) {
      keep_apart(*footprint.output, "output", written);
    }
    if (footprint.bias) {
      keep_apart(*footprint.bias, "bias", written);
    }
  }
}

std::optional<Refusal> refuse_shared_bytes(const OutputPlan& plan, const Target& target,
                                           u64 bytes) {
  if (plan.shared_bytes + bytes > target.max_shared_bytes) {
    return refusal(
        "the kernel needs {} bytes of shared memory and its destination {}, and {} "
        "allows {}",
        plan.shared_bytes, bytes, target.name, target.max_shared_bytes);
  }
  return {};
}

Destination::Destination(std::shared_ptr<const DestinationState> state, bool is_checked)
    : state_(std::move(state)), is_checked_(is_checked) {}

Destination::Destination(const AnyTensor& output, Where where)
    : Destination(buffered(output, WriteMode::replace, where)) {}

Destination Destination::buffered(const AnyTensor& output, WriteMode mode, Where where) {
  return Destination(std::make_shared<TensorDestination>(Operand(output, where), mode, false),
                     false);
}

Destination Destination::tensor_map(const AnyTensor& output, Where where) {
  return Destination(
      std::make_shared<TensorDestination>(Operand(output, where), WriteMode::replace, true), false);
}

Destination Destination::from_lambda(Index size,
                                     detail::BoundLambda<ErasedTensor, OutputInfo> lambda) {
  return Destination(std::make_shared<CustomDestination>(size, std::move(lambda)), true);
}

Destination Destination::unchecked() const {
  return Destination(state_, false);
}

}  // namespace kiln::kernels
