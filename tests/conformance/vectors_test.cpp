#include "kiln/vectors.hpp"

#include <complex>

#include "conformance/support/harness.hpp"

namespace conformance {
namespace {

using Vector = Vec3<f32>;

struct Ray {
  friend bool operator==(const Ray&, const Ray&) = default;

  Vector from;
  Vec2<i32> pixel;
};
KILN_STRUCT(Ray, from, pixel);

TEST_CASE("vectors compute part by part, on the device and on the host") {
  const auto steps = kernel("steps", [](In<Vector> given, Val<Vector> b, Out<Vector> found) {
    const Val<Vector> a = given[0];
    found[0] = a + b;
    found[1] = -a * b - 1;
    found[2] = 12 / a + Vector{1, 0, 0};
    found[3] = a.z * cross(a, b);
    found[4] = {dot(a, b), length(given[1]), part(b, cast<i32>(a.y))};
    found[5] = normalize(given[1] * 0.5) * 16;
    found[6] = min(a, b) + 10 * max(a, b);
  });
  const Vector a{1, 2, 4};
  const Vector b{3, -1, 5};
  const auto found = sentinels<Vector>(7);
  launch(steps, Grid{1, 1}, upload(std::vector<Vector>{a, {0, 0, -8}}), b, found);
  const std::vector<Vector> wanted = {{4, 1, 9},  {-4, 1, -21}, {13, 6, 3},  {56, 28, -28},
                                      {21, 8, 5}, {0, 0, -16},  {31, 19, 54}};
  CHECK(found.read() == wanted);
  CHECK(-a * b - 1 == wanted[1]);
  CHECK(a.z * cross(a, b) == wanted[3]);
  CHECK(normalize(Vector{0, 0, -8} * 0.5) * 16 == wanted[5]);
}

TEST_CASE("a vector and its parts are assigned in variables, elements and fields") {
  const auto move = kernel("move", [](InOut<Ray> rays) {
    const auto i = unit_pos();
    Var<Vector> step = Vector{1, 2, 3};
    if_(i == 1, [&] { step.y = 7; });
    for ([[maybe_unused]] auto trip : range(i)) {
      step *= 2;
    }
    rays[i].from += step;
    rays[i].from.x -= 1;
    rays[i].pixel /= Vec2<i32>{2, 3};
  });
  const auto rays = upload(std::vector<Ray>(3, {{10, 20, 30}, {9, 9}}));
  launch(move, Grid{1, 3}, rays);
  CHECK(rays.read() ==
        std::vector<Ray>{{{10, 22, 33}, {4, 3}}, {{11, 34, 36}, {4, 3}}, {{13, 28, 42}, {4, 3}}});
}

TEST_CASE("vectors of bytes promote, as their parts do") {
  using Pixel = Vec3<u8>;
  const auto blend = kernel("blend", [](InOut<Pixel> x, Val<f32> least) {
    x[2] = cast<u8>((x[0] + x[1]) / 2);
    x[3] = cast<u8>(floor(max(cast<f32>(x[0]) * 0.75, least)) + abs(min(cast<f32>(x[1]), 0)));
    x[0] += x[1];
  });
  const auto x = upload(std::vector<Pixel>{{200, 10, 255}, {100, 20, 255}, {}, {}});
  launch(blend, Grid{1, 1}, x, 9.0f);
  CHECK(x.read() ==
        std::vector<Pixel>{{44, 30, 254}, {100, 20, 255}, {150, 15, 255}, {150, 9, 191}});
  CHECK(Pixel{200, 1, 2} * 3 / 4 == Vec3<i32>{150, 0, 1});
}

TEST_CASE("a part that a vector lacks is a fault") {
  const auto pick =
      kernel("pick", [](Val<i32> index, Out<i32> y) { y[0] = part(Vec4<i32>{5, 6, 7, 8}, index); });
  const auto y = sentinels<i32>(1);
  launch(pick, Grid{1, 1}, 3, y);
  expect(y, {8});
  launch(pick, Grid{1, 1}, 4, y);
  CHECK_THROWS_WITH(device().wait(),
                    test::says("vectors_test.cpp") && test::says("the vector has no such part"));
}

TEST_CASE("matrices multiply rows by columns") {
  using Matrix = Mat2<f32>;
  const auto multiply = kernel("multiply", [](In<Matrix> m, Out<Matrix> found) {
    found[0] = m[0] * m[1];
    found[1] = 2 * transposed(m[0]) - m[1];
    found[2] = {m[0] * Vec2<f32>{1, -1}, m[1].y};
  });
  const auto found = sentinels<Matrix>(3);
  launch(multiply, Grid{1, 1}, upload(std::vector<Matrix>{{{1, 2}, {3, 4}}, {{5, 6}, {7, 8}}}),
         found);
  CHECK(found.read() ==
        std::vector<Matrix>{{{19, 22}, {43, 50}}, {{-3, 0}, {-3, 0}}, {{-1, -1}, {7, 8}}});

  const Mat3<i32> cycle = {{0, 1, 0}, {0, 0, 1}, {1, 0, 0}};
  CHECK(cycle * cycle == transposed(cycle));
  CHECK(Mat4<i32>{{1, 0, 0, 5}, {0, 1, 0, 6}, {0, 0, 1, 7}, {0, 0, 0, 1}} * Vec4<i32>{1, 2, 3, 1} ==
        Vec4<i32>{6, 8, 10, 1});
}

TEST_CASE("complex numbers compute as std::complex does") {
  using Z = Complex<f32>;
  const auto compute = kernel("compute", [](In<Z> given, Out<Z> found) {
    const Val<Z> a = given[0];
    Var<Z> b = given[1];
    found[0] = 1 - a * conj(b) + 2.5;
    found[1] = a / b;
    found[2] = (a * 1e30) / (b * 1e30);
    found[3] = 3 / b - 1;
    found[4] = polar(abs(a), arg(a));
    b *= b;
    found[5] = b / norm(a) - a;
  });
  const std::complex<f64> a(3, -4);
  const std::complex<f64> b(-1, 2);
  const auto found = sentinels<Z>(6);
  launch(compute, Grid{1, 1}, upload(std::vector<Z>{{3, -4}, {-1, 2}}), found);
  const std::array wanted = {1.0 - a * std::conj(b) + 2.5, a / b, a / b, 3.0 / b - 1.0, a,
                             b * b / std::norm(a) - a};
  const std::vector<Z> results = found.read();
  for (size_t i = 0; i < wanted.size(); ++i) {
    CAPTURE(i, results[i].re, results[i].im);
    CHECK(std::abs(std::complex<f64>(results[i].re, results[i].im) - wanted[i]) <
          2e-6 * std::abs(wanted[i]));
  }
  CHECK(Z{3, -4} * Z{-1, 2} + 1 == Z{6, 10});
}

}  // namespace
}  // namespace conformance
