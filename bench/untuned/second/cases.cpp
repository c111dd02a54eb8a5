// The sizes, cubes, inputs and tolerances of the second batch.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "untuned/inputs.hpp"

namespace bench::untuned {
namespace {

/// The starts of compressed rows, each with from `least` to `most` entries, and more short than
/// long.
std::vector<int> row_starts(Random& random, int rows, int least, int most) {
  std::vector<int> starts = {0};
  for (int row = 0; row < rows; ++row) {
    const double draw = random.unit();
    starts.push_back(starts.back() + least + int(draw * draw * (most - least + 1)));
  }
  return starts;
}

/// Words whose 32 bits are all random.
std::vector<int> random_words(Random& random, int count) {
  return random.values<int>(count, -0x1p31, 0x1p31);
}

Work bayer_demosaic(bool small) {
  const int w = small ? 70 : 2028, h = small ? 42 : 1520;
  return {.units = {w, h},
          .cube = {16, 16},
          .arguments = {in(Random().values<Byte>(w * h, 0, 256)), out<Byte>(3 * w * h), scalar(w),
                        scalar(h)}};
}

Work hough_lines(bool small) {
  const int w = small ? 75 : 1000, h = small ? 50 : 750, angles = 180;
  const int radii = int(std::hypot(w, h)) + 5;
  Random r;
  std::vector<Byte> edges(std::size_t(w) * h);
  for (int segment = 0; segment < (small ? 4 : 50); ++segment) {
    const double x = r.below(w), y = r.below(h), turn = 2 * std::numbers::pi * r.unit();
    for (int k = 0; k < w / 5; ++k) {
      const int px = int(x + k * std::cos(turn)), py = int(y + k * std::sin(turn));
      if (px >= 0 && px < w && py >= 0 && py < h) {
        edges[py * w + px] = 255;
      }
    }
  }
  for (int speck = 0; speck < w * h / 500; ++speck) {
    edges[r.below(w * h)] = 255;
  }
  std::vector<float> cosines, sines;
  for (int a = 0; a < angles; ++a) {
    cosines.push_back(float(std::cos(a * std::numbers::pi / angles)));
    sines.push_back(float(std::sin(a * std::numbers::pi / angles)));
  }
  return {.units = {w, h},
          .cube = {32, 4},
          .arguments = {in(edges), in(cosines), in(sines),
                        inout(std::vector<int>(std::size_t{angles} * radii)), scalar(w), scalar(h),
                        scalar(angles), scalar(radii)}};
}

Work stereo_match(bool small) {
  const int w = small ? 70 : 620, h = small ? 19 : 375;
  Random r;
  const auto right = r.values<Byte>(w * h, 0, 240);
  std::vector<Byte> left(std::size_t(w) * h);
  for (int y = 0; y < h; ++y) {
    for (int x = 0; x < w; ++x) {  // Patches at different depths, with noise.
      const int shift = (x / 50 * 7 + y / 40 * 5 + 3) % 24;
      left[y * w + x] = Byte(right[y * w + std::max(x - shift, 0)] + r.below(16));
    }
  }
  return {.units = {w, h},
          .cube = {32, 8},
          .arguments = {in(left), in(right), out<Byte>(w * h), scalar(w), scalar(h)}};
}

Work colouring_round(bool small) {
  const int n = small ? 3001 : 500'000;
  Random r;
  const auto starts = row_starts(r, n, 3, 24);
  std::vector<int> neighbours, colours(n);
  for (int node = 0; node < n; ++node) {
    for (int e = starts[node]; e < starts[node + 1]; ++e) {
      neighbours.push_back((node + n - 1000 + r.below(2000)) % n);
    }
    colours[node] = r.below(10) < 6 ? r.below(8) : -1;
  }
  return {.units = {n},
          .cube = {256},
          .arguments = {in(starts), in(neighbours), in(r.values<int>(n, 0, 1e9)), in(colours),
                        out<int>(n), inout(std::vector<int>(1)), scalar(n)}};
}

Work sddmm_residual(bool small) {
  const int users = small ? 150 : 20'000, items = small ? 90 : 8000, rank = 40;
  Random r;
  const auto starts = row_starts(r, users, 5, 80);
  const int count = starts.back();
  std::vector<int> rows;
  for (int user = 0; user < users; ++user) {
    rows.resize(starts[user + 1], user);
  }
  return {.units = {(small ? 6 : 320) * 256},
          .cube = {256},
          .arguments = {in(rows), in(r.values<int>(count, 0, items)),
                        in(r.values<float>(count, 1, 5)), in(r.values<float>(users * rank, 0, 0.5)),
                        in(r.values<float>(items * rank, 0, 0.5)), out<float>(count), scalar(count),
                        scalar(rank)},
          .tolerance = {.error = 1e-5}};
}

Work random_walks(bool small) {
  const int n = small ? 800 : 30'000, walkers = small ? 1500 : 25'000, hops = 20;
  Random r;
  std::vector<int> starts = {0};
  std::vector<float> cumulative;
  for (int node = 0; node < n; ++node) {  // One in fifty is a dead end.
    const int degree = r.below(50) == 0 ? 0 : 1 + int(60 * std::pow(r.unit(), 3));
    float total = 0;
    for (int k = 0; k < degree; ++k) {
      cumulative.push_back(total += float(0.1 + r.unit()));
    }
    starts.push_back(int(cumulative.size()));
  }
  return {.units = {walkers},
          .cube = {128},
          .arguments = {in(starts), in(r.values<int>(starts[n], 0, n)), in(cumulative),
                        in(r.values<int>(walkers, 0, n)), out<int>(walkers * hops), scalar(walkers),
                        scalar(hops)}};
}

Work boris_push(bool small) {
  const int n = small ? 3000 : 1'000'000, nx = small ? 20 : 200, ny = small ? 12 : 120;
  Random r;
  std::vector<float> ions;
  for (int i = 0; i < n; ++i) {
    for (double value : {nx * r.unit(), ny * r.unit(), 2 * r.unit() - 1, 2 * r.unit() - 1,
                         2 * r.unit() - 1, i % 2 ? -1.0 : 0.25}) {
      ions.push_back(float(value));
    }
  }
  return {.units = {n},
          .cube = {256},
          .arguments = {inout(ions), in(r.values<float>(3 * nx * ny, -1, 1)), scalar(n), scalar(nx),
                        scalar(ny), scalar(0.4f)},
          .tolerance = {.error = 1e-5, .outliers = 1e-6}};
}

Work euler_hll(bool small) {
  const int n = small ? 3000 : 1'000'000;
  Random r;
  std::vector<double> cells;
  for (int i = 0; i < n; ++i) {  // The flow is supersonic in places, each way.
    const double mass = 1 + 0.2 * r.unit(), speed = 1.6 * std::sin(i * 0.003) + 0.1 * r.unit();
    const double pressure = 1 + 0.2 * r.unit();
    cells.insert(cells.end(), {mass, mass * speed, pressure / 0.4 + 0.5 * mass * speed * speed});
  }
  return {.units = {n},
          .cube = {128},
          .arguments = {in(cells), out<double>(3 * n), scalar(n), scalar(0.2)},
          .tolerance = {.error = 1e-12}};
}

Work mortgage_value(bool small) {
  const int n = small ? 200 : 6000;
  Random r;
  std::vector<double> loans, market = {0.045};
  for (int i = 0; i < n; ++i) {
    loans.insert(loans.end(), {5e4 + 5e5 * r.unit(), 0.025 + 0.05 * r.unit(), double(r.below(120)),
                               r.below(4) == 0 ? 180.0 : 360.0});
  }
  while (market.size() < 360) {
    market.push_back(market.back() * (0.98 + 0.04 * r.unit()));
  }
  return {.units = {n},
          .cube = {64},
          .arguments = {in(loans), in(market), out<double>(n), out<double>(n), scalar(n)},
          .tolerance = {.error = 1e-9}};
}

Work crossover_backtest(bool small) {
  const int days = small ? 120 : 2520, fasts = small ? 19 : 30, slows = small ? 10 : 45;
  const int assets = small ? 3 : 10;
  Random r;
  std::vector<int> prices;
  for (int asset = 0; asset < assets; ++asset) {
    double price = 2000 + 8000 * r.unit();
    for (int day = 0; day < days; ++day) {
      prices.push_back(int(price *= 0.98 + 0.04 * r.unit()));
    }
  }
  return {.units = {fasts, slows, assets},
          .cube = {16, 8, 1},
          .arguments = {in(prices), out<int>(3 * fasts * slows * assets), scalar(days),
                        scalar(fasts), scalar(slows), scalar(5)}};
}

Work minhash(bool small) {
  const int documents = small ? 12 : 1000, hashes = 120;
  Random r;
  const auto starts = row_starts(r, documents, 20, 400);
  return {.units = {documents * 128},
          .cube = {128},
          .arguments = {in(starts), in(random_words(r, starts.back())), in(random_words(r, hashes)),
                        in(random_words(r, hashes)), out<int>(documents * hashes), scalar(hashes)}};
}

Work blake2s_parents(bool small) {
  const int n = small ? 1000 : 250'000;
  const std::vector<Byte> sigma = {
      0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 14, 10, 4,  8,  9,  15, 13,
      6,  1,  12, 0,  2,  11, 7,  5,  3,  11, 8,  12, 0,  5,  2,  15, 13, 10, 14, 3,  6,  7,  1,
      9,  4,  7,  9,  3,  1,  13, 12, 11, 14, 2,  6,  5,  10, 4,  0,  15, 8,  9,  0,  5,  7,  2,
      4,  10, 15, 14, 1,  11, 12, 6,  8,  3,  13, 2,  12, 6,  10, 0,  11, 8,  3,  4,  13, 7,  5,
      15, 14, 1,  9,  12, 5,  1,  15, 14, 13, 4,  10, 0,  7,  6,  3,  9,  2,  8,  11, 13, 11, 7,
      14, 12, 1,  3,  9,  5,  0,  15, 4,  8,  6,  2,  10, 6,  15, 14, 9,  11, 3,  0,  8,  12, 2,
      13, 7,  1,  4,  10, 5,  10, 2,  8,  4,  7,  6,  1,  5,  15, 11, 9,  14, 3,  12, 13, 0};
  Random r;
  return {.units = {n},
          .cube = {128},
          .arguments = {in(random_words(r, 16 * n)), in(sigma), out<int>(8 * n), scalar(n),
                        scalar(10)}};
}

}  // namespace

std::vector<Case> second_cases() {
  return {
      {"second", "bayer_demosaic", bayer_demosaic},
      {"second", "hough_lines", hough_lines},
      {"second", "stereo_match", stereo_match},
      {"second", "colouring_round", colouring_round},
      {"second", "sddmm_residual", sddmm_residual},
      {"second", "random_walks", random_walks},
      {"second", "boris_push", boris_push},
      {"second", "euler_hll", euler_hll},
      {"second", "mortgage_value", mortgage_value},
      {"second", "crossover_backtest", crossover_backtest},
      {"second", "minhash", minhash},
      {"second", "blake2s_parents", blake2s_parents},
  };
}

}  // namespace bench::untuned
