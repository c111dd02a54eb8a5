#pragma once

#include <random>

#include "kiln/core/types.hpp"

namespace fuzz {

using namespace kiln;

class Dice {
 public:
  explicit Dice(u64 seed) : engine_(seed) {}

  Index below(Index end) { return Index(engine_() % u64(end)); }
  bool one_in(Index count) { return below(count) == 0; }
  template <class T>
  T one_of(std::initializer_list<T> all) {
    return std::data(all)[below(std::ssize(all))];
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace fuzz
