#pragma once

// A file that is missing or wrong throws std::runtime_error, with its path and the problem.

#include <filesystem>
#include <fstream>
#include <string>

namespace common {

[[noreturn]] void fail(const std::filesystem::path& file, const std::string& problem);

/// A regular file, to be read as bytes.
std::ifstream open(const std::filesystem::path& file);

/// A text from a file, for a message: in quotes, with no control character, and cut if it is long.
std::string in_quotes(std::string_view text);

}  // namespace common
