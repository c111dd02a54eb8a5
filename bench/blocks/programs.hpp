#pragma once

// Kernels in blocks, as a user writes them. `product`, `row_softmax` and `causal_attention` record
// just what those of docs/fast-kernels.md do.

#include <kiln/blocks.hpp>

namespace bench::blocks {

using namespace kiln;

inline void multiply(const TensorIn<Any<>>& a, const TensorIn<Any<>>& b, const TensorOut<f32>& c,
                     const BlockSizes& s) {
  auto row = cube_pos_x() * s.m, column = cube_pos_y() * s.n;
  Var<Block<f32>> sum = Block<f32>::full({s.m, s.n}, 0);
  for (auto k : range(0, a.extent(1), s.k)) {
    sum = dot(a.load({row, k}, {s.m, s.k}), b.load({k, column}, {s.k, s.n}), sum);
  }
  c.store({row, column}, sum);
}

inline void normalize(const TensorIn<f32>& x, const TensorOut<f32>& y, Index rows, Index width) {
  auto row = x.load({cube_pos() * rows, 0}, {rows, width}, -INFINITY);
  auto weights = exp(row - row.max(1));
  y.store({cube_pos() * rows, 0}, weights / weights.sum(1));
}

struct Heads {
  TensorIn<Any<>> q;
  TensorIn<Any<>> k;
  TensorIn<Any<>> v;
  TensorOut<Any<>> out;
};

/// A cube takes `s.m` queries, and `s.k` keys at a time.
inline void attend(const Heads& heads, const Val<f32>& scale, Index d, const BlockSizes& s) {
  const auto& [q, k, v, out] = heads;
  auto first = cube_pos_x() * s.m, head = cube_pos_y();
  auto queries = q.load({head, first, 0}, {s.m, d});
  auto rows = first + Block<Index>::iota({s.m, 1}, 0);
  Var<Block<f32>> most = Block<f32>::full({s.m, 1}, -INFINITY),
                  total = Block<f32>::full({s.m, 1}, 0);
  Var<Block<f32>> sum = Block<f32>::full({s.m, d}, 0);
  for (auto key : range(0, min(first + s.m, k.extent(1)), s.k)) {
    auto scores = dot<f32>(queries, k.load({head, key, 0}, {s.k, d}).transposed()) * scale;
    auto seen = select(key + Block<Index>::iota({1, s.k}, 1) <= rows, scores, -INFINITY);
    auto next = max(most, seen.max(1));
    auto weights = exp(seen - next), decay = exp(most - next);
    total = total * decay + weights.sum(1);
    sum = dot(cast<Any<>>(weights), v.load({head, key, 0}, {s.k, d}), sum * decay);
    most = next;
  }
  out.store({head, first, 0}, cast<Any<>>(sum / total));
}

/// `silu(x gate) * (x up)`.
inline void gate(const TensorIn<Any<>>& x, const TensorIn<Any<>>& gates, const TensorIn<Any<>>& ups,
                 const TensorOut<Any<>>& y, const BlockSizes& s) {
  auto row = cube_pos_x() * s.m, column = cube_pos_y() * s.n;
  Var<Block<f32>> g = Block<f32>::full({s.m, s.n}, 0), u = g;
  for (auto k : range(0, x.extent(1), s.k)) {
    auto inputs = x.load({row, k}, {s.m, s.k});
    g = dot(inputs, gates.load({k, column}, {s.k, s.n}), g);
    u = dot(inputs, ups.load({k, column}, {s.k, s.n}), u);
  }
  y.store({row, column}, cast<Any<>>(g / (1 + exp(-g)) * u));
}

inline const auto product =
    kernel("product", [](TensorIn<Any<>> a, TensorIn<Any<>> b, TensorOut<f32> c) {
      multiply(a, b, c, {128, 128, 64});
    });
inline const auto row_softmax = kernel(
    "row_softmax",
    [](TensorIn<f32> x, TensorOut<f32> y, Const<Index> width) { normalize(x, y, 1, *width); });
inline const auto attend_64 = [](TensorIn<Any<>> q, TensorIn<Any<>> k, TensorIn<Any<>> v,
                                 TensorOut<Any<>> out, Val<f32> scale, Const<Index> d) {
  attend({q, k, v, out}, scale, *d, {64, 1, 64});
};
inline const auto causal_attention = kernel("causal_attention", attend_64);
/// With an approximate `exp`, as Triton has by default.
inline const auto fast_attention = kernel("fast_attention", attend_64, {.fast_math = true});
inline const auto swiglu =
    kernel("swiglu", [](TensorIn<Any<>> x, TensorIn<Any<>> gates, TensorIn<Any<>> ups,
                        TensorOut<Any<>> y) { gate(x, gates, ups, y, {128, 64, 64}); });

// The same with their sizes left to the tuner.

inline const auto sized_product =
    kernel("sized_product", [](TensorIn<Any<>> a, TensorIn<Any<>> b, TensorOut<f32> c,
                               Const<BlockSizes> s) { multiply(a, b, c, *s); });
inline const auto sized_softmax =
    kernel("sized_softmax", [](TensorIn<f32> x, TensorOut<f32> y, Const<Index> width,
                               Const<BlockSizes> s) { normalize(x, y, s->m, *width); });
inline const auto sized_attention =
    kernel("sized_attention", [](const Heads& heads, Val<f32> scale, Const<Index> d,
                                 Const<BlockSizes> s) { attend(heads, scale, *d, *s); });
inline const auto sized_swiglu = kernel(
    "sized_swiglu", [](TensorIn<Any<>> x, TensorIn<Any<>> gates, TensorIn<Any<>> ups,
                       TensorOut<Any<>> y, Const<BlockSizes> s) { gate(x, gates, ups, y, *s); });

}  // namespace bench::blocks
