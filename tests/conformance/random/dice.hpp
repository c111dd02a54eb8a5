#pragma once

#include <cstdint>
#include <iterator>
#include <random>

namespace conformance {

/// Random choices that are the same with every standard library, which distributions are not.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t word() { return engine_(); }
  int below(std::int64_t count) { return int(engine_() % std::uint64_t(count)); }
  bool one_in(int count) { return below(count) == 0; }

  template <class Choices>
  auto pick(const Choices& choices) {
    return choices[below(std::ssize(choices))];
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace conformance
