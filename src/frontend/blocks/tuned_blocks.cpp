// Offers a kernel's block sizes to the tuner as its candidates.

#include "core/format.hpp"
#include "frontend/kernel_state.hpp"
#include "kiln/frontend/blocks/tuned.hpp"

namespace kiln::detail {
namespace {

template <class Tensors>
auto& list_for(Tensors& tensors, Access access) {
  return access == Access::in ? tensors.in : access == Access::out ? tensors.out : tensors.in_out;
}

}  // namespace

Tuner tuner_for_blocks(const KernelState& kernel, std::span<const BlockSizes> choices,
                       Where where) {
  std::vector<Candidate> candidates;
  for (const auto& [m, n, k, hints] : choices) {
    const bool differs_in_hints = m == choices[0].m && n == choices[0].n && k == choices[0].k;
    candidates.push_back({format("{}x{}x{}-planes{}-stages{}", m, n, k, hints.planes, hints.stages),
                          differs_in_hints});
  }
  return {kernel.name(), std::move(candidates), {}, where};
}

void launch_tuned(KernelState& kernel, const Tuner& tuner, std::span<const BlockSizes> choices,
                  const Queue& queue, Extent work, std::span<const Argument> arguments) {
  const std::vector<ParamInfo>& params = kernel.params();
  TunedTensors tensors;
  std::string constants;
  for (size_t i = 0; i < params.size(); ++i) {
    const Argument& given = arguments[i];
    if (params[i].is_memory()) {
      list_for(tensors, params[i].access)
          .push_back(given.tensor != nullptr
                         ? *given.tensor
                         : AnyTensor(*given.buffer, {given.buffer->size()}, queue.where));
    } else if (params[i].kind == ParamKind::constant) {
      constants += format("{} ", format_number(given.number.type, given.number.bits));
    }
  }
  const auto attempt = [&](const Attempt& each) -> std::optional<Refusal> {
    const BlockSizes& sizes = choices[each.candidate];
    std::vector<Argument> own(arguments.begin(), arguments.end());
    own.back().object = &sizes;
    std::array<size_t, 3> taken = {};
    for (size_t i = 0; i < params.size(); ++i) {
      if (const Access access = params[i].access; params[i].is_memory()) {
        const AnyTensor& tensor = list_for(each.tensors, access)[taken.at(size_t(access))++];
        own[i].buffer = &tensor.storage();
        own[i].tensor = own[i].tensor != nullptr ? &tensor : nullptr;
      }
    }
    try {
      launch(kernel, {each.stream, queue.where},
             Grid::blocks(work, {sizes.m, sizes.n}, sizes.hints, queue.where), own);
    } catch (const UsageError& error) {
      return Refusal{error.what()};
    }
    return std::nullopt;
  };
  if (const auto refusal = tuner.launch(queue.stream, tensors, attempt, constants)) {
    throw UsageError(refusal->reason);
  }
}

}  // namespace kiln::detail
