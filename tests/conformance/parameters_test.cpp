#include <cmath>

#include "conformance/support/harness.hpp"

namespace conformance {
namespace {

struct Stencil {
  bool operator==(const Stencil&) const = default;

  std::vector<i32> weights;
};

}  // namespace
}  // namespace conformance

template <>
struct std::hash<conformance::Stencil> {
  size_t operator()(const conformance::Stencil& stencil) const { return stencil.weights.size(); }
};

namespace conformance {
namespace {

TEST_CASE("launch scalars of every type arrive whole, among buffers and constants") {
  const auto echo =
      kernel("echo", [](Val<bool> b, Val<i8> s8, Val<f64> r64, Val<u8> n8, Const<i32> first,
                        Val<i16> s16, Out<u64> out, Val<u16> n16, Val<f32> r32, Val<i32> s32,
                        Val<i64> s64, Val<u32> n32, Val<u64> n64) {
        Index i = *first;
        for (const auto& value : {cast<u64>(b), cast<u64>(s8), cast<u64>(s16), cast<u64>(s32),
                                  cast<u64>(s64), cast<u64>(n8), cast<u64>(n16), cast<u64>(n32),
                                  n64, cast<u64>(bit_cast<u32>(r32)), bit_cast<u64>(r64)}) {
          out[i++] = value;
        }
      });
  for (size_t edge = 0; edge < 22; ++edge) {
    const auto pick = [&]<class T>(T) {
      const Numbers edges = edge_values(detail::scalar_of<T>());
      return from_bits<T>(edges.bits[edge % edges.bits.size()]);
    };
    const auto out = sentinels<u64>(12);
    launch(echo, Grid{1, 1}, pick(bool{}), pick(i8{}), pick(f64{}), pick(u8{}), 1, pick(i16{}), out,
           pick(u16{}), pick(f32{}), pick(i32{}), pick(i64{}), pick(u32{}), pick(u64{}));
    expect(out, {untouched<u64>, u64(pick(bool{})), u64(pick(i8{})), u64(pick(i16{})),
                 u64(pick(i32{})), u64(pick(i64{})), pick(u8{}), pick(u16{}), pick(u32{}),
                 pick(u64{}), to_bits(pick(f32{})), to_bits(pick(f64{}))});
  }
}

TEST_CASE("each value of a Const gives its own result") {
  enum class Sign { plus, minus };
  const auto smooth =
      kernel("smooth", [](In<i32> x, Const<Stencil> stencil, Const<Sign> sign, Out<i32> out) {
        Var<i32> sum = 0;
        Index offset = 0;
        for (const i32 weight : stencil->weights) {
          sum += weight * x[unit_pos() + offset++];
        }
        out[unit_pos()] = *sign == Sign::plus ? +sum : -sum;
      });
  const auto run = [&](const Stencil& stencil, Sign sign, const std::vector<i32>& wanted) {
    const auto out = sentinels<i32>(2);
    launch(smooth, Grid{1, 2}, upload<i32>({1, 10, 100}), stencil, sign, out);
    expect(out, wanted);
  };
  run({{1, 2}}, Sign::plus, {21, 210});
  run({{2, 1}}, Sign::plus, {12, 120});
  run({{1, 2}}, Sign::minus, {-21, -210});
  run({{1, 2}}, Sign::plus, {21, 210});
}

TEST_CASE("a Const of 0.0 is not one of -0.0") {
  const auto invert =
      kernel("invert", [](Val<f32> one, Const<f32> zero, Out<f32> out) { out[0] = one / *zero; });
  for (const f32 zero : {0.0F, -0.0F, 0.0F}) {
    const auto out = sentinels<f32>(1);
    launch(invert, Grid{1, 1}, 1, zero, out);
    expect(out, {std::copysign(std::numeric_limits<f32>::infinity(), zero)});
  }
}

TEST_CASE("markers with different numbers choose their types and widths apart") {
  using From = Lines<Any<0>, 0>;
  using To = Lines<Any<1>, 1>;
  const auto spread = kernel("spread", [](In<From> x, Val<Any<1>> scale, Out<To> out) {
    const auto line = x[unit_pos()];
    Var<Any<1>> sum = 0;
    for (int lane = 0; lane < line_width<From>(); ++lane) {
      sum += cast<Any<1>>(line[lane]);
    }
    out[unit_pos()] = sum * scale;
  });
  const std::vector<std::pair<ElementType, ElementType>> pairs = {
      {{Scalar::u8, 16}, {Scalar::f32, 2}}, {{Scalar::f64, 1}, {Scalar::i8, 8}}};
  for (const auto& [from, to] : pairs) {
    const AnyBuffer out = sentinels(to, 5);
    launch(spread, Grid{1, 5}, counting(from.scalar, Index{5} * from.width, 0).lines(from.width),
           -50, out);
    std::vector<u64> wanted;
    for (Index i = 0; i < 5; ++i) {
      const Index sum = (2 * i * from.width + from.width - 1) * from.width / 2;
      wanted.insert(wanted.end(), to.width, from_integer(to.scalar, sum * -50));
    }
    expect_bits(out, wanted);
  }
}

TEST_CASE("a kernel may ignore its parameters, or have none") {
  const auto idle = kernel("idle", [](Val<f64>, In<u8>, InOut<i32>, Out<i32> out) { out[1] = 5; });
  const auto kept = counting<i32>(2, 8);
  const auto out = sentinels<i32>(2);
  launch(kernel("nothing", [] {}), Grid{2, 3});
  launch(idle, Grid{1, 1}, 0.5, sentinels<u8>(0), kept, out);
  expect(kept, {8, 9});
  expect(out, {untouched<i32>, 5});
}

TEST_CASE("a kernel's name may be any text") {
  for (const char* name : {"", "2 words, \"quoted\"", "größe.%$", "memcpy", "exp"}) {
    const auto out = sentinels<i32>(1);
    launch(kernel(name, [](Out<i32> cell) { cell[0] = 3; }), Grid{1, 1}, out);
    expect(out, {3});
  }
}

TEST_CASE("each launch sees what the one before it wrote") {
  const auto mirror = kernel("mirror", [](In<i32> from, Out<i32> to) {
    to[absolute_pos()] = from[from.size() - 1 - absolute_pos()] * 2;
  });
  const auto a = counting<i32>(60, 0);
  const auto b = sentinels<i32>(60);
  launch(mirror, Grid{20, 3}, a, b);
  launch(mirror, Grid{20, 3}, b, a);
  launch(mirror, Grid{20, 3}, a, b);
  expect_each(b, [](Index i) { return (59 - i) * 8; });
}

}  // namespace
}  // namespace conformance
