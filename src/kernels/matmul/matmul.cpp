// A call of matmul: its checks, its tuning, and the plans that it remembers.

#include <unordered_map>

#include "kernels/checks.hpp"
#include "kernels/matmul/choices.hpp"
#include "kernels/messages.hpp"
#include "kernels/tile/epilogue/destination_state.hpp"
#include "kiln/frontend/general_plan.hpp"
#include "kiln/kernels/decoded.hpp"
#include "kiln/runtime/reproducible.hpp"

namespace kiln::kernels {
namespace {

constexpr size_t most_remembered = 1024;

/// The operands' tensors: each one's matrices or words, and then any scales; or its decoder's.
std::vector<AnyTensor> tensors_of(const Operand& left, const Operand& right) {
  std::vector<AnyTensor> all;
  // With room for a bias.
  all.reserve(5);
  for (const Operand* operand : {&left, &right}) {
    if (operand->decoder()) {
      std::ranges::copy(tensors_among(operand->decoder()->arguments, false),
                        std::back_inserter(all));
      continue;
    }
    all.push_back(operand->tensor());
    if (is_packed(*operand)) {
      all.push_back(*operand->scales());
    }
  }
  return all;
}

/// The launch checks overlap too, but tuning comes before that, and the operands may be transposed.
void check_memory(const detail::Queue& queue, const std::vector<AnyTensor>& inputs,
                  const Footprint& footprint) {
  if (footprint.output) {
    const Call call("matmul", queue, *footprint.output);
    for (const AnyTensor& input : inputs) {
      call.reads_memory(input);
    }
  }
  check_overlap("matmul", queue, inputs, footprint);
}

/// The plan for open options. It is good until this thread's next call.
const Planned& remembered_plan(const Target& target, const Problem& problem,
                               const MatmulOptions& options, size_t candidate) {
  thread_local std::unordered_map<std::string, Planned> plans;
  thread_local std::string key;
  key = target.name;
  const auto add = [](std::span<const Index> numbers) {
    key.append(reinterpret_cast<const char*>(numbers.data()), numbers.size_bytes());
  };
  add(std::array{Index(target.plane_dim), Index(target.max_shared_bytes), Index(target.lacking),
                 std::ssize(target.matrix_shapes), Index(target.multiprocessors), problem.workers,
                 Index(candidate), Index(is_reproducible()), Index(problem.stores_by_cubes),
                 Index(options.k_parts.has_value()), options.k_parts.value_or(0)});
  for (const Operand* operand : {&problem.left, &problem.right}) {
    const OperandFacts& facts = operand->facts();
    const detail::Decoder* decoder = operand->decoder().get();
    add(std::array{Index(facts.type), Index(facts.column_major), Index(facts.scale_type),
                   Index(facts.packing.bits), facts.packing.block_rows, facts.packing.block_columns,
                   Index(operand->argument().alignment()), Index(decoder != nullptr),
                   decoder != nullptr ? decoder->shape.granule : 0,
                   Index(decoder != nullptr && decoder->key.empty())});
    add(operand->shape());
    add(operand->argument().strides());
  }
  if (const auto found = plans.find(key); found != plans.end()) {
    return found->second;
  }
  if (plans.size() >= most_remembered) {
    plans.clear();
  }
  return plans.emplace(key, plan_candidate(target, problem, options, candidate)).first->second;
}

std::optional<Refusal> launch(const detail::Queue& queue, const Problem& problem,
                              const Planned& plan, const Destination& destination) {
  const Recipe* recipe = std::get_if<Recipe>(&plan);
  if (recipe == nullptr) {
    return std::get<Refusal>(plan);
  }
  const bool needs_adding = recipe->parts > 1 && !destination.state().adds_slices();
  return recipe->with(problem.left, problem.right)
      .launch(queue, needs_adding ? Destination::last_arrival(destination) : destination);
}

/// A trial has copies of the tensors, so its operands and its destination are made anew.
std::optional<Refusal> launch_tuned(const detail::Queue& queue, const Operand& left,
                                    const Operand& right, const Problem& problem,
                                    const Destination& destination, const TunedTensors& tensors,
                                    bool has_bias) {
  // Sums in another order differ by more than their output's last bits where they cancel.
  static const Tuner tuner("matmul", matmul_candidates(), 1.0 / 64);
  const auto work = [&](const Attempt& attempt) {
    const Target& target = queue.device.target();
    if (&attempt.tensors == &tensors) {
      return launch(queue, problem, remembered_plan(target, problem, {}, attempt.candidate),
                    destination);
    }
    const AnyTensor* next = attempt.tensors.in.data();
    const auto copy_of = [&](const Operand& operand) {
      if (operand.decoder()) {
        // Nothing writes its tensors, so the trial may read those that it has.
        next += std::ssize(tensors_among(operand.decoder()->arguments, false));
        return operand;
      }
      const AnyTensor& first = *next++;
      return is_packed(operand) ? Operand(first, operand.facts().packing, *next++) : Operand(first);
    };
    const Operand first = copy_of(left);
    Problem copied(first, copy_of(right), queue.where);
    copied.stores_by_cubes = problem.stores_by_cubes;
    copied.workers = problem.workers;
    const Footprint footprint = {attempt.tensors.out[0],
                                 has_bias ? std::optional(*next) : std::nullopt};
    return launch({attempt.stream, queue.where}, copied,
                  remembered_plan(target, copied, {}, attempt.candidate),
                  Destination(destination.state().retargeted(footprint), problem.stores_by_cubes));
  };
  std::string facts = {char('0' + left.facts().packing.bits),
                       char('0' + right.facts().packing.bits)};
  for (const Operand* operand : {&left, &right}) {
    if (operand->decoder()) {
      facts += format(" {} {}", operand->decoder()->key, operand->facts().column_major);
    }
  }
  return tuner.launch(queue.stream, tensors, work,
                      problem.stores_by_cubes ? facts + " fused" : facts);
}

Index workers_of(const Target& target) {
  return std::clamp<Index>(target.multiprocessors, 2, 8);
}

/// Operands and destinations that are made in a general plan assume no layout, so this makes them
/// anew.
std::optional<Refusal> launch_general(const detail::Queue& queue, const Problem& problem,
                                      const Destination& destination) {
  const auto anew = [](const Operand& operand) {
    return operand.decoder() || is_packed(operand) ? operand : Operand(operand.tensor());
  };
  Problem general(anew(problem.left), anew(problem.right), queue.where);
  general.stores_by_cubes = problem.stores_by_cubes;
  const DestinationState& state = destination.state();
  const Destination output(state.retargeted(state.footprint()), problem.stores_by_cubes);
  const Target& target = queue.device.target();
  for (const Index slices :
       general_slices(target, general, detail::builds_for_any_size(queue.device))) {
    if (auto refused = launch(queue, general, plan_in_blocks(target, general, slices, 0), output)) {
      return refused;
    }
  }
  return {};
}

/// A module has the default plan for many workers, and the general one.
std::optional<Refusal> launch_from_module(const detail::Queue& queue, const Problem& problem,
                                          const Destination& destination) {
  const Target& target = queue.device.target();
  std::optional<Refusal> refused;
  const auto either = [&] {
    refused = detail::plans_for_any_size()
                  ? launch_general(queue, problem, destination)
                  : launch(queue, problem, remembered_plan(target, problem, {}, 0), destination);
  };
  has_general_plan(target, problem) ? detail::with_general_plan(queue, either) : either();
  return refused;
}

}  // namespace

Plan plan_matmul(const Target& target, const Operand& left, const Operand& right,
                 const MatmulOptions& options, detail::Where where) {
  Problem problem(left, right, where);
  problem.workers = workers_of(target);
  MatmulOptions given = options;
  given.k_parts = options.k_parts.value_or(1);
  const Planned plan = plan_candidate(target, problem, given, 0);
  if (const Recipe* recipe = std::get_if<Recipe>(&plan)) {
    return recipe->with(problem.left, problem.right);
  }
  return std::get<Refusal>(plan);
}

void matmul(const detail::Queue& queue, const Operand& left, const Operand& right,
            const Destination& destination, const MatmulOptions& options) {
  Problem problem(left, right, queue.where);
  const DestinationState& state = destination.state();
  problem.stores_by_cubes = state.needs_whole_cube();
  const Footprint footprint = state.footprint();
  TunedTensors tensors = {tensors_of(left, right)};
  check_memory(queue, tensors.in, footprint);

  const Target& target = queue.device.target();
  const bool uses_modules = detail::plans_for_modules(queue.device);
  if (!uses_modules) {
    problem.workers = workers_of(target);
  }
  std::optional<Refusal> refused;
  if (!is_open(options)) {
    refused = launch(queue, problem, plan_candidate(target, problem, options, 0), destination);
  } else if (options.k_parts || !state.can_retarget()) {
    // A destination that adds parts has its own rules for them, such as its counters.
    const MatmulOptions given = {.k_parts = state.adds_slices() ? options.k_parts.value_or(1)
                                                                : options.k_parts};
    refused = launch(queue, problem, remembered_plan(target, problem, given, 0), destination);
  } else if (uses_modules) {
    refused = launch_from_module(queue, problem, destination);
  } else {
    tensors.out.push_back(*footprint.output);
    if (footprint.bias) {
      tensors.in.push_back(*footprint.bias);
    }
    refused =
        launch_tuned(queue, left, right, problem, destination, tensors, footprint.bias.has_value());
  }
  if (refused) {
    fail("matmul is refused: " + refused->reason, queue.where);
  }
}

}  // namespace kiln::kernels
