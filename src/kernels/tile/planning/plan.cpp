// Joins a routine and a destination into a kernel.

#include "kernels/messages.hpp"
#include "kernels/numbers.hpp"
#include "kernels/tile/epilogue/destination_state.hpp"

namespace kiln::kernels {

Index OutputPlan::size() const {
  return std::accumulate(shape.begin(), shape.end(), Index{1}, std::multiplies());
}

Index OutputPlan::boxes() const {
  Index count = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const size_t from_end = shape.size() - axis;
    count *= divide_up(shape[axis], from_end == 1 ? box_columns : from_end == 2 ? box_rows : 1);
  }
  return count;
}

std::variant<SinkLaunch::Bound, Refusal> SinkLaunch::bind(const Stream& stream,
                                                          const Destination& destination) const {
  if (auto problem = destination.state_->validate(output(), routine_.target)) {
    return *std::move(problem);
  }
  const Binding binding = destination.state_->bind(output(), routine_.target, stream);
  detail::BoundArguments arguments = lambda_.arguments;
  arguments.append(binding.arguments);
  KernelOptions options = routine_.options;
  options.checked |= destination.is_checked_;
  options.reads_host_state |= binding.calls_lambda;

  // The variants of a body that runs at each launch are told apart by what it records.
  const std::string key =
      format("{} {} {} | {} {} {} {} {} {} {} | {}", routine_.name, lambda_.identity,
             options.reads_host_state ? "" : routine_.key, to_string(output().line), output().parts,
             options.checked, options.contract, options.fast_math, options.cluster,
             options.reads_host_state, binding.key);
  std::function<void()> body = [record = lambda_.record, make_sink = binding.make_sink,
                                first = lambda_.arguments.params.size()] {
    record(make_sink(first), 0);
  };
  auto kernel = composed_kernel(routine_.name, key, options, arguments, body);
  return Bound{std::move(kernel), routine_.grid, std::move(arguments), std::move(body)};
}

std::optional<Refusal> SinkLaunch::launch(const detail::Queue& queue,
                                          const Destination& destination) const {
  const Target& target = queue.device.target();
  if (target.name != routine_.target.name) {
    fail(format("a plan for {} cannot be launched on '{}', which is {}", routine_.target.name,
                queue.device.name(), target.name),
         queue.where);
  }
  check_overlap(routine_.name, queue, tensors_among(lambda_.arguments, false),
                destination.state().footprint());
  const auto outcome = bind(queue.stream, destination);
  const Bound* bound = std::get_if<Bound>(&outcome);
  if (bound == nullptr) {
    return std::get<Refusal>(outcome);
  }
  launch_composed(queue, *bound->kernel, bound->grid, bound->arguments, bound->body);
  return {};
}

std::optional<Refusal> Plan::launch(const detail::Queue& queue,
                                    const Destination& destination) const {
  return visit([&](const SinkLaunch& planned) { return planned.launch(queue, destination); },
               [](const Refusal& reason) { return std::optional(reason); });
}

}  // namespace kiln::kernels
