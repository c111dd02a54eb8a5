// Values, and the ops that are neither control flow nor memory accesses.

#include "backends/spirv/emitter.hpp"

#include <algorithm>

#include "backends/backend.hpp"
#include "backends/spirv/lanewise.hpp"

namespace kiln::spirv {

using ir::Inst;
using ir::Op;
using S = spv::Op;

Emitter::Emitter(const ir::Function& kernel, const Target& target, bool guards_barriers,
                 bool source_lines)
    : kernel_(kernel),
      target_(target),
      effects_(ir::effects_of(kernel)),
      parameter_words_(parameter_words(kernel)),
      uses_planes_(ir::contains(kernel.body,
                                [](const Inst& inst) {
                                  return ir::is_plane_op(inst.op) || inst.op == Op::sync_plane ||
                                         inst.op == Op::matrix;
                                })),
      guards_barriers_(guards_barriers),
      m_(source_lines) {}

Words Emitter::run(Binary& binary) {
  const u32 multiple = uses_planes_ ? target_.plane_dim : 1;
  binary.cube_dim = (kernel_.cube_dim() + multiple - 1) / multiple * multiple;
  m_.begin_block(m_.new_id());
  read_parameters();
  find_unit();
  emit_region(kernel_.body, nullptr);
  load_launch_words(binary);
  set_modes(binary.cube_dim);
  return m_.finish(binary.entry);
}

Words Emitter::lanes(ir::Value value) {
  const ir::Type type = kernel_.type(value);
  const auto bits = kernel_.bits(value);
  return bits ? Words(type.width, m_.constant(type.scalar, *bits)) : values_[value];
}

Words Emitter::all_lanes(const ir::Values& values) {
  Words all;
  for (const ir::Value value : values) {
    std::ranges::copy(lanes(value), std::back_inserter(all));
  }
  return all;
}

void Emitter::emit(const Inst& inst) {
  Words result = compute(inst);
  if (!inst.results.empty()) {
    values_[inst.result()] = std::move(result);
  }
}

Words Emitter::compute(const Inst& inst) {
  if (ir::is_access(inst.op)) {
    return access(inst);
  }
  if (ir::is_matrix_op(inst.op)) {
    // lavapipe expands a matrix product into thousands of instructions, and its compile time is
    // quadratic in the length of a basic block. An always-taken branch gives each product its own.
    if (inst.op == Op::matrix_multiply && !target_.has(Feature::skipped_code)) {
      const Id always = m_.op(spv::Op::OpIEqual, m_.type(Scalar::boolean),
                              {hidden(m_.word(0), Scalar::u32), m_.word(0)});
      return when(always, Scalar::boolean, [&] { return use_matrix(inst); });
    }
    return use_matrix(inst);
  }
  if (ir::has_effect(inst.op, ir::collective)) {
    return collective(inst);
  }
  if (inst.op == Op::report_at || inst.op == Op::fence) {
    inst.op == Op::report_at ? report(inst) : fence(inst);
    return {};
  }
  if (inst.op == Op::array) {
    return {declare_array(inst)};
  }
  if (inst.op == Op::length) {
    return {launch_word(first_word(inst.operands[0]) + 1)};
  }
  if (inst.operands.empty()) {
    return {position(inst)};
  }
  if (inst.op == Op::extract) {
    return {lanes(inst.operands[0])[inst.number()]};
  }
  if (inst.op == Op::make_line) {
    return all_lanes(inst.operands);
  }
  Words result(kernel_.type(inst.result()).width);
  for (size_t lane = 0; lane < result.size(); ++lane) {
    Words operands;
    for (const ir::Value operand : inst.operands) {
      const Words all = lanes(operand);
      const Id own = all[lane % all.size()];
      operands.push_back(must_hide(inst, operand) ? hidden(own, kernel_.type(operand).scalar)
                                                  : own);
    }
    result[lane] = inst.op == Op::splat ? operands[0] : emit_lanewise(m_, kernel_, inst, operands);
  }
  return result;
}

Words Emitter::collective(const Inst& inst) {
  if (inst.op == Op::barrier) {
    barrier();
    return {};
  }
  if (inst.op == Op::sync_plane) {
    const Id plane = scope(spv::Scope::Subgroup);
    if (target_.has(Feature::skipped_code)) {
      m_.act(S::OpControlBarrier, {plane, plane, semantics(true, true)});
    } else {
      // lavapipe's lanes run in lockstep anyway, and it would treat a control barrier as the whole
      // cube's.
      m_.act(S::OpMemoryBarrier, {plane, semantics(true, true)});
    }
    return {};
  }
  Words value = lanes(inst.operands[0]);
  if (inst.op == Op::plane_shuffle) {
    const Id source = resize_integer(m_, scalar(inst.operands[1]), Scalar::i64, Scalar::u32);
    for (Id& lane : value) {
      lane = shuffle(lane, kernel_.type(inst.result()).scalar, source);
    }
    return value;
  }
  const Id plane = scope(spv::Scope::Subgroup);
  if (inst.op == Op::plane_ballot) {
    m_.require(spv::Capability::GroupNonUniformBallot);
    const Id votes = m_.op(S::OpGroupNonUniformBallot, m_.type(Scalar::u32, 4),
                           {plane, unless_padding(value[0])});
    const Id low = m_.op(S::OpVectorShuffle, m_.type(Scalar::u32, 2), {votes, votes, 0, 1});
    return {m_.op(S::OpBitcast, m_.type(Scalar::u64), {low})};
  }
  m_.require(spv::Capability::GroupNonUniformVote);
  return {m_.op(inst.op == Op::plane_any ? S::OpGroupNonUniformAny : S::OpGroupNonUniformAll,
                m_.type(Scalar::boolean), {plane, value[0]})};
}

void Emitter::barrier() {
  const auto wait = [&] {
    const Id cube = scope(spv::Scope::Workgroup);
    m_.act(S::OpControlBarrier,
           {cube, orders_cubes() ? scope(spv::Scope::QueueFamily) : cube, semantics(true, true)});
  };
  if (!guards_barriers_) {
    wait();
    return;
  }
  // A fault tag is never 0 or 1, so the outer branch is always taken and the inner one never. The
  // inner one keeps lavapipe from flattening the outer.
  const auto tag_is = [&](S relation, u64 value) {
    return m_.op(relation, m_.type(Scalar::boolean),
                 {launch_word(word_fault_tag), m_.constant(Scalar::u64, value)});
  };
  when(tag_is(S::OpINotEqual, 0), Scalar::boolean, [&] {
    wait();
    return when(tag_is(S::OpIEqual, 1), Scalar::boolean, [&] {
      m_.act(S::OpStore, {pointer_to(launch_word(word_fault_record), 0, Scalar::u32), m_.word(0),
                          u32(spv::MemoryAccessMask::Aligned), sizeof(u32)});
      return Words();
    });
  });
}

/// Integers of other widths are shuffled as 32-bit words, which needs no further Vulkan feature.
Id Emitter::shuffle(Id value, Scalar type, Id lane) {
  m_.require(spv::Capability::GroupNonUniformShuffle);
  const auto move = [&](Id moved, Id of_type) {
    return m_.op(S::OpGroupNonUniformShuffle, of_type, {scope(spv::Scope::Subgroup), moved, lane});
  };
  if (bit_width(type) == 64) {
    const Id wide = m_.type(Scalar::u64);
    const Id bits = is_float(type) ? m_.op(S::OpBitcast, wide, {value}) : value;
    const Id plain = m_.constant(Scalar::u64, 32);
    const Id half = crashes_on_halves() ? hidden(plain, Scalar::u64) : plain;
    const auto move_low_half = [&](Id whole) {
      const Id low = resize_integer(m_, whole, Scalar::u64, Scalar::u32);
      return resize_integer(m_, move(low, m_.type(Scalar::u32)), Scalar::u32, Scalar::u64);
    };
    const Id high = move_low_half(m_.op(S::OpShiftRightLogical, wide, {bits, half}));
    const Id joined =
        m_.op(S::OpBitwiseOr, wide,
              {move_low_half(bits), m_.op(S::OpShiftLeftLogical, wide, {high, half})});
    return is_float(type) ? m_.op(S::OpBitcast, m_.type(type), {joined}) : joined;
  }
  if (!is_integer(type)) {
    return move(value, m_.type(type));
  }
  const Id moved = move(resize_integer(m_, value, type, Scalar::u32), m_.type(Scalar::u32));
  return resize_integer(m_, moved, Scalar::u32, type);
}

}  // namespace kiln::spirv
