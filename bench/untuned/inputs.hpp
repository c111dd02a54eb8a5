#pragma once

// What a batch makes its cases from.

#include "cases.hpp"

namespace bench::untuned {

std::vector<Case> given_cases();
std::vector<Case> first_cases();
std::vector<Case> second_cases();

template <class T>
Argument scalar(T value) {
  return {Role::scalar, std::vector{value}};
}

Argument in(Data data);
Argument inout(Data data);

/// It starts as zeros.
template <class T>
Argument out(int count) {
  return {Role::out, std::vector<T>(count)};
}

/// SplitMix64, so that the inputs are the same with any standard library.
class Random {
 public:
  /// Uniform in [0, 1).
  double unit();
  /// Uniform in [0, end).
  int below(int end);

  /// Uniform in [low, high). T is an element of Data.
  template <class T>
  std::vector<T> values(int count, double low, double high);

 private:
  std::uint64_t next();

  std::uint64_t state_ = 1;
};

}  // namespace bench::untuned
