#pragma once

#include "ir/function.hpp"

namespace kiln::ir {

struct Violation {
  /// Null where the kernel's header is at fault.
  const Inst* inst = nullptr;
  std::string message;
};

/// The first thing that breaks the rules of function.hpp or the op table, if any.
std::optional<Violation> verify(const Function& function);

/// What is wrong with the types of one instruction that is no branch or loop, or nothing.
std::optional<std::string> check_types(const Function& function, const Inst& inst);

/// What `check_types` asks of async, fragment and block ops, beyond their signatures.
std::optional<std::string> check_async(const Function& function, const Inst& inst);
std::optional<std::string> check_fragments(const Function& function, const Inst& inst);
std::optional<std::string> check_blocks(const Function& function, const Inst& inst);

/// Why the instruction cannot stand in this kind of kernel, or in the region of `block_function`,
/// if that is not null.
std::optional<std::string> check_place(const Function& function, const Inst& inst,
                                       const Inst* block_function);

}  // namespace kiln::ir
