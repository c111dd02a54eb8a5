#pragma once

// Reads what an AMD code object says of itself, in its ELF header and its metadata note.

#include <cstdint>
#include <string>
#include <vector>

namespace stand_in {

struct Argument {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  /// Such as "by_value" or "global_buffer".
  std::string kind;
};

struct CodeObject {
  /// Such as "amdgcn-amd-amdhsa--gfx942".
  std::string target;
  std::string kernel;
  std::vector<Argument> arguments;
  std::uint64_t argument_bytes = 0;
  std::uint64_t max_block = 0;
  std::uint64_t shared_bytes = 0;
};

/// Throws unless it is a linked object of version 5 with one kernel and no undefined symbol.
CodeObject read_code_object(const void* image);

}  // namespace stand_in
