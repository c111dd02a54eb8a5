#pragma once

// The second batch in Kiln. kernels.cl has the same kernels, statement for statement. Indices are
// i32 in hough_lines, stereo_match, random_walks, euler_hll, crossover_backtest and
// blake2s_parents; else Index.

#include <kiln/kiln.hpp>

namespace bench::untuned::second {

using namespace kiln;

/// Reflects a coordinate that is just outside [0, n).
inline Val<Index> mirrored(Val<Index> i, Val<Index> n) {
  return select(i < 0, -i, select(i >= n, 2 * n - 2 - i, i));
}

/// Malvar's demosaicing of an RGGB sensor image to RGB.
inline const auto bayer_demosaic = [](In<u8> raw, Out<u8> rgb, Val<Index> width,
                                      Val<Index> height) {
  auto x = absolute_pos_x(), y = absolute_pos_y();
  if_(x >= width || y >= height, [] { exit_unit(); });
  auto at = [&](int dx, int dy) {
    return cast<i32>(raw[mirrored(y + dy, height) * width + mirrored(x + dx, width)]);
  };
  auto centre = at(0, 0);
  auto h1 = at(-1, 0) + at(1, 0), v1 = at(0, -1) + at(0, 1);
  auto h2 = at(-2, 0) + at(2, 0), v2 = at(0, -2) + at(0, 2);
  auto corners = at(-1, -1) + at(1, -1) + at(-1, 1) + at(1, 1);
  Var<i32> r = 0, g = 0, b = 0;
  if_(x % 2 == y % 2, [&] {
    g = 8 * centre + 4 * (h1 + v1) - 2 * (h2 + v2);
    auto opposite = 12 * centre + 4 * corners - 3 * (h2 + v2);
    if_(y % 2 == 0, [&] {
      r = 16 * centre;
      b = opposite;
    }).else_([&] {
      r = opposite;
      b = 16 * centre;
    });
  }).else_([&] {
    g = 16 * centre;
    auto across = 10 * centre + 8 * h1 - 2 * (h2 + corners) + v2;
    auto down = 10 * centre + 8 * v1 - 2 * (v2 + corners) + h2;
    if_(y % 2 == 0, [&] {
      r = across;
      b = down;
    }).else_([&] {
      r = down;
      b = across;
    });
  });
  auto pixel = 3 * (y * width + x);
  rgb[pixel] = cast<u8>(clamp((r + 8) / 16, 0, 255));
  rgb[pixel + 1] = cast<u8>(clamp((g + 8) / 16, 0, 255));
  rgb[pixel + 2] = cast<u8>(clamp((b + 8) / 16, 0, 255));
};

/// The Hough transform: each edge pixel votes for every line through it.
inline const auto hough_lines = [](In<u8> edges, In<f32> cosines, In<f32> sines, InOut<i32> votes,
                                   Val<i32> width, Val<i32> height, Val<i32> angles,
                                   Val<i32> radii) {
  auto x = cast<i32>(absolute_pos_x()), y = cast<i32>(absolute_pos_y());
  if_(x < width && y < height && edges[y * width + x] != 0, [&] {
    auto fx = cast<f32>(x - width / 2), fy = cast<f32>(y - height / 2);
    for (auto a : range(angles)) {
      auto radius = cast<i32>(rint(fma(fx, cosines[a], fy * sines[a]))) + radii / 2;
      atomic_add(votes, a * radii + radius, 1);
    }
  });
};

/// Stereo block matching: the best of 24 disparities by a 5 x 5 sum of absolute differences.
inline const auto stereo_match = [](In<u8> left, In<u8> right, Out<u8> disparity, Val<i32> width,
                                    Val<i32> height) {
  constexpr int radius = 2, shifts = 24;
  constexpr int rows = 8 + 2 * radius, left_pitch = 32 + 2 * radius,
                right_pitch = left_pitch + shifts;
  auto left_tile = shared<u8>(Index{rows} * left_pitch),
       right_tile = shared<u8>(Index{rows} * right_pitch);
  auto tx = cast<i32>(unit_pos_x()), ty = cast<i32>(unit_pos_y());
  auto x0 = cast<i32>(cube_pos_x()) * 32, y0 = cast<i32>(cube_pos_y()) * 8;
  for (auto j : range(ty, rows, 8)) {
    auto row = clamp(y0 + j - radius, 0, height - 1) * width;
    for (auto i : range(tx, left_pitch, 32)) {
      left_tile[j * left_pitch + i] = left[row + clamp(x0 + i - radius, 0, width - 1)];
    }
    for (auto i : range(tx, right_pitch, 32)) {
      right_tile[j * right_pitch + i] = right[row + clamp(x0 + i - radius - shifts, 0, width - 1)];
    }
  }
  sync_cube();
  auto x = x0 + tx, y = y0 + ty;
  if_(x >= width || y >= height, [] { exit_unit(); });
  Var<i32> lowest = 1 << 30, best = 0;
  for (auto trip : range(shifts)) {
    auto d = cast<i32>(trip);
    Var<i32> cost = 0;
    for (int j = 0; j <= 2 * radius; ++j) {
      for (int i = 0; i <= 2 * radius; ++i) {
        cost += abs(cast<i32>(left_tile[(ty + j) * left_pitch + tx + i]) -
                    cast<i32>(right_tile[(ty + j) * right_pitch + tx + i + shifts - d]));
      }
    }
    if_(cost < lowest, [&] {
      lowest = cost;
      best = d;
    });
  }
  disparity[y * width + x] = cast<u8>(best);
};

/// A round of Jones and Plassmann's colouring: a node that outranks its uncoloured neighbours takes
/// the first free colour.
inline const auto colouring_round = [](In<i32> starts, In<i32> neighbours, In<i32> priority,
                                       In<i32> colours, Out<i32> next, InOut<i32> remaining,
                                       Val<Index> nodes) {
  auto node = absolute_pos_x();
  if_(node >= nodes, [] { exit_unit(); });
  Var<i32> colour = colours[node];
  if_(colour < 0, [&] {
    auto taken = local<u8>(32);
    for (auto c : range(32)) {
      taken[c] = 0;
    }
    auto mine = priority[node];
    Var<bool> wins = true;
    for (auto e : range(starts[node], starts[node + 1])) {
      auto other = neighbours[e];
      auto theirs = colours[other];
      if_(theirs >= 0, [&] { taken[theirs] = 1; }).else_if(priority[other] > mine, [&] {
        wins = false;
        break_(e);
      });
    }
    if_(wins, [&] {
      colour = 0;
      while_([&] { return taken[colour] != 0; }, [&] { colour += 1; });
    }).else_([&] { atomic_add(remaining, 0, 1); });
  });
  next[node] = colour;
};

/// A sampled dense product: the error of a low-rank model at each known rating.
inline const auto sddmm_residual = [](In<i32> users, In<i32> items, In<f32> ratings,
                                      In<f32> user_factors, In<f32> item_factors,
                                      Out<f32> residuals, Val<Index> count, Val<Index> rank) {
  auto first = absolute_pos_x(), stride = cube_count_x() * cube_dim_x();
  for (auto e : range(first, count, stride)) {
    auto user = users[e] * rank, item = items[e] * rank;
    Var<f32> predicted = 0;
    for (auto k : range(rank)) {
      predicted += user_factors[user + k] * item_factors[item + k];
    }
    residuals[e] = ratings[e] - predicted;
  }
};

/// Weighted random walks on a graph, which end with -1 at a node that has no edges.
inline const auto random_walks = [](In<i32> starts, In<i32> targets, In<f32> cumulative,
                                    In<i32> origins, Out<i32> paths, Val<i32> walkers,
                                    Val<i32> hops) {
  auto walker = cast<i32>(absolute_pos_x());
  if_(walker >= walkers, [] { exit_unit(); });
  Var<u32> state = cast<u32>(walker) * 0x9e3779b9u | 1u;
  Var<i32> node = origins[walker];
  for (auto hop : range(hops)) {
    paths[walker * hops + hop] = node;
    if_(node < 0, [&] { continue_(hop); });
    Var<i32> low = starts[node], high = starts[node + 1] - 1;
    if_(high < low, [&] {
      node = -1;
      continue_(hop);
    });
    state ^= state << 13;
    state ^= state >> 17;
    state ^= state << 5;
    auto draw = cast<f32>(state >> 8) * 0x1p-24f * cumulative[high];
    while_(
        [&] { return low < high; },
        [&] {
          auto middle = (low + high) / 2;
          if_(cumulative[middle] <= draw, [&] { low = middle + 1; }).else_([&] { high = middle; });
        });
    node = targets[low];
  }
};

struct Ion {
  f32 x, y, vx, vy, vz, charge;
};
KILN_STRUCT(Ion, x, y, vx, vy, vz, charge);
struct MeshField {
  f32 ex, ey, bz;
};
KILN_STRUCT(MeshField, ex, ey, bz);

/// The Boris push of a particle-in-cell code, with fields interpolated from a periodic mesh.
inline const auto boris_push = [](InOut<Ion> ions, In<MeshField> mesh, Val<Index> count,
                                  Val<Index> nx, Val<Index> ny, Val<f32> dt) {
  auto i = absolute_pos_x();
  if_(i >= count, [] { exit_unit(); });
  Var<Ion> p = ions[i];
  auto cx = cast<Index>(p.x), cy = cast<Index>(p.y);
  auto fx = p.x - cast<f32>(cx), fy = p.y - cast<f32>(cy);
  Var<f32> ex = 0, ey = 0, bz = 0;
  for (int dy = 0; dy < 2; ++dy) {
    for (int dx = 0; dx < 2; ++dx) {
      Val<MeshField> f = mesh[(cy + dy) % ny * nx + (cx + dx) % nx];
      auto weight = (dx ? fx : 1 - fx) * (dy ? fy : 1 - fy);
      ex += weight * f.ex;
      ey += weight * f.ey;
      bz += weight * f.bz;
    }
  }
  auto kick = 0.5f * dt * p.charge;
  auto ux = p.vx + kick * ex, uy = p.vy + kick * ey;
  auto t = kick * bz * rsqrt(1 + ux * ux + uy * uy + p.vz * p.vz);
  auto s = 2 * t / (1 + t * t);
  auto wx = ux + uy * t, wy = uy - ux * t;
  p.vx = ux + wy * s + kick * ex;
  p.vy = uy - wx * s + kick * ey;
  auto drift = dt * rsqrt(1 + p.vx * p.vx + p.vy * p.vy + p.vz * p.vz);
  p.x += drift * p.vx;
  p.y += drift * p.vy;
  auto lx = cast<f32>(nx), ly = cast<f32>(ny);
  if_(p.x < 0, [&] { p.x += lx; }).else_if(p.x >= lx, [&] { p.x -= lx; });
  if_(p.y < 0, [&] { p.y += ly; }).else_if(p.y >= ly, [&] { p.y -= ly; });
  ions[i] = p;
};

struct Gas {
  f64 mass, momentum, energy;
};
KILN_STRUCT(Gas, mass, momentum, energy);

/// Harten, Lax and van Leer's flux between two cells of an ideal gas.
inline Val<Gas> hll_flux(Val<Gas> l, Val<Gas> r) {
  auto ul = l.momentum / l.mass, ur = r.momentum / r.mass;
  auto pl = 0.4 * (l.energy - 0.5 * l.momentum * ul), pr = 0.4 * (r.energy - 0.5 * r.momentum * ur);
  auto cl = sqrt(1.4 * pl / l.mass), cr = sqrt(1.4 * pr / r.mass);
  auto sl = min(ul - cl, ur - cr), sr = max(ul + cl, ur + cr);
  Val<Gas> fl = {l.momentum, l.momentum * ul + pl, (l.energy + pl) * ul};
  Val<Gas> fr = {r.momentum, r.momentum * ur + pr, (r.energy + pr) * ur};
  Var<Gas> flux = fl;
  if_(sr <= 0, [&] { flux = fr; }).else_if(sl < 0, [&] {
    auto scale = 1 / (sr - sl);
    flux.mass = (sr * fl.mass - sl * fr.mass + sl * sr * (r.mass - l.mass)) * scale;
    flux.momentum =
        (sr * fl.momentum - sl * fr.momentum + sl * sr * (r.momentum - l.momentum)) * scale;
    flux.energy = (sr * fl.energy - sl * fr.energy + sl * sr * (r.energy - l.energy)) * scale;
  });
  return flux;
}

/// A finite-volume step of the Euler equations in a tube, with each face's flux shared in the cube.
inline const auto euler_hll = [](In<Gas> cells, Out<Gas> next, Val<i32> n, Val<f64> dt_over_dx) {
  auto faces = shared<Gas>(129);
  auto me = cast<i32>(unit_pos_x()), i = cast<i32>(absolute_pos_x());
  if_(i < n, [&] {
    faces[me] = hll_flux(cells[max(i - 1, 0)], cells[i]);
    if_(me == 127 || i == n - 1,
        [&] { faces[me + 1] = hll_flux(cells[i], cells[min(i + 1, n - 1)]); });
  });
  sync_cube();
  if_(i < n, [&] {
    Val<Gas> west = faces[me], east = faces[me + 1];
    Var<Gas> cell = cells[i];
    cell.mass -= dt_over_dx * (east.mass - west.mass);
    cell.momentum -= dt_over_dx * (east.momentum - west.momentum);
    cell.energy -= dt_over_dx * (east.energy - west.energy);
    next[i] = cell;
  });
};

struct Loan {
  f64 balance, rate, age, term;
};
KILN_STRUCT(Loan, balance, rate, age, term);

/// The present value and average life of mortgages that are prepaid faster as market rates fall.
inline const auto mortgage_value = [](In<Loan> loans, In<f64> market, Out<f64> values,
                                      Out<f64> lives, Val<Index> count) {
  auto i = absolute_pos_x();
  if_(i >= count, [] { exit_unit(); });
  Val<Loan> loan = loans[i];
  auto months = cast<Index>(loan.term - loan.age);
  auto monthly = loan.rate / 12;
  Var<f64> payment = loan.balance * monthly / (1 - pow(1 + monthly, loan.age - loan.term));
  Var<f64> balance = loan.balance, discount = 1, value = 0, life = 0;
  for (auto month : range(months)) {
    auto rate = market[month];
    auto elapsed = cast<f64>(month + 1);
    auto seasoning = min((loan.age + elapsed) / 30, 1.0);
    auto yearly = seasoning * (0.28 + 0.14 * atan(120 * (loan.rate - rate) - 1.5));
    auto share = 1 - pow(1 - yearly, 1.0 / 12);
    auto interest = balance * monthly;
    auto scheduled = min(payment - interest, balance);
    auto principal = scheduled + share * (balance - scheduled);
    discount /= 1 + rate / 12;
    value += discount * (interest + principal);
    life += elapsed * principal;
    balance -= principal;
    payment *= 1 - share;
    if_(balance < 1, [&] { break_(month); });
  }
  values[i] = value;
  lives[i] = life / (12 * loan.balance);
};

struct Outcome {
  i32 profit, drawdown, trades;
};
KILN_STRUCT(Outcome, profit, drawdown, trades);

/// A backtest of a moving-average crossover, in cents, for each pair of windows and each asset.
inline const auto crossover_backtest = [](In<i32> prices, Out<Outcome> outcomes, Val<i32> days,
                                          Val<i32> fasts, Val<i32> slows, Val<i32> fee) {
  auto x = cast<i32>(absolute_pos_x()), y = cast<i32>(absolute_pos_y()),
       asset = cast<i32>(absolute_pos_z());
  if_(x >= fasts || y >= slows, [] { exit_unit(); });
  auto fast = 2 + x, slow = fasts + 5 + 4 * y, base = asset * days;
  Var<i32> fast_sum = 0, slow_sum = 0, position = 0, cash = 0, peak = 0, drawdown = 0, trades = 0;
  for (auto day : range(days)) {
    auto price = prices[base + day];
    fast_sum += price;
    slow_sum += price;
    if_(day >= fast, [&] { fast_sum -= prices[base + day - fast]; });
    if_(day >= slow, [&] {
      slow_sum -= prices[base + day - slow];
      auto wanted = select(fast_sum * slow > slow_sum * fast, 1, -1);
      if_(wanted != position, [&] {
        cash -= (wanted - position) * price + fee;
        position = wanted;
        trades += 1;
      });
      auto equity = cash + position * price;
      peak = max(peak, equity);
      drawdown = max(drawdown, peak - equity);
    });
  }
  outcomes[(asset * slows + y) * fasts + x] = {cash + position * prices[base + days - 1], drawdown,
                                               trades};
};

/// MinHash signatures: a cube for each document, and a unit for each universal hash function.
inline const auto minhash = [](In<i32> starts, In<u32> shingles, In<u32> multipliers,
                               In<u32> offsets, Out<u32> signatures, Val<Index> hashes) {
  auto staged = shared<u32>(128);
  auto me = unit_pos_x(), document = cube_pos_x();
  auto begin = cast<Index>(starts[document]), end = cast<Index>(starts[document + 1]);
  Var<u64> a = 0, b = 0;
  if_(me < hashes, [&] {
    a = multipliers[me];
    b = offsets[me];
  });
  Var<u32> least = 0xffffffffu;
  for (auto base : range(begin, end, 128)) {
    if_(base + me < end, [&] { staged[me] = shingles[base + me]; });
    sync_cube();
    for (auto k : range(min(end - base, 128))) {
      least = min(least, cast<u32>((a * staged[k] + b) % 4294967291u));
    }
    sync_cube();
  }
  if_(me < hashes, [&] { signatures[document * hashes + me] = least; });
};

inline Val<u32> rotated(Val<u32> x, int by) {
  return x >> by | x << (32 - by);
}

inline void blake_mix(Var<u32>& a, Var<u32>& b, Var<u32>& c, Var<u32>& d, Val<u32> x, Val<u32> y) {
  a += b + x;
  d = rotated(d ^ a, 16);
  c += d;
  b = rotated(b ^ c, 12);
  a += b + y;
  d = rotated(d ^ a, 8);
  c += d;
  b = rotated(b ^ c, 7);
}

/// A level of a Merkle tree: each parent is the BLAKE2s hash of its two children.
inline const auto blake2s_parents = [](In<u32> children, In<u8> sigma, Out<u32> parents,
                                       Val<i32> count, Val<i32> rounds) {
  constexpr u32 iv[8] = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                         0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};
  auto node = cast<i32>(absolute_pos_x());
  if_(node >= count, [] { exit_unit(); });
  auto m = local<u32>(16);
  for (int k = 0; k < 16; ++k) {
    m[k] = children[16 * node + k];
  }
  const u32 h[8] = {iv[0] ^ 0x01010020, iv[1], iv[2], iv[3], iv[4], iv[5], iv[6], iv[7]};
  Var<u32> v[16] = {h[0],  h[1],  h[2],  h[3],  h[4],       h[5],  h[6],   h[7],
                    iv[0], iv[1], iv[2], iv[3], iv[4] ^ 64, iv[5], ~iv[6], iv[7]};
  for (auto r : range(rounds)) {
    auto s = 16 * r;
    blake_mix(v[0], v[4], v[8], v[12], m[sigma[s]], m[sigma[s + 1]]);
    blake_mix(v[1], v[5], v[9], v[13], m[sigma[s + 2]], m[sigma[s + 3]]);
    blake_mix(v[2], v[6], v[10], v[14], m[sigma[s + 4]], m[sigma[s + 5]]);
    blake_mix(v[3], v[7], v[11], v[15], m[sigma[s + 6]], m[sigma[s + 7]]);
    blake_mix(v[0], v[5], v[10], v[15], m[sigma[s + 8]], m[sigma[s + 9]]);
    blake_mix(v[1], v[6], v[11], v[12], m[sigma[s + 10]], m[sigma[s + 11]]);
    blake_mix(v[2], v[7], v[8], v[13], m[sigma[s + 12]], m[sigma[s + 13]]);
    blake_mix(v[3], v[4], v[9], v[14], m[sigma[s + 14]], m[sigma[s + 15]]);
  }
  for (int k = 0; k < 8; ++k) {
    parents[8 * node + k] = h[k] ^ v[k] ^ v[k + 8];
  }
};

}  // namespace bench::untuned::second
