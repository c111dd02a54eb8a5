// The sizes, cubes, inputs and tolerances of the given batch.

#include "untuned/inputs.hpp"

namespace bench::untuned {
namespace {

/// Compressed rows, each with from `least` to `most` columns within `reach` of the diagonal.
struct Graph {
  Graph(Random& random, int rows, int least, int most, int reach) {
    for (int row = 0; row < rows; ++row) {
      const int count = least + random.below(most - least + 1), gap = 2 * reach / count;
      for (int k = 0; k < count; ++k) {
        columns.push_back((row + rows - reach + k * gap + random.below(gap)) % rows);
      }
      starts.push_back(int(columns.size()));
    }
  }

  std::vector<int> starts = {0}, columns;
};

Work gemm(bool small) {
  const int n = small ? 60 : 400;
  Random r;
  return {.units = {n, n},
          .cube = {32, 8},
          .arguments = {in(r.values<float>(n * n, 0, 1)), in(r.values<float>(n * n, 0, 1)),
                        inout(r.values<float>(n * n, 0, 1)), scalar(1.5f), scalar(0.5f), scalar(n)},
          .tolerance = {.error = 1e-4}};
}

Work atax_rows(bool small) {
  const int n = small ? 400 : 4000;
  Random r;
  return {.units = {n},
          .cube = {256},
          .arguments = {in(r.values<float>(n * n, 0, 1)), in(r.values<float>(n, 0, 1)),
                        out<float>(n), scalar(n)},
          .tolerance = {.error = 1e-4}};
}

Work spmv_csr(bool small) {
  const int n = small ? 5000 : 400'000;
  Random r;
  const Graph graph(r, n, 4, 28, 2000);
  return {
      .units = {n},
      .cube = {128},
      .arguments = {in(graph.starts), in(graph.columns), in(r.values<float>(graph.starts[n], 0, 1)),
                    in(r.values<float>(n, 0, 1)), out<float>(n), scalar(n)},
      .tolerance = {.error = 1e-5}};
}

Work hotspot(bool small) {
  const int n = small ? 128 : 2400;  // A multiple of 16.
  Random r;
  return {.units = {n, n},
          .cube = {16, 16},
          .arguments = {in(r.values<float>(n * n, 320, 340)), in(r.values<float>(n * n, 0, 1)),
                        out<float>(n * n), scalar(n)},
          .tolerance = {.error = 1e-5}};
}

Work bitonic_step(bool small) {
  const int n = small ? 1 << 14 : 1 << 23;
  return {.units = {n},
          .cube = {256},
          .arguments = {inout(Random().values<int>(n, 0, 1e9)), scalar(64), scalar(1024)}};
}

Work kmeans_assign(bool small) {
  const int n = small ? 5000 : 2'000'000, k = 32;
  Random r;
  return {.units = {n},
          .cube = {256},
          .arguments = {in(r.values<float>(3 * n, 0, 1)), in(r.values<float>(3 * k, 0, 1)),
                        out<int>(n), scalar(n), scalar(k)},
          .tolerance = {.outliers = 1e-5}};
}

Work rgb_to_grey(bool small) {
  const int w = small ? 160 : 3840, h = small ? 100 : 2160;
  return {.units = {w, h},
          .cube = {32, 8},
          .arguments = {in(Random().values<Byte>(3 * w * h, 0, 256)), out<Byte>(w * h), scalar(w),
                        scalar(h)}};
}

Work stencil3d(bool small) {
  const int n = small ? 24 : 192;
  return {.units = {n, n, n},
          .cube = {32, 4, 2},
          .arguments = {in(Random().values<double>(n * n * n, 0, 1)), out<double>(n * n * n),
                        scalar(n)},
          .tolerance = {.error = 1e-14}};
}

Work monte_carlo(bool small) {
  const int n = small ? 500 : 100'000;
  return {.units = {n},
          .cube = {256},
          .arguments = {out<int>(n), scalar(n), scalar(256)},
          .tolerance = {.outliers = 1e-4}};
}

Work ray_spheres(bool small) {
  const int side = small ? 64 : 1024, count = 48;
  Random r;
  std::vector<float> spheres;
  for (int s = 0; s < count; ++s) {
    for (double value :
         {8 * r.unit() - 4, 8 * r.unit() - 4, 7 + 5 * r.unit(), 0.3 + 0.6 * r.unit()}) {
      spheres.push_back(float(value));
    }
  }
  return {.units = {side, side},
          .cube = {16, 16},
          .arguments = {in(spheres), out<float>(side * side), scalar(count), scalar(side)},
          .tolerance = {.error = 2e-3, .outliers = 1e-3}};
}

Work bfs_step(bool small) {
  const int n = small ? 16'000 : 500'000;
  Random r;
  const Graph graph(r, n, 2, 10, n / 2);
  std::vector<Byte> visited(n), frontier(n);
  std::vector<int> cost(n);
  for (int i = 0; i < n; ++i) {  // A quarter are on the frontier, and a quarter behind it.
    const int draw = r.below(4);
    frontier[i] = draw == 0, visited[i] = draw < 2, cost[i] = draw < 2 ? 7 - draw : -1;
  }
  return {.units = {n},
          .cube = {256},
          .arguments = {in(graph.starts), in(graph.columns), in(visited), inout(frontier),
                        out<Byte>(n), inout(cost), scalar(n)}};
}

Work blelloch_scan(bool small) {
  const int n = small ? 1 << 14 : 1 << 22;
  return {.units = {n / 2},
          .cube = {256},
          .arguments = {in(Random().values<int>(n, 0, 100)), out<int>(n)}};
}

}  // namespace

std::vector<Case> given_cases() {
  return {
      {"given", "gemm", gemm},
      {"given", "atax_rows", atax_rows},
      {"given", "spmv_csr", spmv_csr},
      {"given", "hotspot", hotspot},
      {"given", "bitonic_step", bitonic_step},
      {"given", "kmeans_assign", kmeans_assign},
      {"given", "rgb_to_grey", rgb_to_grey},
      {"given", "stencil3d", stencil3d},
      {"given", "monte_carlo", monte_carlo},
      {"given", "ray_spheres", ray_spheres},
      {"given", "bfs_step", bfs_step},
      {"given", "blelloch_scan", blelloch_scan},
  };
}

}  // namespace bench::untuned
