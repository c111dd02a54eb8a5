#include "inputs.hpp"

namespace bench::untuned {

Argument in(Data data) {
  return {Role::in, std::move(data)};
}

Argument inout(Data data) {
  return {Role::inout, std::move(data)};
}

std::uint64_t Random::next() {
  std::uint64_t z = state_ += 0x9e3779b97f4a7c15;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return z ^ z >> 31;
}

double Random::unit() {
  return double(next() >> 11) * 0x1p-53;
}

int Random::below(int end) {
  return int((next() >> 32) * end >> 32);
}

template <class T>
std::vector<T> Random::values(int count, double low, double high) {
  std::vector<T> result(count);
  for (T& value : result) {
    value = T(low + (high - low) * unit());
  }
  return result;
}

template std::vector<Byte> Random::values(int, double, double);
template std::vector<int> Random::values(int, double, double);
template std::vector<float> Random::values(int, double, double);
template std::vector<double> Random::values(int, double, double);

}  // namespace bench::untuned
