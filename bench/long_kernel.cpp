// The scale suite's kernels: a host loop that records checked loads, arithmetic and branches.

#include <kiln/kiln.hpp>
using namespace kiln;

namespace {

Val<f32> long_body(const In<f32>& x, const Out<f32>& y, const Val<Index>& i, const Val<f32>& first,
                   i32 steps) {
  Var<f32> sum = first;
  Var<u32> bits = cast<u32>(i);
  for (i32 step = 0; step < steps; ++step) {
    const Val<f32> value = x[i + step];
    for (u32 round = 0; round < 5; ++round) {
      bits = (bits ^ bits >> 7) * (2 * (step + round) + 3);
      sum = sum * value + cast<f32>(bits & 255);
    }
    if_(sum > value, [&] { y[i + step] = sum; });
  }
  return sum;
}

}  // namespace

const auto long_kernel = kernel("long", [](In<f32> x, Out<f32> y, Const<i32> steps) {
  long_body(x, y, absolute_pos(), 0, *steps);
});

const auto calling_kernel = kernel("calls", [](In<f32> x, Out<f32> y, Const<i32> steps) {
  Var<f32> sum = 0;
  for (int call = 0; call < 200; ++call) {
    const Val<Index> i = absolute_pos() + call;
    sum = device_function("long", [&] { return long_body(x, y, i, sum, *steps); });
  }
});
