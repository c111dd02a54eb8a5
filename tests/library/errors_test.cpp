#include <cmath>
#include <set>

#include "kernels/checks.hpp"
#include "library/support.hpp"

namespace library {
namespace {

using test::says;

TEST_CASE("a wrong call names its line and both shapes, and writes nothing", "[host]") {
  const Placed x = dense(Scalar::f32, Array({3, 4}, 1));
  const Placed y = blank(Scalar::f32, {4, 3});
  const auto refused = [&](const std::string& words, const std::function<void()>& call) {
    CHECK_THROWS_WITH(call(),
                      says("errors_test.cpp:") && says(words) && says("(3, 4)") && says("(4, 3)"));
  };
  refused("sum needs an output of shape (3, 1)", [&] { kernels::sum(device(), x, 1, y); });
  refused("has an axis 2", [&] { kernels::max(device(), x, 2, y); });
  refused("each axis once", [&] { kernels::mean(device(), x, {1, -1}, y); });
  refused("an output of integers", [&] { kernels::argmax(device(), x, 0, y); });
  refused("scan needs one shape", [&] { kernels::scan(device(), x, 0, y); });
  refused("softmax needs one shape", [&] { kernels::softmax(device(), x, 0, y); });
  refused("broadcasts", [&] { kernels::copy(device(), x, y); });
  refused("a weight that broadcasts",
          [&] { kernels::rms_norm(device(), y, y, {.weight = x.tensor}); });
  refused("indices that are integers",
          [&] { kernels::gather(device(), blank(Scalar::f32, {4}), 0, x, y); });
  refused("i32 as input 1",
          [&] { kernels::map(device(), {x.tensor}, y, [](Val<i32> same) { return same; }); });
  refused("one type", [&] { kernels::transpose(device(), dense(Scalar::f16, Array({3, 4})), y); });
  refused("floats on both sides",
          [&] { kernels::sum(device(), dense(Scalar::i32, Array({3, 4})), 0, y); });
  refused("its inputs on 'cpu', not on 'check'", [&] {
    kernels::transpose(device(), Tensor(Device::open("check").empty<f32>(12), {3, 4}), y);
  });
  refused("does not overlap",
          [&] { kernels::transpose(device(), AnyTensor(y.tensor.storage(), {3, 4}), y); });
  expect_same(y.read(), Array({4, 3}, NAN));
}

TEST_CASE("other wrong calls say why", "[host]") {
  const Placed y = blank(Scalar::f32, {4, 4});
  const auto same = [](Val<u8> value) { return value; };
  CHECK_THROWS_WITH(kernels::map(device(), {1, 2}, y, same), says("lambda's 1 parameters, not 2"));
  CHECK_THROWS_WITH(kernels::map(device(), {300}, y, same), says("a number that fits u8"));
  CHECK_THROWS_WITH(kernels::copy(device(), y.tensor.permute({1, 0}), y), says("is its input, or"));
  CHECK_THROWS_WITH(kernels::random_normal(device(), {}, AnyTensor(y.buffer, {3, 4}, {1, 1})),
                    says("whose elements do not overlap"));
  CHECK_THROWS_WITH(kernels::random_bits(device(), {}, y), says("random_bits needs u32"));
  CHECK_THROWS_WITH(kernels::min(device(), blank(Scalar::f32, {4, 4, 0}), 2, y),
                    says("at least one element"));
  CHECK_THROWS_WITH(kernels::random_uniform(Device::open("check"), {}, y), says("not on 'cpu'"));
  CHECK_THROWS_WITH(kernels::scan(device(), y, 0, y, {{0.0F, same}}),
                    says("a lambda on two values"));
  CHECK_THROWS_WITH(kernels::scan(device(), y, 0, y, {{0, [](auto a, auto b) { return a + b; }}}),
                    says("an identity whose type holds"));
  expect_same(y.read(), Array({4, 4}, NAN));
}

TEST_CASE("one half of each row can be copied to the other", "[host]") {
  const Placed x = dense(Scalar::i32, Array({2, 4}, {1, 2, 3, 4, 5, 6, 7, 8}));
  kernels::copy(device(), x.tensor.slice(1, 0, 2), x.tensor.slice(1, 2, 2));
  expect_same(x.read(), Array({2, 4}, {1, 2, 1, 2, 5, 6, 5, 6}));
  const Tensor tall(device().empty<f32>(480'000), {60'000, 8});
  CHECK_FALSE(kernels::may_overlap(tall.slice(0, 0, 30'000).slice(1, 0, 4),
                                   tall.slice(0, 0, 30'000, 2).slice(1, 4, 4)));
}

TEST_CASE("overlaps of small tensors are judged exactly", "[host]") {
  const auto buffer = device().empty<u8>(2048);
  int overlaps = 0;
  for_each_seed(2000, [&](Random& random) {
    std::array<std::multiset<Index>, 2> bytes;
    const auto draw = [&](std::multiset<Index>& own) {
      const Scalar type = random.one_of({Scalar::u8, Scalar::u32});
      const auto size = Index(kiln::size_of({type}));
      const Shape shape = {1 + random.below(4), 1 + random.below(4), 1 + random.below(2)};
      const Shape strides = {random.below(31) - 15, random.below(9) - 4, random.below(40)};
      const Index offset = (400 + random.below(60)) / size;
      for_each_position(shape, [&](const Shape& at) {
        for (Index byte = 0; byte < size; ++byte) {
          own.insert((offset + at[0] * strides[0] + at[1] * strides[1] + at[2] * strides[2]) *
                         size +
                     byte);
        }
      });
      return AnyTensor(buffer.as({type}), shape, strides, offset);
    };
    const AnyTensor first = draw(bytes[0]);
    const AnyTensor second = draw(bytes[1]);
    const bool shares =
        std::ranges::any_of(bytes[0], [&](Index at) { return bytes[1].contains(at); });
    overlaps += shares ? 1 : 0;
    CHECK(kernels::may_overlap(first, second) == shares);
    CHECK(kernels::may_overlap_itself(first) ==
          (std::ranges::adjacent_find(bytes[0]) != bytes[0].end()));
  });
  CHECK(overlaps > 200);
}

TEST_CASE("the reproducible mode lasts as long as its object", "[host]") {
  CHECK_FALSE(is_reproducible());
  {
    const Reproducible on;
    CHECK(is_reproducible());
  }
  CHECK_FALSE(is_reproducible());
}

}  // namespace
}  // namespace library
