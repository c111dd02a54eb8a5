#include "files.hpp"

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace common {

void fail(const std::filesystem::path& file, const std::string& problem) {
  throw std::runtime_error(file.string() + ": " + problem + ".");
}

std::ifstream open(const std::filesystem::path& file) {
  // Before it is opened, since opening a pipe waits for its writer.
  if (std::filesystem::exists(file) && !std::filesystem::is_regular_file(file))
    fail(file, "it is not a file");
  std::ifstream in(file, std::ios::binary);
  if (!in)
    fail(file, std::string("it cannot be opened: ") + std::strerror(errno));
  return in;
}

std::string in_quotes(std::string_view text) {
  constexpr std::size_t longest = 64;
  std::string shown(text.substr(0, longest));
  std::ranges::replace_if(shown, [](unsigned char c) { return c < 0x20 || c == 0x7f; }, '?');
  return "'" + shown + (text.size() > longest ? "...'" : "'");
}

}  // namespace common
