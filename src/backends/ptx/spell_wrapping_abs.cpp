#include <llvm/ADT/StringRef.h>
#include <llvm/Support/Regex.h>

#include "backends/ptx/passes.hpp"

namespace kiln::ptx {

std::string spell_wrapping_abs(std::string_view text) {
  static const llvm::Regex instruction(R"(^abs(\.s[0-9]+)[[:space:]]+([^,]+), ([^;]+);$)");
  std::string spelled;
  for (size_t tab = 0; (tab = text.find("\tabs.s")) != text.npos;) {
    const size_t end = text.find(';', tab) + 1;
    spelled += text.substr(0, tab + 1);
    spelled += instruction.sub(R"({ .reg \1 negated; neg\1 negated, \3; max\1 \2, \3, negated; })",
                               text.substr(tab + 1, end - tab - 1));
    text.remove_prefix(end);
  }
  return spelled += text;
}

}  // namespace kiln::ptx
