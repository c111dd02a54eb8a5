#pragma once

// A *built-in routine* is a function of the library under a name. Unlike a kernel, it chooses its
// own cubes and grids, and may launch several kernels. Its outputs follow from its inputs.

#include <functional>

#include "arguments/array.hpp"
#include "commands.hpp"
#include "kiln/frontend/kernel.hpp"
#include "kiln/runtime/tensor.hpp"

namespace kiln::cli {

class Call;

using Shape = std::vector<Index>;

struct Builtin {
  struct Input {
    std::string name;
    /// The shape that `dump` assumes if none is given.
    std::string sample;
    /// The input's type, unless a file gives another. If empty, it is the type of the call.
    std::optional<Scalar> type;
  };

  /// Such as `sum X [--axis A,B] [--keep]`.
  std::string usage() const;

  std::string name;
  std::string summary;
  std::vector<Input> inputs;
  /// The names of the `builtin_flags` that it takes, with spaces between them.
  std::string flags;
  std::function<void(Call&)> launch;
  /// Whether `dump` assumes f16 on a GPU.
  bool suits_matrix_units = false;
};

/// The arguments of a call from a program that has its tensors already.
struct GivenArguments {
  Stream stream;
  /// One for each input of the routine.
  std::vector<AnyTensor> inputs;
  std::map<std::string, std::string> flags;
  /// The values of the flags that take a tensor. Each is among `flags` too.
  std::map<std::string, AnyTensor> tensors;
  /// Where the first outputs go. The others are allocated.
  std::vector<AnyTensor> outputs;
};

/// One call of a routine, as the command line spells it.
class Call {
 public:
  /// With `is_planned_only`, an input may be a shape and has no contents, and all may be left out.
  Call(const Builtin& routine, const KernelChoice& choice, Words words, const Device& device,
       bool is_planned_only);
  /// `given` must outlive the call.
  Call(const Builtin& routine, const GivenArguments& given);

  /// A mistake is on the command line, so this queue names no source line.
  detail::Queue queue() const {
    return {given_ != nullptr ? given_->stream : device_.stream(), std::source_location()};
  }

  /// If so, no tensor has contents.
  bool is_planned_only() const { return is_planned_only_; }

  const AnyTensor& input(size_t i) const { return inputs_.at(i); }
  /// The call's type: that of --type, else of the first file, else one that is no narrower than f32
  /// and --to.
  Scalar type() const { return type_; }
  Scalar type(size_t i) const { return input(i).storage().element_type().scalar; }
  Shape shape(size_t i) const { return {input(i).shape().begin(), input(i).shape().end()}; }
  /// The type that --to gives.
  std::optional<Scalar> output_type() const;
  /// With --to, the type to compute in: see `working_type`.
  std::optional<Scalar> working_type() const { return working_type_; }
  /// The input in the working type, for a routine that computes in its inputs' type. One that
  /// computes narrow floats in f32 by itself gets them as they are.
  AnyTensor widened(size_t i) const;
  /// The tensor converted to `type`: a copy, unless it has that type already.
  AnyTensor converted(const AnyTensor& tensor, Scalar type) const;
  /// A new temporary tensor, which is not an output.
  AnyTensor dense(Scalar type, const Shape& shape) const;

  bool has(const std::string& flag) const { return flags_.contains(flag); }
  std::optional<std::string> text(const std::string& flag) const;
  std::optional<Index> integer(const std::string& flag) const;
  std::optional<f64> real(const std::string& flag) const;
  /// The index in `names` of the flag's value. The first is the default.
  size_t one_of(const std::string& flag, const Words& names) const;
  std::optional<AnyTensor> tensor(const std::string& flag, std::optional<Scalar> type = {}) const;
  /// The axes that --axis lists, counted from the front of a tensor of that shape.
  std::optional<std::vector<int>> axes(const Shape& shape) const;
  /// The one axis that --axis gives, else `usual`.
  int axis(const Shape& shape, int usual) const;

  /// A new output. For the first, --to overrides the type, and a last argument the shape.
  AnyTensor output(Scalar type, std::optional<Shape> shape);
  /// Adds a dense tensor that the routine has made itself as an output.
  void add_output(const AnyTensor& output);
  const std::vector<AnyTensor>& outputs() const { return outputs_; }
  /// Drops the outputs, so that the routine can be launched again.
  void forget_outputs() { outputs_.clear(); }
  /// The same, and the next first output is the first input.
  void write_over_input() {
    outputs_.clear();
    is_in_place_ = true;
  }
  /// The inputs, and the tensors of the flags that the routine has asked for.
  std::vector<AnyTensor> tensors_read() const;

 private:
  void read_inputs(const Words& words, std::optional<Scalar> given_type);
  AnyTensor tensor_of(const std::string& word, std::optional<Scalar> type) const;
  AnyTensor upload(const Array& array) const;

  const Builtin& routine_;
  Device device_;
  bool is_planned_only_;
  bool is_in_place_ = false;
  std::map<std::string, std::string> flags_;
  Scalar type_ = Scalar::f32;
  std::optional<Scalar> working_type_;
  /// The type of the numbers on the command line.
  Scalar number_type_ = Scalar::f32;
  std::vector<AnyTensor> inputs_;
  /// By flag. Each is uploaded once, however often the routine is launched.
  mutable std::map<std::string, AnyTensor> flag_tensors_;
  std::optional<Shape> given_shape_;
  std::vector<AnyTensor> outputs_;
  const GivenArguments* given_ = nullptr;
};

/// Throws if the command line has a grid or a kernel's name, which a routine chooses itself.
void refuse_kernel_options(const Builtin& routine, const KernelChoice& choice,
                           const RunOptions& options);

/// The shape that both broadcast to. Throws if there is none.
Shape broadcast_shapes(const Shape& a, const Shape& b);

}  // namespace kiln::cli
