#pragma once

#include "frontend/recorder.hpp"

namespace kiln::detail {

/// Turns what a device function captures into its parameters.
///
/// A number or a line is passed as it is, and a variable by its value. A view is passed as its
/// whole buffer, with the bounds of its slices. A table is copied into the function.
class Arguments {
 public:
  explicit Arguments(Recorder& caller) : caller_(caller) {}

  /// Adds the parameters for one of the caller's handles, and gives the entry that stands for it.
  /// Throws UsageError if it cannot be passed.
  Recorder::Entry add(Recorder& callee, Handle handle);

  /// The handles so far.
  std::vector<Handle> handles;
  /// The caller's value or variable for each parameter.
  ir::Values operands;
  /// For each variable: its position among the operands, and the function's own.
  std::vector<std::pair<size_t, ir::Value>> variables;
  /// Equal for two calls only if one function can serve both.
  std::vector<u64> signature;

 private:
  ir::Value add_parameter(ir::Builder& top, ir::Value operand, ir::Type type);
  ir::Value add_reference(Recorder& callee, ir::Builder& top, ir::Value reference);
  ir::Value add_tensor_number(ir::Builder& top, ir::Value number);
  void note(ir::Type type);

  Recorder& caller_;
  /// Each of the caller's roots, with the function's own.
  std::vector<std::pair<ir::Value, ir::Value>> roots_;
};

}  // namespace kiln::detail
