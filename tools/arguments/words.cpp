#include "arguments/words.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "core/scalar.hpp"

namespace kiln::cli {

void note(std::string_view text) {
  static std::set<std::string> said;
  if (said.emplace(text).second) {
    fmt::print(stderr, "kiln: note: {}\n", text);
  }
}

std::string join(const Words& words, std::string_view separator) {
  return format("{}", fmt::join(words, separator));
}

Words list_items(std::string_view text) {
  Words items = split(text, ",");
  if (items.size() > 1 && items.back().empty()) {
    items.pop_back();
  }
  return items;
}

bool names_file(const std::string& word) {
  const bool is_list = word.find(',') != std::string::npos && !word.ends_with(".npy") &&
                       access(word.c_str(), F_OK) != 0;
  const bool is_shape = read_counts(word) || (read_counts(word.substr(0, word.find(':'))) &&
                                              access(word.c_str(), F_OK) != 0);
  return !is_list && !is_shape && !read_number(Scalar::f64, word);
}

Scalar read_scalar(std::string_view option, std::string_view text) {
  if (const auto type = parse_element(text); type && type->width == 1) {
    return type->scalar;
  }
  Words names;
  for (u8 i = 0; i <= u8(last_scalar); ++i) {
    names.emplace_back(name_of(Scalar(i)));
  }
  fail("{}: unknown type '{}'. The types are {}.", option, text, join(names, ", "));
}

std::optional<u64> read_number(Scalar type, std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('+') && !text.starts_with("+-")) {
    text.remove_prefix(1);
  }
  if (text.starts_with("0x")) {
    // In the IR's text it would be the bits of the value. To a user it is the value.
    const auto value = parse_number(Scalar::u64, text);
    return value ? convert_host_number(Scalar::u64, *value, type) : std::nullopt;
  }
  return parse_number(type, text);
}

std::optional<std::vector<Index>> read_counts(std::string_view text) {
  std::vector<Index> counts;
  for (const std::string& part : split(text, "x")) {
    const auto count = parse_number(Scalar::i64, part);
    if (!count || Index(*count) < 0) {
      return std::nullopt;
    }
    counts.push_back(Index(*count));
  }
  return counts;
}

Extent read_extent(std::string_view option, std::string_view text) {
  auto counts = read_counts(join(split(text, ","), "x"));
  if (!counts || counts->size() > 3) {
    fail("{} takes one to three whole numbers, such as 256 or 16x16, not '{}'.", option, text);
  }
  counts->resize(3, 1);
  return {(*counts)[0], (*counts)[1], (*counts)[2]};
}

std::map<size_t, std::string> assign(std::string_view option, const Words& values,
                                     const std::vector<size_t>& slots, std::string_view kind) {
  const std::string there_are =
      slots.empty() ? "" : format(" It takes N= of {}.", fmt::join(slots, " or "));
  std::map<size_t, std::string> assigned;
  Words unnumbered;
  for (const std::string& value : values) {
    const size_t equals = value.find('=');
    const auto slot = parse_number(Scalar::u64, value.substr(0, equals));
    if (equals == std::string::npos || !slot) {
      unnumbered.push_back(value);
    } else if (std::ranges::count(slots, *slot) == 0) {
      fail("{} {}: the kernel has no {} numbered {}.{}", option, value, kind, *slot, there_are);
    } else if (!assigned.emplace(*slot, value.substr(equals + 1)).second) {
      fail("{} gives number {} twice.", option, *slot);
    }
  }
  for (const std::string& value : unnumbered) {
    const auto open = std::ranges::find_if(slots, [&](size_t n) { return !assigned.contains(n); });
    if (open == slots.end()) {
      fail("{} {}: the kernel has no {}{}.", option, value, slots.empty() ? "" : "further ", kind);
    }
    assigned[*open] = value;
  }
  return assigned;
}

}  // namespace kiln::cli
