#pragma once

#include <functional>

#include "ir/function.hpp"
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

/// Makes a recorded kernel fit to lower: checks that it suits the target, promotes its locals and
/// places its shared arrays. In between it optimises, if asked. The result is tied to the target.
void optimize(Function& kernel, const Target& target, bool fully, PassLog& log);

/// Lowers what no emitter knows.
void lower(Function& kernel, const Target& target, PassLog& log);

/// The last passes, on IR that is lowered as far as it will be.
void polish(Function& kernel, const Target& target, PassLog& log);

/// Simplifies, and reuses common subexpressions.
void clean_up(Function& kernel, PassLog& log);

}  // namespace kiln::ir
