#pragma once

// The user's C++ compiler, and what it must be told about Kiln.

#include "commands.hpp"

namespace kiln::cli {

enum class Library : bool { full, runtime };

/// Kiln's headers, beside the `bin` that this program is in.
std::string include_folder();

/// In both lists of flags, a path is an argument of its own.
Words compile_flags(Library library);
/// These flags work before a program's sources as well as after them.
Words link_flags(Library library);

/// `compile_source` with this program's own Kiln. The compiler's messages go to standard error.
std::string compile_shared_object(const std::string& source, bool is_header,
                                  const Words& user_flags);

}  // namespace kiln::cli
