#pragma once

#include <functional>

#include "ir/function.hpp"
#include "ir/lowering/native_support.hpp"
#include "kiln/core/target.hpp"

namespace kiln::ir {

/// Runs passes over one kernel, and shows or verifies what each leaves.
class PassLog {
 public:
  using Observer = std::function<void(std::string_view pass, const Function&)>;

  /// Throws CompilerBug with the pass's name and the IR, if verifying is on and the IR is broken.
  template <class Pass, class... Arguments>
  void run(std::string_view name, Function& kernel, Pass pass, const Arguments&... arguments) {
    pass(kernel, arguments...);
    finished(name, kernel, verifies_each_pass);
  }

  void finished(std::string_view name, const Function& kernel, bool verifies) const;

  Observer observer;
  bool verifies_each_pass = false;
};

/// Prepares a recorded kernel for lowering: checks that it suits the target, promotes its locals
/// and places its shared arrays. It optimises too if `fully` is set. The result is tied to the
/// target. The device functions that it does not inline get the same treatment.
void optimize(Function& kernel, const Target& target, bool fully, PassLog& log);

/// The first half of lowering: math functions, async copies, fragments, plane ops, prints and
/// checks become what the backend has. References and narrow floats are still as recorded.
void lower_operations(Function& kernel, const Target& target, const NativeSupport& native,
                      PassLog& log);

/// The second half of lowering: references, atomics, and narrow floats.
void lower_types(Function& kernel, const NativeSupport& native, PassLog& log);

/// Optimises IR that has been lowered.
void polish(Function& kernel, const Target& target, const NativeSupport& native, PassLog& log);

/// Simplifies, and reuses common subexpressions.
void clean_up(Function& kernel, PassLog& log);

}  // namespace kiln::ir
