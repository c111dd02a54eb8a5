// Bank conflicts, by the emulator's model of NVIDIA's shared memory. No GPU has confirmed it.

#include "emulator/bank_report.hpp"
#include "products/support.hpp"

namespace products {
namespace {

/// The report has two launches, of which the second took more steps. So their difference is the
/// main loop's, and must have no conflicts.
void check_further_steps(const test::BankReport& report) {
  device().wait();
  std::vector<u64> ideal;
  std::vector<u64> excess;
  for (const test::BankLaunch& launch : report.launches()) {
    if (launch.rows.empty()) {
      continue;
    }
    ideal.push_back(0);
    excess.push_back(0);
    for (const test::BankRow& row : launch.rows) {
      ideal.back() += row.ideal;
      excess.back() += row.excess;
    }
  }
  REQUIRE(ideal.size() == 2);
  CHECK(ideal[1] > ideal[0]);
  CHECK(excess[1] == excess[0]);
}

TEST_CASE("the main loop of attention has no bank conflicts", "[banks]") {
  for (const auto& [type, size] :
       {std::pair<Scalar, Index>{Scalar::f16, 64}, {Scalar::bf16, 128}, {Scalar::f32, 64}}) {
    const Placed all = dense(type, Random(1).array(type, {128, size}));
    const Placed output = blank(type, {64, size});
    const test::BankReport report;
    for (const Index count : {64, 128}) {
      const AnyTensor keys = all.tensor.slice(0, 0, count);
      kernels::attention(device(), all.tensor.slice(0, 0, 64), keys, keys, output);
    }
    CAPTURE(size, to_string(ElementType{type}));
    check_further_steps(report);
  }
}

TEST_CASE("the main loop of matmul has no bank conflicts", "[banks]") {
  const Scalar type = GENERATE(Scalar::f16, Scalar::bf16, Scalar::f32);
  const bool left_is_transposed = GENERATE(false, true);
  const bool right_is_transposed = GENERATE(false, true);
  const auto operand = [&](const Shape& shape, bool is_transposed) {
    const Array array = Random(1).array(type, shape);
    return is_transposed ? column_major(type, array) : dense(type, array);
  };
  const Placed left = operand({128, 256}, left_is_transposed);
  const Placed right = operand({256, 128}, right_is_transposed);
  const Placed output = blank(Scalar::f32, {128, 128});
  const test::BankReport report;
  for (const Index depth : {192, 256}) {
    kernels::matmul(device(), left.tensor.slice(1, 0, depth), right.tensor.slice(0, 0, depth),
                    output.tensor);
  }
  CAPTURE(to_string(ElementType{type}), left_is_transposed, right_is_transposed);
  check_further_steps(report);
}

TEST_CASE("a transposing copy goes through shared memory, with no bank conflicts", "[banks]") {
  const Placed x = dense(Scalar::f32, Random(1).array(Scalar::f32, {64, 64}));
  const test::BankReport report;
  for (const Index rows : {32, 64}) {
    kernels::transpose(device(), x.tensor.slice(0, 0, rows), blank(Scalar::f32, {64, rows}));
  }
  check_further_steps(report);
}

}  // namespace
}  // namespace products
