#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace emulator {

/// The source of every order and all junk: SplitMix64, so a seed means the same everywhere.
class Random {
 public:
  explicit Random(std::uint64_t seed = 0) : state_(seed) {}

  std::uint64_t next() {
    state_ += 0x9e3779b97f4a7c15;
    std::uint64_t bits = state_;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  std::uint64_t below(std::uint64_t bound) { return next() % bound; }
  bool one_in(std::uint64_t odds) { return below(odds) == 0; }

  /// No byte is zero, and as a float of any width it is huge, so no tolerance hides it in a sum.
  std::uint64_t junk() { return next() | 0x7070707070707070; }

  void fill_with_junk(std::byte* data, std::size_t size) {
    for (std::size_t at = 0; at < size; at += 8) {
      const std::uint64_t word = junk();
      std::memcpy(data + at, &word, std::min<std::size_t>(8, size - at));
    }
  }

 private:
  std::uint64_t state_;
};

}  // namespace emulator
