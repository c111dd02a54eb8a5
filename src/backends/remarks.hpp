#pragma once

// What `kiln dump --emit remarks` prints: by source line, what stayed slow in a kernel, and why.

#include <set>

#include "ir/function.hpp"

namespace kiln {

class Remarks {
 public:
  void add(Location location, const std::string& text) {
    lines_.emplace(location.file, location.line, text);
  }
  /// In order of their source lines, each once.
  std::string text() const;

 private:
  std::set<std::tuple<std::string_view, u32, std::string>> lines_;
};

/// Calls `visit` on each instruction that usually runs: those in no fallback.
void walk_usual(const ir::Region& region, const std::function<void(const ir::Inst&)>& visit);

/// What keeps a compiler from knowing an index, such as "depends on a value that line 9 reads", or
/// nothing if it is arithmetic on positions and counters. Only values for which `counts` holds are
/// looked at.
std::optional<std::string> explain_index(const ir::Function& kernel, ir::Value index,
                                         const std::function<bool(ir::Value)>& counts);

/// Remarks on each check that has stayed. The kernel must still have its `report`s.
void remark_on_checks(const ir::Function& kernel, Remarks& remarks);

}  // namespace kiln
