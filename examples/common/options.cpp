#include "options.hpp"

#include <getopt.h>

#include <array>
#include <charconv>
#include <iostream>
#include <optional>

namespace common {
namespace {

constexpr std::string_view help = R"(
The prompts are continued side by side, each by its likeliest tokens.

  -n, --tokens N     at most this many new tokens for each (50); with 0 no weights are loaded
      --batch N      take this many prompts at a time (all)
      --chunk N      read a prompt this many tokens at a time (512)
      --numbers      print the tokens' numbers, a line for each text
      --logits FILE  write each batch's logits, as f32 of shape (new tokens, texts, vocabulary)
      --times FILE   write a line for each batch: the seconds from its start to each new token
      --module FILE  take the kernels from this .kbin file
      --build T,...  compute nothing, and write that file for these targets, such as cpu,sm_80
)";

bool read_number(std::string_view text, int least, int& number) {
  return std::from_chars(text.begin(), text.end(), number) ==
             std::from_chars_result{text.end(), {}} &&
         number >= least;
}

/// Whether the option is known, and its value is right.
bool apply(int code, std::string_view value, Options& options) {
  switch (code) {
    case 'n':
      return read_number(value, 0, options.tokens);
    case 'b':
      return read_number(value, 1, options.batch);
    case 'c':
      return read_number(value, 1, options.chunk);
    case 'u':
      options.prints_numbers = true;
      return true;
    case 'l':
      options.logits = value;
      return true;
    case 't':
      options.times = value;
      return true;
    case 'm':
      options.module = value;
      return true;
    case 'g':
      options.targets = value;
      return true;
    default:
      return false;
  }
}

/// Nothing if they are wrong.
std::optional<Options> parse(int count, char** words) {
  const std::array<option, 9> names = {{{"tokens", required_argument, nullptr, 'n'},
                                        {"batch", required_argument, nullptr, 'b'},
                                        {"chunk", required_argument, nullptr, 'c'},
                                        {"numbers", no_argument, nullptr, 'u'},
                                        {"logits", required_argument, nullptr, 'l'},
                                        {"times", required_argument, nullptr, 't'},
                                        {"module", required_argument, nullptr, 'm'},
                                        {"build", required_argument, nullptr, 'g'}}};
  Options options;
  for (int code = 0; (code = getopt_long(count, words, "n:", names.data(), nullptr)) != -1;) {
    if (!apply(code, optarg != nullptr ? optarg : "", options))
      return std::nullopt;
  }
  if (count - optind < 2 || (!options.targets.empty() && options.module.empty()))
    return std::nullopt;
  options.model = words[optind];
  options.prompts.assign(words + optind + 1, words + count);
  return options;
}

}  // namespace

int run_program(const Program& program, int count, char** words) {
  try {
    const std::optional<Options> options = parse(count, words);
    if (!options) {
      std::cerr << program.usage << help;
      return 2;
    }
    program.run(*options);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << program.name << ": " << error.what() << '\n';
    return 1;
  }
}

}  // namespace common
