#include "arguments/call.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "arguments/npy.hpp"
#include "arguments/words.hpp"
#include "core/scalar.hpp"
#include "kiln/kernels/elementwise.hpp"
#include "sources/working_type.hpp"
#include "system/files.hpp"

namespace kiln::cli {
namespace {

constexpr std::source_location nowhere;

std::string listed(const Shape& shape) {
  return format("({})", fmt::join(shape, ", "));
}

void refuse_others_options(const Builtin& routine, const KernelChoice& choice) {
  if (choice.cube) {
    fail("{} chooses its own cube, so it takes no --cube.", routine.name);
  }
  if (!choice.widths.empty()) {
    fail("{} chooses its own lines, so it takes no --width.", routine.name);
  }
  if (!choice.compiler_flags.empty()) {
    fail("what follows -- is for the C++ compiler, and '{}' is not a C++ file.", routine.name);
  }
  if (choice.types.size() > 1) {
    fail("{} takes one --type. Inputs of several types come from .npy files.", routine.name);
  }
  for (const auto& [flag, value] : choice.builtin_flags) {
    if (std::ranges::count(split(routine.flags, " "), flag) == 0) {
      fail("{} takes no --{}. It is: {}", routine.name, flag, routine.usage());
    }
  }
}

/// Parses numbers from the command line. One number has no axes, and a list has one.
Array spelled_out(const std::string& word, Scalar type, const std::string& routine) {
  const Words numbers = list_items(word);
  Array array{type, word.find(',') == std::string::npos ? Shape{} : Shape{std::ssize(numbers)}};
  for (const std::string& number : numbers) {
    const auto bits = read_number(type, number);
    if (!bits) {
      fail("{} takes a .npy file, or numbers that {} holds, not '{}'.", routine, name_of(type),
           number);
    }
    array.bytes.append(reinterpret_cast<const char*>(&*bits), size_of({type}));
  }
  return array;
}

/// The type of numbers on the command line when no file or flag gives one. It is wide enough that
/// none is rounded on its way to an output of type `to`.
Scalar type_for_numbers(const Words& words, Scalar to) {
  const auto fits = [&](const std::string& number) { return read_number(to, number).has_value(); };
  const auto all_fit = [&](const std::string& word) {
    return std::ranges::all_of(list_items(word), fits);
  };
  const bool exceeds_f64 = is_integer(to) && bit_width(to) == 64;
  return exceeds_f64 && std::ranges::all_of(words, all_fit) ? to : working_type({Scalar::f32}, to);
}

}  // namespace

std::string Builtin::usage() const {
  std::string text = name;
  for (const Input& input : inputs) {
    text += " " + input.name;
  }
  text += inputs.empty() ? " SHAPE" : "";
  for (const BuiltinFlag& flag : builtin_flags) {
    if (std::ranges::count(split(flags, " "), flag.name) != 0) {
      text += format(" [--{}{}{}]", flag.name, *flag.value == '\0' ? "" : " ", flag.value);
    }
  }
  return text;
}

Call::Call(const Builtin& routine, const KernelChoice& choice, Words words, const Device& device,
           bool is_planned_only)
    : routine_(routine),
      device_(device),
      is_planned_only_(is_planned_only),
      flags_(choice.builtin_flags) {
  refuse_others_options(routine, choice);
  const size_t count = routine.inputs.size();
  if (is_planned_only && words.empty()) {
    for (const Builtin::Input& input : routine.inputs) {
      words.push_back(input.sample);
    }
    words.resize(std::max<size_t>(count, 1), "1000000");
  }
  if (words.size() == count + 1 && read_counts(words.back())) {
    given_shape_ = read_counts(words.back());
  } else if (words.size() != count || count == 0) {
    fail("{} got {}. It is: {}, and -o FILE saves the result.", routine.name,
         words.empty() ? "no argument" : "'" + join(words, " ") + "'", routine.usage());
  }
  words.resize(count);
  if (is_planned_only && routine.suits_matrix_units && device.target().backend != Backend::cpu) {
    type_ = Scalar::f16;
  }
  read_inputs(words, choice.types.empty() ? std::nullopt
                                          : std::optional(read_scalar("--type", choice.types[0])));
}

Call::Call(const Builtin& routine, const GivenArguments& given)
    : routine_(routine),
      device_(given.stream.device()),
      is_planned_only_(false),
      flags_(given.flags),
      inputs_(given.inputs),
      given_(&given) {
  std::vector<Scalar> types;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (!routine.inputs.at(i).type) {
      types.push_back(type(i));
    }
  }
  number_type_ = type_ = types.empty() ? type_ : types[0];
  if (const auto to = output_type()) {
    working_type_ = cli::working_type(types, *to);
  }
}

void Call::read_inputs(const Words& words, std::optional<Scalar> given_type) {
  // Files come first, since the first of them gives the other words their type.
  std::vector<std::optional<AnyTensor>> files(words.size());
  std::vector<Scalar> types;
  for (size_t i = 0; i < words.size(); ++i) {
    if (names_file(words[i])) {
      files[i] = upload(read_npy(words[i], given_type));
      if (!routine_.inputs[i].type) {
        types.push_back(files[i]->storage().element_type().scalar);
      }
    }
  }
  if (given_type) {
    if (!types.empty() && files[0] && !routine_.inputs[0].type && *given_type != types[0]) {
      fail("{} holds {}, and --type says {}. It converts nothing.", words[0], name_of(types[0]),
           name_of(*given_type));
    }
    types.insert(types.begin(), *given_type);
  }
  const std::optional<Scalar> to = output_type();
  if (types.empty()) {
    types = {to && !is_planned_only_ ? type_for_numbers(words, *to) : type_};
  }
  type_ = types[0];
  working_type_ = to ? std::optional(cli::working_type(types, *to)) : std::nullopt;
  // Beside a file of f16, 0.1 must not be rounded to that for an output of f32.
  const bool is_widened = to && !given_type && is_float(*working_type_);
  number_type_ = is_widened ? *working_type_ : type_;
  for (size_t i = 0; i < words.size(); ++i) {
    inputs_.push_back(files[i] ? *files[i] : tensor_of(words[i], routine_.inputs[i].type));
  }
}

std::optional<Scalar> Call::output_type() const {
  return has("to") ? std::optional(read_scalar("--to", *text("to"))) : std::nullopt;
}

AnyTensor Call::widened(size_t i) const {
  if (!working_type_ || (*working_type_ == Scalar::f32 && is_real(type(i)))) {
    return input(i);
  }
  if (type(i) == Scalar::u64 && *working_type_ == Scalar::i64) {
    fail("{} gets u64 and a signed type, and no integer holds both. Use --to f64.", routine_.name);
  }
  return converted(input(i), *working_type_);
}

AnyTensor Call::converted(const AnyTensor& tensor, Scalar type) const {
  if (tensor.storage().element_type().scalar == type) {
    return tensor;
  }
  AnyTensor copy = dense(type, {tensor.shape().begin(), tensor.shape().end()});
  kernels::convert(queue(), tensor, copy);
  return copy;
}

AnyTensor Call::dense(Scalar type, const Shape& shape) const {
  const auto bytes = bytes_needed(type, shape);
  if (!bytes) {
    fail("{} is larger than any buffer.", describe({type, shape}));
  }
  return {queue().stream.empty({type}, Index(*bytes / size_of({type})), nowhere), shape, nowhere};
}

AnyTensor Call::upload(const Array& array) const {
  AnyTensor tensor = dense(array.type, array.shape);
  tensor.storage().write_bytes(std::as_bytes(std::span(array.bytes)));
  return tensor;
}

AnyTensor Call::tensor_of(const std::string& word, std::optional<Scalar> type) const {
  if (names_file(word)) {
    return upload(read_npy(word));
  }
  const size_t colon = word.find(':');
  if (const auto shape = read_counts(word.substr(0, colon)); shape && is_planned_only_) {
    return dense(
        colon == word.npos ? type.value_or(type_) : read_scalar(word, word.substr(colon + 1)),
        *shape);
  }
  return upload(spelled_out(word, type.value_or(number_type_), routine_.name));
}

std::optional<std::string> Call::text(const std::string& flag) const {
  return has(flag) ? std::optional(flags_.at(flag)) : std::nullopt;
}

std::optional<Index> Call::integer(const std::string& flag) const {
  const auto bits = has(flag) ? read_number(Scalar::u64, *text(flag)) : std::nullopt;
  if (has(flag) && !bits) {
    fail("--{} takes a whole number from 0, not '{}'.", flag, *text(flag));
  }
  return bits;
}

std::optional<f64> Call::real(const std::string& flag) const {
  if (!has(flag)) {
    return std::nullopt;
  }
  const auto bits = read_number(Scalar::f64, *text(flag));
  if (!bits) {
    fail("--{} takes a number, not '{}'.", flag, *text(flag));
  }
  return float_value(Scalar::f64, *bits);
}

size_t Call::one_of(const std::string& flag, const Words& names) const {
  const auto found = std::ranges::find(names, text(flag).value_or(names[0]));
  if (found == names.end()) {
    fail("--{} takes one of {}; not '{}'.", flag, join(names, ", "), *text(flag));
  }
  return found - names.begin();
}

std::optional<AnyTensor> Call::tensor(const std::string& flag, std::optional<Scalar> type) const {
  if (given_ != nullptr && given_->tensors.contains(flag)) {
    return given_->tensors.at(flag);
  }
  if (!has(flag)) {
    return std::nullopt;
  }
  if (!flag_tensors_.contains(flag)) {
    flag_tensors_.emplace(flag, tensor_of(*text(flag), type));
  }
  return flag_tensors_.at(flag);
}

std::vector<AnyTensor> Call::tensors_read() const {
  std::vector<AnyTensor> all = inputs_;
  for (const auto& [flag, tensor] : flag_tensors_) {
    all.push_back(tensor);
  }
  return all;
}

std::optional<std::vector<int>> Call::axes(const Shape& shape) const {
  if (!has("axis")) {
    return std::nullopt;
  }
  const int rank = int(shape.size());
  std::vector<int> found;
  for (const std::string& item : list_items(*text("axis"))) {
    const auto bits = read_number(Scalar::i32, item);
    const int axis = i32(bits.value_or(rank));
    if (axis < -rank || axis >= rank) {
      fail("--axis: a tensor of shape {} has no axis '{}'.", listed(shape), item);
    }
    const int from_front = (axis + rank) % rank;
    if (std::ranges::count(found, from_front) != 0) {
      fail("--axis names axis {} twice.", from_front);
    }
    found.push_back(from_front);
  }
  return found;
}

int Call::axis(const Shape& shape, int usual) const {
  if (shape.empty()) {
    fail("{} needs a tensor with an axis, and got one number. A list of one is '5,'.",
         routine_.name);
  }
  const auto found = axes(shape).value_or(std::vector{usual < 0 ? int(shape.size()) - 1 : usual});
  if (found.size() != 1) {
    fail("{} takes one axis, not '{}'.", routine_.name, *text("axis"));
  }
  return found[0];
}

AnyTensor Call::output(Scalar type, std::optional<Shape> shape) {
  if (given_ != nullptr && outputs_.size() < given_->outputs.size()) {
    const AnyTensor& given = given_->outputs[outputs_.size()];
    if (const Shape found(given.shape().begin(), given.shape().end()); shape && *shape != found) {
      fail("output {} of {} has the shape {}, and was given {}.", outputs_.size() + 1,
           routine_.name, listed(*shape), listed(found));
    }
    return outputs_.emplace_back(given);
  }
  if (outputs_.empty() && is_in_place_) {
    return outputs_.emplace_back(input(0));
  }
  if (outputs_.empty()) {
    type = output_type().value_or(type);
    shape = given_shape_ ? given_shape_ : shape;
  }
  return outputs_.emplace_back(dense(type, shape.value()));
}

void Call::add_output(const AnyTensor& output) {
  if (given_shape_ || (given_ != nullptr && !given_->outputs.empty())) {
    fail("{} chooses the shapes of its outputs. It is: {}", routine_.name, routine_.usage());
  }
  outputs_.push_back(output);
}

void refuse_kernel_options(const Builtin& routine, const KernelChoice& choice,
                           const RunOptions& options) {
  if (options.grid || options.cover) {
    fail("{} chooses its own grid, so it takes no --grid or --cover.", routine.name);
  }
  if (choice.name) {
    fail("{} runs all its kernels, so it takes no --kernel.", routine.name);
  }
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  Shape both = a.size() > b.size() ? a : b;
  for (auto x = a.rbegin(), y = b.rbegin(); x != a.rend() && y != b.rend(); ++x, ++y) {
    if (*x != *y && *x != 1 && *y != 1) {
      fail("the shapes {} and {} do not broadcast together.", listed(a), listed(b));
    }
    both.rbegin()[x - a.rbegin()] = *x == 1 ? *y : *x;
  }
  return both;
}

}  // namespace kiln::cli
