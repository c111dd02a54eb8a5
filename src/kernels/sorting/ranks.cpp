#include "kernels/sorting/ranks.hpp"

#include "kernels/numbers.hpp"

namespace kiln::kernels {
namespace {

u64 bits_of_infinity(Scalar type) {
  return type == Scalar::f64    ? 0x7ff0000000000000
         : type == Scalar::f16  ? 0x7c00
         : type == Scalar::bf16 ? 0x7f80
                                : 0x7f800000;
}

}  // namespace

ElementType rank_type() {
  return {bytes_of(element_type<Key>().scalar) == 8 ? Scalar::u64 : Scalar::u32};
}

ElementType signed_rank_type() {
  return {rank_type().scalar == Scalar::u64 ? Scalar::i64 : Scalar::i32};
}

Val<Rank> rank_of(const Val<Key>& key, bool descending) {
  constexpr std::array unsigned_types = {Scalar::u8, Scalar::u16, Scalar::u32, Scalar::u64};
  const Scalar type = element_type<Key>().scalar;
  const Choice<Any<2>> same_size({unsigned_types.at(std::countr_zero(u64(bytes_of(type))))});
  const Val<Rank> bits = cast<Rank>(bit_cast<Any<2>>(key));
  const u64 sign = u64{1} << (8 * bytes_of(type) - 1);
  const u64 all = sign + (sign - 1);
  if (is_whole_number(type)) {
    return bits ^ Val<Rank>((is_signed_integer(type) ? sign : 0) ^ (descending ? all : 0));
  }
  const Val<Rank> middle = sign;
  const Val<Rank> magnitude = bits & Val<Rank>(sign - 1);
  const Val<bool> is_early = descending ? bits < middle : bits >= middle;
  return select(magnitude > Val<Rank>(bits_of_infinity(type)), Val<Rank>(all),
                select(is_early, middle - magnitude, middle + magnitude));
}

Val<SignedRank> with_sign(const Val<Rank>& rank) {
  return bit_cast<SignedRank>(rank ^ Val<Rank>(u64{1} << (8 * size_of(rank_type()) - 1)));
}

Block<SignedRank> signed_ranks(const Block<Key>& keys, const Block<bool>& is_there,
                               bool descending) {
  const auto ranked = [&](const Val<Key>& key, const Val<bool>& is_key) {
    return with_sign(select(is_key, rank_of(key, descending), ~Val<Rank>(0)));
  };
  return elementwise(ranked, keys, is_there);
}

}  // namespace kiln::kernels
