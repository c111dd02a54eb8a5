#pragma once

// The first batch in Kiln. kernels.cl has the same kernels, statement for statement. Indices are
// i32 in convolve, nv12_to_rgb, sssp_relax, lennard_jones, binomial_put and sha256; else Index.

#include <kiln/kiln.hpp>

namespace bench::untuned::first {

using namespace kiln;

inline const auto convolve = [](In<f32> image, In<f32> weights, Out<f32> result, Val<i32> width,
                                Val<i32> height, Val<i32> radius) {
  auto x = cast<i32>(absolute_pos_x()), y = cast<i32>(absolute_pos_y());
  if_(x >= width || y >= height, [] { exit_unit(); });
  Var<f32> sum = 0;
  for (auto dy : range(-radius, radius + 1)) {
    for (auto dx : range(-radius, radius + 1)) {
      auto sx = min(max(x + dx, 0), width - 1), sy = min(max(y + dy, 0), height - 1);
      sum += image[sy * width + sx] * weights[(dy + radius) * (2 * radius + 1) + dx + radius];
    }
  }
  result[y * width + x] = sum;
};

inline const auto resize_bilinear = [](In<u8> rgb, Out<f32> planes, Val<Index> from_width,
                                       Val<Index> from_height, Val<Index> width,
                                       Val<Index> height) {
  auto x = absolute_pos_x(), y = absolute_pos_y();
  if_(x < width && y < height, [&] {
    auto fx = max((cast<f32>(x) + 0.5f) * cast<f32>(from_width) / cast<f32>(width) - 0.5f, 0.0f);
    auto fy = max((cast<f32>(y) + 0.5f) * cast<f32>(from_height) / cast<f32>(height) - 0.5f, 0.0f);
    auto x0 = cast<Index>(fx), y0 = cast<Index>(fy);
    auto x1 = min(x0 + 1, from_width - 1), y1 = min(y0 + 1, from_height - 1);
    auto wx = fx - cast<f32>(x0), wy = fy - cast<f32>(y0);
    for (int c = 0; c < 3; ++c) {
      auto top = (1 - wx) * cast<f32>(rgb[(y0 * from_width + x0) * 3 + c]) +
                 wx * cast<f32>(rgb[(y0 * from_width + x1) * 3 + c]);
      auto bottom = (1 - wx) * cast<f32>(rgb[(y1 * from_width + x0) * 3 + c]) +
                    wx * cast<f32>(rgb[(y1 * from_width + x1) * 3 + c]);
      planes[(c * height + y) * width + x] = ((1 - wy) * top + wy * bottom) / 255.0f;
    }
  });
};

inline Val<u8> to_byte(Val<i32> value) {
  return cast<u8>(clamp(value, 0, 255));
}

inline const auto nv12_to_rgb = [](In<u8> luma, In<u8> chroma, Out<u8> rgb, Val<i32> width,
                                   Val<i32> height) {
  auto pixel = cast<i32>(absolute_pos_x());
  if_(pixel >= width * height, [] { exit_unit(); });
  auto row = pixel / width, col = pixel % width;
  auto pair = row / 2 * width + col / 2 * 2;
  auto y = 298 * (luma[pixel] - 16) + 128;
  auto u = chroma[pair] - 128, v = chroma[pair + 1] - 128;
  rgb[3 * pixel] = to_byte((y + 409 * v) >> 8);
  rgb[3 * pixel + 1] = to_byte((y - 100 * u - 208 * v) >> 8);
  rgb[3 * pixel + 2] = to_byte((y + 516 * u) >> 8);
};

struct Edge {
  i32 from, to, weight;
};
KILN_STRUCT(Edge, from, to, weight);

inline const auto sssp_relax = [](In<Edge> edges, In<i32> distance, InOut<i32> next,
                                  InOut<i32> improved, Val<i32> count) {
  for (auto e :
       range(cast<i32>(absolute_pos_x()), count, cast<i32>(cube_count_x()) * cube_dim_x())) {
    Val<Edge> edge = edges[e];
    auto start = distance[edge.from];
    if_(start != 0x7fffffff && start + edge.weight < distance[edge.to], [&] {
      atomic_min(next, edge.to, start + edge.weight);
      atomic_add(improved, 0, 1);
    });
  }
};

inline const auto count_triangles = [](In<i32> starts, In<i32> neighbours, Out<i32> triangles,
                                       Val<Index> nodes) {
  auto node = absolute_pos_x();
  if_(node >= nodes, [] { exit_unit(); });
  auto end = cast<Index>(starts[node + 1]);
  Var<i32> found = 0;
  for (auto e : range(cast<Index>(starts[node]), end)) {
    auto other = cast<Index>(neighbours[e]);
    auto other_end = cast<Index>(starts[other + 1]);
    Var<Index> i = e + 1, j = cast<Index>(starts[other]);
    while_([&] { return i < end && j < other_end; },
           [&] {
             auto mine = neighbours[i], theirs = neighbours[j];
             if_(mine < theirs, [&] { ++i; }).else_if(mine > theirs, [&] { ++j; }).else_([&] {
               ++found;
               ++i;
               ++j;
             });
           });
  }
  triangles[node] = found;
};

inline constexpr int step_x[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1},
                     step_y[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
inline constexpr int opposite[9] = {0, 3, 4, 1, 2, 7, 8, 5, 6};
inline constexpr float share[9] = {4 / 9.f,  1 / 9.f,  1 / 9.f,  1 / 9.f, 1 / 9.f,
                                   1 / 36.f, 1 / 36.f, 1 / 36.f, 1 / 36.f};

inline const auto lattice_boltzmann = [](In<f32> from, In<u8> solid, Out<f32> to, Val<Index> width,
                                         Val<Index> height, Val<f32> omega) {
  auto cell = absolute_pos_x(), cells = width * height;
  if_(cell >= cells, [] { exit_unit(); });
  auto x = cell % width, y = cell / width;
  auto f = local<f32>(9);
  for (int q = 0; q < 9; ++q) {
    auto sx = (x - step_x[q] + width) % width, sy = (y - step_y[q] + height) % height;
    f[q] = from[q * cells + sy * width + sx];
  }
  if_(solid[cell] != 0, [&] {
    for (int q = 0; q < 9; ++q) {
      to[q * cells + cell] = f[opposite[q]];
    }
  }).else_([&] {
    Var<f32> density = 0;
    for (int q = 0; q < 9; ++q) {
      density += f[q];
    }
    auto ux = (f[1] + f[5] + f[8] - f[3] - f[6] - f[7]) / density;
    auto uy = (f[2] + f[5] + f[6] - f[4] - f[7] - f[8]) / density;
    for (int q = 0; q < 9; ++q) {
      auto along = 3 * (float(step_x[q]) * ux + float(step_y[q]) * uy);
      auto settled =
          share[q] * density * (1 + along + 0.5f * along * along - 1.5f * (ux * ux + uy * uy));
      to[q * cells + cell] = f[q] + omega * (settled - f[q]);
    }
  });
};

struct Vector {
  f32 x, y, z;
};
KILN_STRUCT(Vector, x, y, z);

inline const auto lennard_jones = [](In<Vector> atoms, In<i32> counts, In<i32> neighbours,
                                     Out<Vector> forces, Val<i32> n, Val<f32> cutoff_squared) {
  auto i = cast<i32>(absolute_pos_x());
  if_(i >= n, [] { exit_unit(); });
  Val<Vector> me = atoms[i];
  Var<f32> fx = 0, fy = 0, fz = 0;
  for (auto k : range(counts[i])) {
    Val<Vector> other = atoms[neighbours[k * n + i]];
    auto dx = me.x - other.x, dy = me.y - other.y, dz = me.z - other.z;
    auto r2 = dx * dx + dy * dy + dz * dz;
    if_(r2 < cutoff_squared, [&] {
      auto inverse2 = 1 / r2, inverse6 = inverse2 * inverse2 * inverse2;
      auto force = inverse2 * inverse6 * (48 * inverse6 - 24);
      fx += dx * force;
      fy += dy * force;
      fz += dz * force;
    });
  }
  forces[i] = {fx, fy, fz};
};

inline const auto game_of_life = [](In<u8> board, Out<u8> next, Val<Index> width,
                                    Val<Index> height) {
  auto tile = shared<u8>(100);
  auto tx = unit_pos_x(), ty = unit_pos_y();
  auto left = cube_pos_x() * 8, top = cube_pos_y() * 8;
  for (auto i : range(ty * 8 + tx, 100, 64)) {
    auto sx = left + i % 10 - 1, sy = top + i / 10 - 1;
    if_(sx >= 0 && sx < width && sy >= 0 && sy < height, [&] {
      tile[i] = board[sy * width + sx];
    }).else_([&] { tile[i] = 0; });
  }
  sync_cube();
  auto x = left + tx, y = top + ty;
  if_(x < width && y < height, [&] {
    auto at = (ty + 1) * 10 + tx + 1;
    auto around = tile[at - 11] + tile[at - 10] + tile[at - 9] + tile[at - 1] + tile[at + 1] +
                  tile[at + 9] + tile[at + 10] + tile[at + 11];
    next[y * width + x] = cast<u8>(around == 3 || (around == 2 && tile[at] != 0));
  });
};

struct Option {
  f32 spot, strike, years;
};
KILN_STRUCT(Option, spot, strike, years);

/// An American put for each cube, on a tree of up to 255 steps.
inline const auto binomial_put = [](In<Option> book, Out<f32> prices, Val<f32> rate,
                                    Val<f32> volatility, Val<i32> steps) {
  auto stock = shared<f32>(256), value = shared<f32>(512);
  auto me = cast<i32>(unit_pos_x()), id = cast<i32>(cube_pos_x());
  Val<Option> option = book[id];
  auto dt = option.years / cast<f32>(steps), jump = volatility * sqrt(dt);
  auto up = exp(jump), growth = exp(rate * dt);
  auto chance = (growth - 1 / up) / (up - 1 / up);
  auto if_up = chance / growth, if_down = (1 - chance) / growth;
  for (auto j : range(me, steps + 1, 128)) {
    stock[j] = option.spot * exp(jump * cast<f32>(2 * j - steps));
    value[j] = max(option.strike - stock[j], 0.0f);
  }
  Var<i32> side = 0;
  for (auto level : range(steps, 0, -1)) {
    sync_cube();
    for (auto j : range(me, level, 128)) {
      stock[j] *= up;
      auto held = if_up * value[side + j + 1] + if_down * value[side + j];
      value[256 - side + j] = max(held, option.strike - stock[j]);
    }
    side = 256 - side;
  }
  if_(me == 0, [&] { prices[id] = value[side]; });
};

struct Bond {
  f64 price, coupon;
};
KILN_STRUCT(Bond, price, coupon);

inline const auto bond_yield = [](In<Bond> bonds, In<i32> periods, Out<f64> yields, Val<Index> n) {
  auto i = absolute_pos_x();
  if_(i >= n, [] { exit_unit(); });
  Val<Bond> bond = bonds[i];
  auto last = cast<Index>(periods[i]);
  Var<f64> yield = bond.coupon / bond.price;
  for (auto attempt : range(50)) {
    auto factor = 1 / (1 + yield);
    Var<f64> discount = 1, worth = 0, slope = 0;
    for (auto t : range(1, last + 1)) {
      discount *= factor;
      auto cash = select(t == last, bond.coupon + 100, bond.coupon);
      worth += cash * discount;
      slope -= cast<f64>(t) * cash * discount * factor;
    }
    auto change = (worth - bond.price) / slope;
    yield -= change;
    if_(abs(change) < 1e-10, [&] { break_(attempt); });
  }
  yields[i] = yield;
};

inline Val<u32> rotate_right(Val<u32> x, int n) {
  return (x >> n) | (x << (32 - n));
}

/// The compression of one block of 16 words for each unit.
inline const auto sha256 = [](In<u32> blocks, In<u32> initial, In<u32> constants, Out<u32> digests,
                              Val<i32> n) {
  auto i = cast<i32>(absolute_pos_x());
  if_(i >= n, [] { exit_unit(); });
  auto w = local<u32>(64);
  for (auto t : range(Val<i32>(16))) {
    w[t] = blocks[i * 16 + t];
  }
  for (auto t : range(16, Val<i32>(64))) {
    auto s0 = rotate_right(w[t - 15], 7) ^ rotate_right(w[t - 15], 18) ^ (w[t - 15] >> 3);
    auto s1 = rotate_right(w[t - 2], 17) ^ rotate_right(w[t - 2], 19) ^ (w[t - 2] >> 10);
    w[t] = w[t - 16] + s0 + w[t - 7] + s1;
  }
  Var<u32> a = initial[0], b = initial[1], c = initial[2], d = initial[3];
  Var<u32> e = initial[4], f = initial[5], g = initial[6], h = initial[7];
  for (auto t : range(Val<i32>(64))) {
    auto s1 = rotate_right(e, 6) ^ rotate_right(e, 11) ^ rotate_right(e, 25);
    auto s0 = rotate_right(a, 2) ^ rotate_right(a, 13) ^ rotate_right(a, 22);
    auto t1 = h + s1 + ((e & f) ^ (~e & g)) + constants[t] + w[t];
    auto t2 = s0 + ((a & b) ^ (a & c) ^ (b & c));
    h = g;
    g = f;
    f = e;
    e = d + t1;
    d = c;
    c = b;
    b = a;
    a = t1 + t2;
  }
  digests[i * 8] = initial[0] + a;
  digests[i * 8 + 1] = initial[1] + b;
  digests[i * 8 + 2] = initial[2] + c;
  digests[i * 8 + 3] = initial[3] + d;
  digests[i * 8 + 4] = initial[4] + e;
  digests[i * 8 + 5] = initial[5] + f;
  digests[i * 8 + 6] = initial[6] + g;
  digests[i * 8 + 7] = initial[7] + h;
};

struct Slot {
  u32 key;
  i32 value;
};
KILN_STRUCT(Slot, key, value);

/// Linear probing. A key of 0 marks an empty slot.
inline const auto hash_lookup = [](In<Slot> table, In<u32> keys, Out<i32> values,
                                   Val<Index> capacity, Val<Index> n) {
  auto i = absolute_pos_x();
  if_(i >= n, [] { exit_unit(); });
  auto key = keys[i];
  Var<u32> hash = (key ^ (key >> 16)) * 0x85ebca6bu;
  hash = (hash ^ (hash >> 13)) * 0xc2b2ae35u;
  Var<Index> at = cast<Index>(hash ^ (hash >> 16)) % capacity;
  while_([&] { return table[at].key != key && table[at].key != 0u; },
         [&] { at = (at + 1) % capacity; });
  values[i] = select(table[at].key == key, table[at].value, -1);
};

}  // namespace bench::untuned::first
