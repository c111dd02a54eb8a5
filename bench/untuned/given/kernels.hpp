#pragma once

// The given batch in Kiln. kernels.cl has the same kernels, statement for statement. Indices are
// i32 in gemm, spmv_csr, hotspot, stencil3d, ray_spheres and bfs_step; else Index.

#include <kiln/kiln.hpp>

namespace bench::untuned::given {

using namespace kiln;

inline const auto gemm = [](In<f32> a, In<f32> b, InOut<f32> c, Val<f32> alpha, Val<f32> beta,
                            Val<i32> n) {
  auto col = cast<i32>(absolute_pos_x()), row = cast<i32>(absolute_pos_y());
  if_(row >= n || col >= n, [] { exit_unit(); });
  Var<f32> sum = 0;
  for (auto k : range(n)) {
    sum += a[row * n + k] * b[k * n + col];
  }
  c[row * n + col] = alpha * sum + beta * c[row * n + col];
};

inline const auto atax_rows = [](In<f32> a, In<f32> x, Out<f32> y, Val<Index> n) {
  auto row = absolute_pos_x();
  if_(row >= n, [] { exit_unit(); });
  Var<f32> sum = 0;
  for (auto j : range(n)) {
    sum += a[row * n + j] * x[j];
  }
  y[row] = sum;
};

inline const auto spmv_csr = [](In<i32> starts, In<i32> columns, In<f32> values, In<f32> x,
                                Out<f32> y, Val<i32> rows) {
  auto row = cast<i32>(absolute_pos_x());
  if_(row >= rows, [] { exit_unit(); });
  Var<f32> sum = 0;
  for (auto e : range(starts[row], starts[row + 1])) {
    sum += values[e] * x[columns[e]];
  }
  y[row] = sum;
};

inline const auto hotspot = [](In<f32> heat, In<f32> power, Out<f32> next, Val<i32> n) {
  auto tile = shared<f32>(Index{18} * 18);
  auto tx = cast<i32>(unit_pos_x()), ty = cast<i32>(unit_pos_y());
  auto x = cast<i32>(absolute_pos_x()), y = cast<i32>(absolute_pos_y());
  auto at = (ty + 1) * 18 + tx + 1;
  tile[at] = heat[y * n + x];
  if_(tx == 0, [&] { tile[at - 1] = heat[y * n + max(x - 1, 0)]; });
  if_(tx == 15, [&] { tile[at + 1] = heat[y * n + min(x + 1, n - 1)]; });
  if_(ty == 0, [&] { tile[at - 18] = heat[max(y - 1, 0) * n + x]; });
  if_(ty == 15, [&] { tile[at + 18] = heat[min(y + 1, n - 1) * n + x]; });
  sync_cube();
  auto here = tile[at];
  auto across = tile[at - 1] + tile[at + 1] - 2 * here;
  auto down = tile[at - 18] + tile[at + 18] - 2 * here;
  next[y * n + x] =
      here + 0.1f * (power[y * n + x] + 0.9f * across + 1.1f * down + 0.01f * (300 - here));
};

inline const auto bitonic_step = [](InOut<i32> keys, Val<Index> distance, Val<Index> run) {
  auto i = absolute_pos_x();
  auto partner = i ^ distance;
  if_(partner > i, [&] {
    auto mine = keys[i], theirs = keys[partner];
    if_((mine > theirs) == ((i & run) == 0), [&] {
      keys[i] = theirs;
      keys[partner] = mine;
    });
  });
};

struct Point {
  f32 x, y, z;
};
KILN_STRUCT(Point, x, y, z);

inline const auto kmeans_assign = [](In<Point> points, In<Point> centres, Out<i32> owner,
                                     Val<Index> n, Val<Index> k) {
  auto i = absolute_pos_x();
  if_(i >= n, [] { exit_unit(); });
  Val<Point> p = points[i];
  Var<f32> nearest = 1e30f;
  Var<i32> best = 0;
  for (auto c : range(k)) {
    Val<Point> centre = centres[c];
    auto dx = p.x - centre.x, dy = p.y - centre.y, dz = p.z - centre.z;
    auto distance = dx * dx + dy * dy + dz * dz;
    if_(distance < nearest, [&] {
      nearest = distance;
      best = cast<i32>(c);
    });
  }
  owner[i] = best;
};

inline const auto rgb_to_grey = [](In<u8> rgb, Out<u8> grey, Val<Index> width, Val<Index> height) {
  auto x = absolute_pos_x(), y = absolute_pos_y();
  if_(x >= width || y >= height, [] { exit_unit(); });
  auto pixel = y * width + x;
  auto r = cast<i32>(rgb[3 * pixel]), g = cast<i32>(rgb[3 * pixel + 1]),
       b = cast<i32>(rgb[3 * pixel + 2]);
  grey[pixel] = cast<u8>((77 * r + 150 * g + 29 * b + 128) >> 8);
};

inline const auto stencil3d = [](In<f64> from, Out<f64> to, Val<i32> n) {
  auto x = cast<i32>(absolute_pos_x()), y = cast<i32>(absolute_pos_y()),
       z = cast<i32>(absolute_pos_z());
  if_(x > 0 && x < n - 1 && y > 0 && y < n - 1 && z > 0 && z < n - 1, [&] {
    auto at = (z * n + y) * n + x;
    auto around = from[at - 1] + from[at + 1] + from[at - n] + from[at + n] + from[at - n * n] +
                  from[at + n * n];
    to[at] = 0.4 * from[at] + 0.1 * around;
  });
};

/// A step of a permuted congruential generator, as a number in [0, 1).
inline Val<f32> next_uniform(Var<u32>& state) {
  state = state * 747796405u + 2891336453u;
  auto word = ((state >> ((state >> 28) + 4)) ^ state) * 277803737u;
  return cast<f32>(((word >> 22) ^ word) >> 8) * 0x1p-24f;
}

inline const auto monte_carlo = [](Out<i32> hits, Val<Index> n, Val<Index> samples) {
  auto i = absolute_pos_x();
  if_(i >= n, [] { exit_unit(); });
  Var<u32> state = cast<u32>(i) * 2654435761u;
  Var<i32> inside = 0;
  for ([[maybe_unused]] auto s : range(samples)) {
    auto x = next_uniform(state);
    auto y = next_uniform(state);
    if_(x * x + y * y < 1, [&] { inside += 1; });
  }
  hits[i] = inside;
};

struct Sphere {
  Point centre;
  f32 radius;
};
KILN_STRUCT(Sphere, centre, radius);

inline Val<f32> inner(Val<Point> a, Val<Point> b) {
  return a.x * b.x + a.y * b.y + a.z * b.z;
}
inline Val<Point> scaled(Val<Point> a, Val<f32> s) {
  return {a.x * s, a.y * s, a.z * s};
}
inline Val<Point> minus(Val<Point> a, Val<Point> b) {
  return {a.x - b.x, a.y - b.y, a.z - b.z};
}

/// How far along the ray the sphere is; negative for a miss.
inline Val<f32> intersect(Val<Sphere> sphere, Val<Point> origin, Val<Point> direction) {
  auto offset = minus(sphere.centre, origin);
  auto along = inner(offset, direction);
  auto gap = along * along - inner(offset, offset) + sphere.radius * sphere.radius;
  Var<f32> distance = -1;
  if_(gap > 0, [&] { distance = along - sqrt(gap); });
  return distance;
}

inline const auto ray_spheres = [](In<Sphere> spheres, Out<f32> image, Val<i32> count,
                                   Val<i32> side) {
  auto x = cast<i32>(absolute_pos_x()), y = cast<i32>(absolute_pos_y());
  Val<Point> eye = {0, 0, 0}, light = {0.48f, 0.6f, -0.64f};
  Val<Point> through = {cast<f32>(x) / cast<f32>(side) - 0.5f,
                        cast<f32>(y) / cast<f32>(side) - 0.5f, 1};
  auto ray = scaled(through, rsqrt(inner(through, through)));
  Var<f32> nearest = 1e30f, shade = 0;
  Var<i32> hit = -1;
  for (auto s : range(count)) {
    auto distance = intersect(spheres[s], eye, ray);
    if_(distance > 0 && distance < nearest, [&] {
      nearest = distance;
      hit = s;
    });
  }
  if_(hit >= 0, [&] {
    Val<Sphere> sphere = spheres[hit];
    auto spot = scaled(ray, nearest);
    shade = 0.1f + max(inner(minus(spot, sphere.centre), light) / sphere.radius, 0.0f);
    for (auto s : range(count)) {
      if_(s != hit && intersect(spheres[s], spot, light) > 0, [&] {
        shade = 0.1f;
        break_(s);
      });
    }
  });
  image[y * side + x] = shade;
};

inline const auto bfs_step = [](In<i32> starts, In<i32> edges, In<u8> visited, InOut<u8> frontier,
                                Out<u8> next, InOut<i32> cost, Val<i32> nodes) {
  auto node = cast<i32>(absolute_pos_x());
  if_(node < nodes && frontier[node] != 0, [&] {
    frontier[node] = 0;
    for (auto e : range(starts[node], starts[node + 1])) {
      auto other = edges[e];
      if_(visited[other] == 0, [&] {
        cost[other] = cost[node] + 1;
        next[other] = 1;
      });
    }
  });
};

inline const auto blelloch_scan = [](In<i32> from, Out<i32> to) {
  auto tree = shared<i32>(512);
  auto me = unit_pos_x(), base = cube_pos_x() * 512;
  tree[2 * me] = from[base + 2 * me];
  tree[2 * me + 1] = from[base + 2 * me + 1];
  Var<Index> stride = 1, active = 256;
  while_([&] { return active > 0; },
         [&] {
           sync_cube();
           if_(me < active,
               [&] { tree[stride * (2 * me + 2) - 1] += tree[stride * (2 * me + 1) - 1]; });
           stride *= 2;
           active >>= 1;
         });
  if_(me == 0, [&] { tree[511] = 0; });
  active = 1;
  while_([&] { return active <= 256; },
         [&] {
           stride >>= 1;
           sync_cube();
           if_(me < active, [&] {
             auto left = stride * (2 * me + 1) - 1, right = stride * (2 * me + 2) - 1;
             auto carried = tree[left];
             tree[left] = tree[right];
             tree[right] += carried;
           });
           active *= 2;
         });
  sync_cube();
  to[base + 2 * me] = tree[2 * me];
  to[base + 2 * me + 1] = tree[2 * me + 1];
};

}  // namespace bench::untuned::given
