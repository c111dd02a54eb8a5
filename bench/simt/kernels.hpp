#pragma once

// The bodies of the kernels in simt.cl, ported statement for statement. Keep the two in step, and
// tune the compiler, not these.

#include <cmath>
#include <kiln/kiln.hpp>

namespace bench::simt {

using namespace kiln;

inline const auto saxpy = [](Val<f32> a, In<f32> x, InOut<f32> y, Val<i32> n) {
  auto i = absolute_pos();
  if_(i < n, [&] { y[i] = a * x[i] + y[i]; });
};

inline const auto stencil = [](In<f32> in, Out<f32> out, Val<i32> n) {
  auto x = absolute_pos_x(), y = absolute_pos_y(), i = y * n + x;
  if_(x > 0 && y > 0 && x < n - 1 && y < n - 1,
      [&] { out[i] = 0.2f * (in[i] + in[i - 1] + in[i + 1] + in[i - n] + in[i + n]); });
};

inline const auto transpose = [](In<f32> in, Out<f32> out, Val<i32> n) {
  auto tile = shared<f32>(Index{16} * 17);
  auto x = unit_pos_x(), y = unit_pos_y(), bx = cube_pos_x() * 16, by = cube_pos_y() * 16;
  tile[y * 17 + x] = in[(by + y) * n + bx + x];
  sync_cube();
  out[(bx + y) * n + by + x] = tile[x * 17 + y];
};

/// The loop that halves `step` from 128, with a barrier on each trip. It stays a device loop.
template <class Body>
void halving_steps(const Val<Index>& t, const Body& body) {
  Var<i32> step = 128;
  while_([&] { return step > 0; },
         [&] {
           if_(t < step, [&] { body(step); });
           sync_cube();
           step /= 2;
         });
}

inline const auto tree_sum = [](In<f32> in, Out<f32> out, Val<i32> n) {
  auto part = shared<f32>(256);
  auto t = unit_pos(), i = absolute_pos();
  part[t] = select(i < n, [&] { return in[i]; }, 0.0f);
  sync_cube();
  halving_steps(t, [&](const Val<i32>& step) { part[t] += part[t + step]; });
  if_(t == 0, [&] { out[cube_pos()] = part[0]; });
};

inline const auto tiled_matmul = [](In<f32> a, In<f32> b, Out<f32> c, Val<i32> n) {
  auto as = shared<f32>(256), bs = shared<f32>(256);
  auto x = unit_pos_x(), y = unit_pos_y(), col = absolute_pos_x(), row = absolute_pos_y();
  Var<f32> sum = 0.0f;
  for (auto k0 : range(0, n, 16)) {
    as[y * 16 + x] = a[row * n + k0 + x];
    bs[y * 16 + x] = b[(k0 + y) * n + col];
    sync_cube();
    for (auto k : range(16)) {
      sum = fma(as[y * 16 + k], bs[k * 16 + x], sum);
    }
    sync_cube();
  }
  c[row * n + col] = sum;
};

inline const auto mandelbrot = [](Out<u32> out, Val<i32> n) {
  auto x = absolute_pos_x(), y = absolute_pos_y();
  Var<i32> count = 0;
  auto cr = -2.0f + 3.0f * cast<f32>(x) / cast<f32>(n);
  auto ci = -1.5f + 3.0f * cast<f32>(y) / cast<f32>(n);
  Var<f32> zr = 0.0f, zi = 0.0f;
  while_([&] { return count < 256 && zr * zr + zi * zi <= 4.0f; },
         [&] {
           auto t = zr * zr - zi * zi + cr;
           zi = 2.0f * zr * zi + ci;
           zr = t;
           ++count;
         });
  out[y * n + x] = cast<u32>(count);
};

inline const auto black_scholes = [](In<f32> s, In<f32> k, In<f32> t, Out<f32> call, Val<i32> n) {
  auto i = absolute_pos();
  if_(i >= n, [] { exit_unit(); });
  auto spread = 0.3f * sqrt(t[i]);
  auto d1 = (log(s[i] / k[i]) + 0.065f * t[i]) / spread, d2 = d1 - spread;
  auto n1 = 0.5f + 0.5f * erf(d1 * 0.70710678f), n2 = 0.5f + 0.5f * erf(d2 * 0.70710678f);
  call[i] = s[i] * n1 - k[i] * exp(-0.02f * t[i]) * n2;
};

inline const auto nbody = [](In<f32> p, Out<f32> acc, Val<i32> n) {
  auto i = absolute_pos();
  auto x = p[i], y = p[n + i], z = p[2 * n + i];
  Var<f32> ax = 0.0f, ay = 0.0f, az = 0.0f;
  for (auto j : range(n)) {
    auto dx = p[j] - x, dy = p[n + j] - y, dz = p[2 * n + j] - z;
    auto r = rsqrt(dx * dx + dy * dy + dz * dz + 0.01f), w = r * r * r;
    ax += dx * w;
    ay += dy * w;
    az += dz * w;
  }
  acc[i] = ax;
  acc[n + i] = ay;
  acc[2 * n + i] = az;
};

inline const auto histogram = [](In<f32> in, InOut<u32> bins, Val<i32> n) {
  auto mine = shared<i32>(256);
  auto t = unit_pos();
  mine[t] = 0;
  sync_cube();
  for (auto i : range(absolute_pos(), n, cube_count() * cube_dim())) {
    atomic_add(mine, cast<i32>((in[i] - 0.5f) * 256.0f) & 255, 1);
  }
  sync_cube();
  atomic_add(bins, t, cast<u32>(mine[t]));
};

inline const auto row_softmax = [](In<f32> in, Out<f32> out, Val<i32> n) {
  auto part = shared<f32>(256);
  auto t = unit_pos(), row = cube_pos() * n;
  Var<f32> top = -INFINITY, sum = 0.0f;
  for (auto j : range(t, n, 256)) {
    top = max(top, in[row + j]);
  }
  part[t] = top;
  sync_cube();
  halving_steps(t, [&](const Val<i32>& step) { part[t] = max(part[t], part[t + step]); });
  top = part[0];
  sync_cube();
  for (auto j : range(t, n, 256)) {
    sum += exp(in[row + j] - top);
  }
  part[t] = sum;
  sync_cube();
  halving_steps(t, [&](const Val<i32>& step) { part[t] += part[t + step]; });
  for (auto j : range(t, n, 256)) {
    out[row + j] = exp(in[row + j] - top) / part[0];
  }
};

}  // namespace bench::simt
