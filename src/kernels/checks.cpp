#include "kernels/checks.hpp"

#include <algorithm>
#include <numeric>

#include "kernels/messages.hpp"
#include "kernels/numbers.hpp"
#include "kiln/runtime/inspection.hpp"

namespace kiln::kernels {
namespace {

/// One axis's contribution to a byte offset: `step` times any count from 0 to `most`.
struct Term {
  Index step;
  Index most;
};

Index element_bytes(const AnyTensor& tensor) {
  return Index(size_of(tensor.storage().element_type()));
}

void add_terms(const AnyTensor& tensor, std::vector<Term>& terms) {
  for (size_t axis = 0; axis < tensor.shape().size(); ++axis) {
    if (tensor.shape()[axis] > 1 && tensor.strides()[axis] != 0) {
      terms.push_back(
          {std::abs(tensor.strides()[axis]) * element_bytes(tensor), tensor.shape()[axis] - 1});
    }
  }
}

/// Whether the terms, with the longest steps first, can sum to something from `low` to `high`.
bool reaches(std::span<const Term> terms, Index low, Index high, int& tries) {
  Index rest = 0;
  Index divisor = 0;
  for (const Term& term : terms) {
    rest += term.step * term.most;
    divisor = std::gcd(divisor, term.step);
  }
  if (high < 0 || low > rest || terms.empty()) {
    return high >= 0 && low <= rest;
  }
  if (high / divisor * divisor < low) {
    return false;
  }
  const auto [step, most] = terms.front();
  rest -= step * most;
  const Index least = std::max<Index>(0, (low - rest + step - 1) / step);
  for (Index count = least; count <= std::min(most, high / step); ++count) {
    --tries;
    if (tries < 0 || reaches(terms.subspan(1), low - count * step, high - count * step, tries)) {
      return true;
    }
  }
  return false;
}

/// Whether each axis's stride exceeds the span of all axes with smaller strides. That holds for
/// most tensors, and rules out overlap.
bool is_nested(const AnyTensor& tensor) {
  const auto shape = tensor.shape();
  const auto strides = tensor.strides();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Index reach = 0;
    for (size_t other = 0; other < shape.size(); ++other) {
      if (other != axis && std::abs(strides[other]) <= std::abs(strides[axis])) {
        reach += std::abs(strides[other]) * (shape[other] - 1);
      }
    }
    if (shape[axis] > 1 && reach >= std::abs(strides[axis])) {
      return false;
    }
  }
  return true;
}

bool has_same_elements(const AnyTensor& first, const AnyTensor& second) {
  if (!std::ranges::equal(first.shape(), second.shape()) ||
      element_bytes(first) != element_bytes(second) ||
      overlap_of(first.storage(), second.storage()) != 0) {
    return false;
  }
  for (size_t axis = 0; axis < first.shape().size(); ++axis) {
    if (first.shape()[axis] > 1 && first.strides()[axis] != second.strides()[axis]) {
      return false;
    }
  }
  return true;
}

bool holds_numbers(const AnyTensor& tensor) {
  return tensor.storage().element_type() == ElementType{type_of(tensor)} &&
         type_of(tensor) != Scalar::e2m1x2;
}

/// The name of the tensor's device, if it has one and that is not `device`.
std::optional<std::string> other_device(const AnyTensor& tensor, const Device& device) {
  const Device own = device_of(tensor.storage()).value_or(device);
  return own == device ? std::nullopt : std::optional(own.name());
}

}  // namespace

std::string described(const AnyTensor& tensor) {
  return format("{} of shape {}", to_string(tensor.storage().element_type()),
                listed(tensor.shape()));
}

bool may_overlap(const AnyTensor& first, const AnyTensor& second) {
  const std::optional<Index> apart = overlap_of(first.storage(), second.storage());
  if (first.size() == 0 || second.size() == 0 || !apart) {
    return false;
  }
  // The first's elements are counted up from its lowest, and the second's down from its highest.
  std::vector<Term> terms;
  add_terms(first, terms);
  add_terms(second, terms);
  std::ranges::sort(terms, std::greater(), &Term::step);
  for (size_t i = terms.size(); i-- > 1;) {
    // Short steps that fill the gaps between long ones make one term with them.
    const Index ratio = terms[i - 1].step / terms[i].step;
    if (terms[i - 1].step % terms[i].step == 0 && terms[i].most + 1 >= ratio) {
      terms[i - 1] = {terms[i].step, terms[i].most + ratio * terms[i - 1].most};
      terms.erase(terms.begin() + std::ptrdiff_t(i));
    }
  }
  const Index last_byte = *apart + second.storage().size() * element_bytes(second) - 1;
  int tries = 10'000;
  return reaches(terms, last_byte - element_bytes(first) - element_bytes(second) + 2, last_byte,
                 tries);
}

bool may_overlap_itself(const AnyTensor& tensor) {
  if (tensor.size() == 0 || is_nested(tensor)) {
    return false;
  }
  // Two overlapping elements first differ on some axis. Shifting both along it puts one at position
  // 0, so it is enough to compare position 0 with the rest.
  AnyTensor rest = tensor;
  for (int axis = 0; axis < int(tensor.shape().size()); ++axis) {
    if (const Index extent = tensor.shape()[axis]; extent > 1) {
      const AnyTensor first = rest.slice(axis, 0, 1);
      if (may_overlap(first, rest.slice(axis, 1, extent - 1))) {
        return true;
      }
      rest = first;
    }
  }
  return false;
}

Call::Call(std::string_view routine, const detail::Queue& queue, const AnyTensor& output)
    : routine_(routine), queue_(queue), output_(output) {
  require(holds_numbers(output), "single numbers");
  if (const auto other = other_device(output, queue.device)) {
    require(false, format("its output on '{}', not on '{}'", queue.device.name(), *other));
  }
  if (may_overlap_itself(output)) {
    require(false, format("an output whose elements do not overlap, as they do with strides {}",
                          listed(output.strides())));
  }
}

void Call::reads(const AnyTensor& input, bool may_be_output) const {
  require(holds_numbers(input), input, "single numbers");
  reads_memory(input, may_be_output);
}

void Call::reads_memory(const AnyTensor& input, bool may_be_output) const {
  if (const auto other = other_device(input, queue_.device)) {
    require(false, input, format("its inputs on '{}', not on '{}'", queue_.device.name(), *other));
  }
  require(!may_overlap(input, output_) || (may_be_output && has_same_elements(input, output_)),
          input,
          may_be_output ? "an output that is its input, or does not overlap it"
                        : "an output that does not overlap its input");
}

void Call::require(bool holds, const AnyTensor& input, std::string_view what) const {
  if (!holds) {
    fail(format("{} needs {}, but gets {} for an output of {}", routine_, what, described(input),
                described(output_)),
         queue_.where);
  }
}

void Call::require(bool holds, std::string_view what) const {
  if (!holds) {
    fail(format("{} needs {}, but its output is {}", routine_, what, described(output_)),
         queue_.where);
  }
}

void Call::writes(const AnyTensor& other) const {
  Call(routine_, queue_, other)
      .require(!may_overlap(output_, other), output_, "outputs that do not overlap each other");
}

void Call::require_positions(const AnyTensor& output, Index greatest,
                             const AnyTensor& input) const {
  const Call own(routine_, queue_, output);
  const Scalar type = type_of(output);
  own.require(is_whole_number(type), input, "an output of integers");
  const Index bits = 8 * bytes_of(type) - Index(is_signed_integer(type));
  own.require(Index(std::bit_width(u64(std::max<Index>(greatest, 0)))) <= bits, input,
              "a wider integer for so many positions");
}

int Call::axis_of(const AnyTensor& input, int axis) const {
  const auto rank = int(input.shape().size());
  if (axis < -rank || axis >= rank) {
    require(false, input, format("an input that has an axis {}", axis));
  }
  return axis < 0 ? axis + rank : axis;
}

AnyTensor Call::broadcast(const AnyTensor& input, std::string_view name) const {
  const auto from = input.shape();
  const auto to = output_.shape();
  const auto fits = [](Index own, Index wanted) { return own == wanted || own == 1; };
  if (from.size() > to.size() || !std::equal(from.rbegin(), from.rend(), to.rbegin(), fits)) {
    require(false, input, format("{} that broadcasts to the output's shape", name));
  }
  return input.broadcast({to.begin(), to.end()});
}

}  // namespace kiln::kernels
