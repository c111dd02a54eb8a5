#include "core/format.hpp"
#include "ir/analyses/reference.hpp"
#include "ir/lowering/lowering.hpp"
#include "ir/rewrite.hpp"

namespace kiln::ir {
namespace {

using ShortAtomics = NativeSupport::ShortAtomics;

/// Only `atomic_add` can be native: no target's minimum and maximum treat both NaN and signed zeros
/// as Kiln does.
bool is_native(const NativeSupport& native, Op op, Space space, Scalar type) {
  return op == Op::atomic_add && std::ranges::count(native.atomic_sums, Type(type).in(space)) != 0;
}

/// The integer that the target's atomics take, which holds the element: all of it, or a 16-bit
/// half.
class Word {
 public:
  Word(Builder& b, const Inst& access, bool is_half)
      : access_(access),
        type_(accessed_type(b.function(), access).scalar),
        bits_(integer_type(bit_width(type_), false)),
        word_(is_half ? Scalar::u32 : bits_),
        index_(access.operands[1]),
        manner_(access.as<MemoryAccess>()) {
    if (is_half) {
      const Value byte = b.make(Op::mul, {index_, b.index(manner_.pitch)});
      index_ = b.make(Op::shr, {byte, b.index(2)});
      shift_ = b.cast(b.make(Op::shl, {b.both(byte, b.index(2)), b.index(3)}), word_);
      manner_.pitch = sizeof(u32);
    }
  }

  Value load(Builder& b, Order order) const {
    MemoryAccess manner = manner_;
    manner.order = order;
    return b.add(Op::atomic_load, {access_.operands[0], index_, access_.mask()}, {word_}, manner)
        .result();
  }

  Value element_of(Builder& b, Value word) const {
    return b.bit_cast(shift_ ? b.cast(b.make(Op::shr, {word, shift_}), bits_) : word, type_);
  }

  /// Does the access as a compare-exchange loop. Gives the old element.
  Value update(Builder& b) const {
    const Order order = access_.order();
    const bool compares = access_.op == Op::atomic_compare_exchange;
    // A comparison that fails is only a load, so the first load needs that order.
    Inst& loop =
        b.add_loop({load(b, compares && acquires(order) ? Order::acquire : Order::relaxed)});
    const Value old = loop.body().args[0];
    Builder body = b.at_end(loop.body());
    const Value element = element_of(body, old);
    const auto join = combining_op(access_.op);
    const Value operand = access_.operands[compares ? 3 : 2];
    const Value next =
        with_element(body, old, join ? body.make(*join, {element, operand}) : operand);
    Value writes = access_.mask();
    if (compares) {
      const Value expected = body.bit_cast(access_.operands[2], bits_);
      writes = body.both(writes, body.make(Op::eq, {body.bit_cast(element, bits_), expected}));
    } else if (order == Order::relaxed) {
      // A write that changes nothing matters only for its order.
      writes = body.both(writes, body.make(Op::ne, {next, old}));
    }
    const Value seen = body.add(Op::atomic_compare_exchange,
                                {access_.operands[0], index_, old, next, writes}, {word_}, manner_)
                           .result();
    Inst& retry = body.add_if(body.both(writes, body.make(Op::ne, {seen, old})));
    body.at_end(retry.regions[0]).finish(Op::yield);
    body.at_end(retry.regions[1]).finish(Op::break_, {old}, loop.label());
    body.finish(Op::continue_, {seen}, loop.label());

    loop.continuing().args.add(word_);
    b.at_end(loop.continuing()).finish(Op::yield, loop.continuing().args);
    return element_of(b, loop.results.add(word_));
  }

 private:
  Value with_element(Builder& b, Value word, Value element) const {
    const Value bits = b.bit_cast(element, bits_);
    if (!shift_) {
      return bits;
    }
    const Value hole = b.negate(b.make(Op::shl, {b.integer(word_, 0xffff), shift_}));
    return b.either(b.both(word, hole), b.make(Op::shl, {b.cast(bits, word_), shift_}));
  }

  const Inst& access_;
  Scalar type_;
  Scalar bits_;
  Scalar word_;
  Value index_;
  /// For a half: the bit at which it starts.
  Value shift_;
  MemoryAccess manner_;
};

/// An atomic that only moves a float, as one on its bits.
Edit on_bits(Builder& builder, const Inst& inst, Scalar type) {
  const Scalar bits = integer_type(bit_width(type), false);
  Values operands = inst.operands;
  for (size_t i = 2; i + 1 < operands.size(); ++i) {
    operands[i] = builder.bit_cast(operands[i], bits);
  }
  if (inst.results.empty()) {
    builder.access_like(inst, inst.op, operands, {});
    return Edit::remove();
  }
  return builder.bit_cast(builder.access_like(inst, inst.op, operands, bits), type);
}

Edit on_half_of_word(Builder& builder, const Inst& inst) {
  Function& kernel = builder.function();
  const Value root = inst.operands[0];
  if (root_alignment(kernel, root) < sizeof(u32)) {
    fail_at(inst.location, format("kernel '{}' has a 16-bit atomic on {}. On {} that buffer must "
                                  "start at a multiple of 4 bytes.",
                                  kernel.name, describe(kernel, root), kernel.target));
  }
  const Word word(builder, inst, true);
  if (inst.op == Op::atomic_load) {
    return word.element_of(builder, word.load(builder, inst.order()));
  }
  // Even a store reads the other half.
  if (const auto buffer = std::ranges::find(kernel.params, root, &Param::value);
      buffer != kernel.params.end()) {
    buffer->access = Access::inout;
  }
  const Value old = word.update(builder);
  return inst.results.empty() ? Edit::remove() : old;
}

}  // namespace

void lower_atomics(Function& kernel, const NativeSupport& native) {
  rewrite(kernel, [&](Builder& builder, const Inst& inst) -> Edit {
    if (!is_access(inst.op) || !has_effect(inst.op, atomic)) {
      return {};
    }
    const Scalar type = accessed_type(kernel, inst).scalar;
    const ShortAtomics level = bit_width(type) == 16 ? native.short_atomics : ShortAtomics::all;
    if (level == ShortAtomics::none) {
      return on_half_of_word(builder, inst);
    }
    if (is_native(native, inst.op, kernel.type(inst.operands[0]).space, type)) {
      return {};
    }
    const bool lacks_update = level == ShortAtomics::without_updates && is_atomic_update(inst.op) &&
                              inst.op != Op::atomic_compare_exchange;
    if (lacks_update || (is_float(type) && combining_op(inst.op))) {
      return Word(builder, inst, false).update(builder);
    }
    return is_float(type) ? on_bits(builder, inst, type) : Edit();
  });
}

}  // namespace kiln::ir
