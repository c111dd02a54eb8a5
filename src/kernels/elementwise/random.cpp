#include "kiln/kernels/random.hpp"

#include <cmath>
#include <numbers>

#include "kernels/checks.hpp"
#include "kernels/numbers.hpp"
#include "kernels/strided/axes.hpp"
#include "kernels/strided/strided.hpp"
#include "kiln/frontend/general_plan.hpp"

namespace kiln::kernels {
namespace {

using Words = Line<u32, 4>;

enum class Distribution : u8 { bits, uniform, normal };

int digits_of(Scalar type) {
  switch (type) {
    case Scalar::f64:
      return 53;
    case Scalar::bf16:
      return 8;
    case Scalar::f16:
    case Scalar::tf32:
      return 11;
    default:
      return 24;
  }
}

/// A uniform number in [0, 1) with `digits` random bits. Those beyond the 32 of `word` come from
/// the top of `second`.
Number fraction(const Val<u32>& word, const Val<u32>& second, int digits) {
  const Number whole = digits <= 32 ? cast<Working>(word >> (32 - digits))
                                    : cast<Working>(word) * std::ldexp(1.0, digits - 32) +
                                          cast<Working>(second >> (64 - digits));
  return whole * std::ldexp(1.0, -digits);
}

Numbers draw(Distribution distribution, const Val<Words>& words, const Val<Words>& seconds,
             Scalar type) {
  const int digits = digits_of(distribution == Distribution::normal ? widened(type) : type);
  const auto uniform = [&](int i) { return fraction(words[i], seconds[i], digits); };
  Numbers numbers;
  for (int i = 0; i < 4; ++i) {
    if (distribution == Distribution::bits) {
      numbers.push_back(cast<Working>(words[i]));
    } else if (distribution == Distribution::uniform) {
      numbers.push_back(uniform(i));
    } else if (i % 2 == 0) {
      const Number radius = sqrt(-2 * log(1 - uniform(i)));
      const Number angle = 2 * std::numbers::pi * uniform(i + 1);
      numbers.push_back(radius * cos(angle));
      numbers.push_back(radius * sin(angle));
    }
  }
  return numbers;
}

/// Each unit runs Philox on one counter, and stores those of the four results that fall inside the
/// output.
void record_random(Distribution distribution, bool in_lines, const Val<u64>& seed,
                   const Val<u64>& first, const TensorOut<Any<>>& tensor) {
  const Scalar type = element_type<Any<>>().scalar;
  const Choice<Working> working({widened(type)});
  const Strided output = tensor;
  const Val<u64> counter = first / 4 + cast<u64>(absolute_pos());
  const auto words_of = [&](u32 lane) {
    return philox(make_line(cast<u32>(counter), cast<u32>(counter >> 32), lane, 0U), seed);
  };
  const Val<Words> words = words_of(0);
  const Numbers numbers =
      draw(distribution, words, type == Scalar::f64 ? words_of(1) : words, type);
  const Val<Index> start = 4 * absolute_pos() - cast<Index>(first % 4);
  for (int i = 0; i < (in_lines ? 1 : 4); ++i) {
    if_(start + i >= 0 && start + i < output.blocks(0), [&] {
      output.store(output.start(in_lines ? 4 * absolute_pos() : start + i, 0),
                   in_lines ? numbers : Numbers{numbers[i]});
    });
  }
}

void fill(std::string_view routine, const detail::Queue& queue, RandomSequence sequence,
          const AnyTensor& output, Distribution distribution) {
  const Call call(routine, queue, output);
  if (distribution == Distribution::bits) {
    call.require(type_of(output) == Scalar::u32, "u32");
  } else {
    call.require(is_real(type_of(output)), "floats of 16 bits or more");
  }
  const auto& random = library_kernel(
      "random", [](Const<Distribution> own, Const<bool> in_lines, Val<u64> seed, Val<u64> first,
                   TensorOut<Any<>> to) { record_random(*own, *in_lines, seed, first, to); });
  if (output.size() == 0) {
    return;
  }
  detail::with_general_plan(queue, [&] {
    const AnyTensor flat =
        viewed(output, with_rank_kept(merged(axes_of({output})), output.shape().size()), 0);
    const bool in_lines = flat.shape().size() == 1 && flat.strides()[0] == 1 &&
                          flat.size() % 4 == 0 && sequence.first % 4 == 0 &&
                          !detail::plans_for_any_size();
    const Index counters = divide_up(output.size() + Index(sequence.first % 4), 4);
    random.launch(queue, TeamLayout().grid(counters, queue.device.target()), distribution, in_lines,
                  sequence.seed, sequence.first, flat);
  });
}

}  // namespace

Val<Words> philox(const Val<Words>& counter, const Val<u64>& key) {
  constexpr u32 first_factor = 0xD2511F53;
  constexpr u32 second_factor = 0xCD9E8D57;
  std::array<Var<u32>, 4> x = {counter[0], counter[1], counter[2], counter[3]};
  for (u32 round = 0; round < 10; ++round) {
    const Val<u32> first = x[0];
    const Val<u32> second = x[2];
    x[0] = mul_hi(second, second_factor) ^ x[1] ^ (cast<u32>(key) + round * 0x9E3779B9U);
    x[1] = second * second_factor;
    x[2] = mul_hi(first, first_factor) ^ x[3] ^ (cast<u32>(key >> 32) + round * 0xBB67AE85U);
    x[3] = first * first_factor;
  }
  return make_line(x[0], x[1], x[2], x[3]);
}

void random_bits(const detail::Queue& queue, RandomSequence sequence, const AnyTensor& output) {
  fill("random_bits", queue, sequence, output, Distribution::bits);
}

void random_uniform(const detail::Queue& queue, RandomSequence sequence, const AnyTensor& output) {
  fill("random_uniform", queue, sequence, output, Distribution::uniform);
}

void random_normal(const detail::Queue& queue, RandomSequence sequence, const AnyTensor& output) {
  fill("random_normal", queue, sequence, output, Distribution::normal);
}

}  // namespace kiln::kernels
