// Kernels whose results do not depend on the width of a plane. Each fills one word for each unit.

#include "kiln/collectives.hpp"
#include "kiln/kiln.hpp"

using namespace kiln;

namespace {

Val<u32> mixed(std::initializer_list<Val<u32>> words) {
  Var<u32> hash = 0;
  for (const Val<u32>& word : words) {
    hash = hash * 16777619 ^ word;
  }
  return hash;
}

/// No processor promises a NaN's payload.
Val<u32> bits_of(const Val<f32>& x) {
  return select(isnan(x), 1U, bit_cast<u32>(x));
}

const auto floats = kernel("floats", [](In<u32> in, InOut<u32> out) {
  const auto i = absolute_pos();
  const auto x = bit_cast<f32>(in[i]);
  const auto y = bit_cast<f32>(in[(i + 1) % in.size()]);
  const auto small = cast<f32>(in[i] % 4001) / 64 - 30;
  out[i] = mixed({bits_of(x * y + small), bits_of(fma(x, y, small)), bits_of(x / y),
                  bits_of(sqrt(x)), bits_of(min(x, y)), bits_of(max(x, y)), bits_of(rint(x)),
                  bits_of(exp(small)), bits_of(sin(x)), bits_of(cast<f32>(log(cast<f64>(x)))),
                  bits_of(cast<f32>(cast<f16>(small) * cast<f16>(y))),
                  bits_of(cast<f32>(cast<e4m3>(small))), cast<i32>(x), cast<u8>(small),
                  cast<u64>(y) >> 20});
});

const auto integers = kernel("integers", [](In<u32> in, InOut<u32> out) {
  const auto i = absolute_pos();
  const auto a = cast<i32>(in[i]);
  const auto b = cast<i32>(in[(i + 7) % in.size()]) >> i % 32;
  const auto bytes = in.as<Line<i8, 4>>()[i];
  out[i] = mixed({a / b, a % b, a << b, mul_hi(a, b), add_sat(a, b), countl_zero(b), bit_reverse(a),
                  dp4a(a, b, 1), dot(bytes, bytes), cast<i64>(a) * b / (b | 1),
                  constant_table<u8>({3, 1, 4, 1, 5})[in[i] % 5]});
});

const auto branches = kernel("branches", [](In<u32> in, InOut<u32> out) {
  const auto steps_from = [&](const Val<u32>& start) {
    return device_function("steps",
                           [&](Return<u32> return_) {
                             const auto seen = local<u32>(4);
                             Var<u32> n = start % 1000;
                             for (auto step : range(Val<u32>(200))) {
                               seen[step % 4] = in[n % in.size()];
                               if_(n <= 1, [&] { return_(step + seen[0]); });
                               n = select(n % 2 == 0, n / 2, 3 * n + 1);
                             }
                             return n;
                           },
                           {.noinline = true});
  };
  const auto i = absolute_pos();
  out[i] = steps_from(in[i]);
  if_(in[i] % 3 == 0, [&] { out[i] += steps_from(in[i] >> 9); });
});

const auto together = kernel("together", [](In<u32> in, InOut<u32> out) {
  const auto own = cast<f32>(in[absolute_pos()] % 999) / 7;
  const auto sum =
      cube_inclusive_scan(cube_sort(own), [](const auto& a, const auto& b) { return a + b; });
  atomic_add(out, unit_pos(), bit_cast<u32>(sum));
  atomic_max(out.as<u16>(), 2 * cube_dim() + unit_pos(), in[absolute_pos()]);
});

const auto beyond = kernel(
    "beyond", [](In<u32> in, InOut<u32> out) { out[absolute_pos()] = in[absolute_pos() + 1]; });

}  // namespace
