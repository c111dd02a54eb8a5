// The sizes, cubes, inputs and tolerances of the first batch.

#include <cmath>
#include <limits>

#include "untuned/inputs.hpp"

namespace bench::untuned {
namespace {

/// The first 32 bits of the fraction of a root of each of the first primes: SHA-256's constants.
std::vector<int> roots_of_primes(int count, int degree) {
  std::vector<int> words;
  for (int n = 2; int(words.size()) < count; ++n) {
    int divisor = 2;
    while (n % divisor != 0) {
      ++divisor;
    }
    if (divisor == n) {
      words.push_back(int(std::int64_t(std::pow(n, 1.0 / degree) * 0x1p32)));
    }
  }
  return words;
}

Work convolve(bool small) {
  const int w = small ? 61 : 1920, h = small ? 37 : 1080, radius = 2;
  Random r;
  return {.units = {w, h},
          .cube = {16, 16},
          .arguments = {in(r.values<float>(w * h, 0, 1)), in(r.values<float>(25, 0, 0.08)),
                        out<float>(w * h), scalar(w), scalar(h), scalar(radius)},
          .tolerance = {.error = 1e-5}};
}

Work resize_bilinear(bool small) {
  const int from_w = small ? 97 : 2592, from_h = small ? 55 : 1944;
  const int w = small ? 70 : 1333, h = small ? 43 : 1000;
  return {
      .units = {w, h},
      .cube = {32, 8},
      .arguments = {in(Random().values<Byte>(3 * from_w * from_h, 0, 256)), out<float>(3 * w * h),
                    scalar(from_w), scalar(from_h), scalar(w), scalar(h)},
      .tolerance = {.error = 2e-3}};
}

Work nv12_to_rgb(bool small) {
  const int w = small ? 70 : 2560, h = small ? 46 : 1440;  // Both even.
  Random r;
  return {.units = {w * h},
          .cube = {256},
          .arguments = {in(r.values<Byte>(w * h, 16, 236)), in(r.values<Byte>(w * h / 2, 16, 241)),
                        out<Byte>(3 * w * h), scalar(w), scalar(h)}};
}

Work sssp_relax(bool small) {
  const int n = small ? 700 : 250'000, degree = 8;
  Random r;
  std::vector<int> edges, distance(n);
  for (int node = 0; node < n; ++node) {  // A tenth have not been reached.
    distance[node] = r.below(10) == 0 ? std::numeric_limits<int>::max() : 1000 + r.below(40);
    for (int k = 0; k < degree; ++k) {
      edges.insert(edges.end(), {node, r.below(n), 1 + r.below(100)});
    }
  }
  return {.units = {small ? 2048 : 1 << 18},
          .cube = {256},
          .arguments = {in(edges), in(distance), inout(distance), inout(std::vector{0}),
                        scalar(n * degree)}};
}

Work count_triangles(bool small) {
  const int n = small ? 1000 : 40'000;
  Random r;
  std::vector<int> starts = {0}, neighbours;
  for (int node = 0; node < n; ++node) {  // Each lists its later neighbours, in order.
    for (int left = 2 + r.below(17), other = node + 1 + r.below(6); left > 0 && other < n; --left) {
      neighbours.push_back(other);
      other += 1 + r.below(6);
    }
    starts.push_back(int(neighbours.size()));
  }
  return {.units = {n},
          .cube = {128},
          .arguments = {in(starts), in(neighbours), out<int>(n), scalar(n)}};
}

Work lattice_boltzmann(bool small) {
  const int w = small ? 50 : 1000, h = small ? 31 : 600;
  std::vector<Byte> solid;
  for (int y = 0; y < h; ++y) {  // A channel with a cylinder in it.
    for (int x = 0; x < w; ++x) {
      solid.push_back(y == 0 || y == h - 1 || std::hypot(x - w / 4.0, y - h / 2.0) < h / 6.0);
    }
  }
  return {.units = {w * h},
          .cube = {128},
          .arguments = {in(Random().values<float>(9 * w * h, 0.08, 0.14)), in(solid),
                        out<float>(9 * w * h), scalar(w), scalar(h), scalar(1.7f)},
          .tolerance = {.error = 1e-5}};
}

Work lennard_jones(bool small) {
  const int side = small ? 11 : 55, n = side * side * side;
  Random r;
  std::vector<float> atoms;
  std::vector<int> counts(n), neighbours(std::size_t{26} * n);
  for (int i = 0; i < n; ++i) {  // A shaken lattice. Each atom lists those of the cells around it.
    const int x = i % side, y = i / side % side, z = i / side / side;
    for (int cell : {x, y, z}) {
      atoms.push_back(float(1.1 * cell + 0.2 * r.unit()));
    }
    for (int k = 0; k < 27; ++k) {
      const int a = x + k % 3 - 1, b = y + k / 3 % 3 - 1, c = z + k / 9 - 1;
      if (k != 13 && a >= 0 && a < side && b >= 0 && b < side && c >= 0 && c < side) {
        neighbours[counts[i]++ * n + i] = (c * side + b) * side + a;
      }
    }
  }
  return {.units = {n},
          .cube = {128},
          .arguments = {in(atoms), in(counts), in(neighbours), out<float>(3 * n), scalar(n),
                        scalar(3.4f)},
          .tolerance = {.error = 1e-3, .outliers = 1e-4}};
}

Work game_of_life(bool small) {
  const int w = small ? 61 : 2004, h = small ? 43 : 1500;
  return {.units = {w, h},
          .cube = {8, 8},
          .arguments = {in(Random().values<Byte>(w * h, 0, 1.5)), out<Byte>(w * h), scalar(w),
                        scalar(h)}};
}

Work binomial_put(bool small) {
  const int n = small ? 6 : 600, steps = small ? 140 : 250;
  Random r;
  std::vector<float> book;
  for (int i = 0; i < n; ++i) {
    for (double value : {15 + 10 * r.unit(), 15 + 10 * r.unit(), 0.5 + 4 * r.unit()}) {
      book.push_back(float(value));
    }
  }
  return {.units = {n * 128},
          .cube = {128},
          .arguments = {in(book), out<float>(n), scalar(0.04f), scalar(0.3f), scalar(steps)},
          .tolerance = {.error = 1e-3}};
}

Work bond_yield(bool small) {
  const int n = small ? 700 : 100'000;
  Random r;
  std::vector<double> bonds;
  for (int i = 0; i < n; ++i) {
    bonds.insert(bonds.end(), {80 + 30 * r.unit(), 1 + 3 * r.unit()});
  }
  return {.units = {n},
          .cube = {256},
          .arguments = {in(bonds), in(r.values<int>(n, 2, 61)), out<double>(n), scalar(n)},
          .tolerance = {.error = 1e-9}};
}

Work sha256(bool small) {
  const int n = small ? 500 : 150'000;
  return {
      .units = {n},
      .cube = {128},
      .arguments = {in(Random().values<int>(16 * n, -0x1p31, 0x1p31)), in(roots_of_primes(8, 2)),
                    in(roots_of_primes(64, 3)), out<int>(8 * n), scalar(n)}};
}

Work hash_lookup(bool small) {
  const int capacity = small ? 2003 : 500'009, stored = capacity / 2, n = small ? 3000 : 1'000'000;
  Random r;
  const std::vector<int> known = r.values<int>(2 * stored, 1, 0x1p31);  // Half are in the table.
  std::vector<int> table(std::size_t{2} * capacity), keys(n);
  for (int i = 0; i < stored; ++i) {
    const auto key = std::uint32_t(known[i]);
    std::uint32_t hash = (key ^ (key >> 16)) * 0x85ebca6bu;
    hash = (hash ^ (hash >> 13)) * 0xc2b2ae35u;
    std::size_t at = (hash ^ (hash >> 16)) % capacity;
    while (table[2 * at] != 0) {
      at = (at + 1) % capacity;
    }
    table[2 * at] = known[i];
    table[2 * at + 1] = i;
  }
  for (int& key : keys) {
    key = known[r.below(2 * stored)];
  }
  return {.units = {n},
          .cube = {256},
          .arguments = {in(table), in(keys), out<int>(n), scalar(capacity), scalar(n)}};
}

}  // namespace

std::vector<Case> first_cases() {
  return {
      {"first", "convolve", convolve},
      {"first", "resize_bilinear", resize_bilinear},
      {"first", "nv12_to_rgb", nv12_to_rgb},
      {"first", "sssp_relax", sssp_relax},
      {"first", "count_triangles", count_triangles},
      {"first", "lattice_boltzmann", lattice_boltzmann},
      {"first", "lennard_jones", lennard_jones},
      {"first", "game_of_life", game_of_life},
      {"first", "binomial_put", binomial_put},
      {"first", "bond_yield", bond_yield},
      {"first", "sha256", sha256},
      {"first", "hash_lookup", hash_lookup},
  };
}

}  // namespace bench::untuned
