// Regions become SPIR-V's structured constructs one for one, and their results become phis.

#include "backends/spirv/emitter.hpp"

namespace kiln::spirv {

using ir::Inst;
using ir::Op;
using S = spv::Op;

void Emitter::emit_region(const ir::Region& region, Join* yield) {
  for (const Inst& inst : region.insts) {
    m_.mark_line(inst.location);
    if (inst.op == Op::exit) {
      m_.act(S::OpReturn);
    } else if (inst.op == Op::yield) {
      go_to(*yield, inst.operands);
    } else if (ir::is_jump(inst.op)) {
      go_to(inst.op == Op::break_ ? loops_.back()->after : loops_.back()->continuing,
            inst.operands);
    } else if (inst.regions.empty()) {
      emit(inst);
    } else if (!(inst.op == Op::loop ? emit_loop(inst) : emit_branch(inst))) {
      m_.act(S::OpUnreachable);
      return;
    }
  }
}

void Emitter::go_to(Join& join, const ir::Values& operands) {
  join.incoming.emplace_back(m_.current_block(), all_lanes(operands));
  m_.act(S::OpBranch, {join.label});
}

bool Emitter::enter(const Join& join, const ir::Values& receivers) {
  m_.begin_block(join.label);
  if (join.incoming.empty()) {
    return false;
  }
  size_t position = 0;
  for (const ir::Value receiver : receivers) {
    const ir::Type type = kernel_.type(receiver);
    Words made;
    for (; made.size() < type.width; ++position) {
      Words sources;
      for (const auto& [block, brought] : join.incoming) {
        sources.insert(sources.end(), {brought[position], block});
      }
      made.push_back(m_.op(S::OpPhi, m_.type(type.scalar), sources));
    }
    values_[receiver] = made;
  }
  return true;
}

bool Emitter::emit_branch(const Inst& branch) {
  Join after{m_.new_id()};
  Words arms(branch.regions.size());
  for (Id& arm : arms) {
    arm = m_.new_id();
  }
  const Id selector = scalar(branch.operands[0]);
  m_.act(S::OpSelectionMerge, {after.label, 0});
  if (branch.op == Op::if_) {
    m_.act(S::OpBranchConditional, {selector, arms[0], arms[1]});
  } else {
    Words operands = {selector, arms.back()};
    for (size_t i = 1; i < branch.operands.size(); ++i) {
      const u64 bits = *kernel_.bits(branch.operands[i]);
      operands.push_back(u32(bits));
      if (bit_width(kernel_.type(branch.operands[0]).scalar) == 64) {
        operands.push_back(u32(bits >> 32));
      }
      operands.push_back(arms[i - 1]);
    }
    m_.act(S::OpSwitch, operands);
  }
  for (size_t i = 0; i < arms.size(); ++i) {
    m_.begin_block(arms[i]);
    emit_region(branch.regions[i], &after);
  }
  return enter(after, branch.results);
}

bool Emitter::emit_loop(const Inst& loop) {
  const Words first = all_lanes(loop.operands);
  const Id before = m_.current_block();
  Join header{m_.new_id()};
  m_.act(S::OpBranch, {header.label});
  m_.begin_block(header.label);
  std::vector<size_t> back_edges;
  Words next;
  for (const ir::Value argument : loop.body().args) {
    const ir::Type type = kernel_.type(argument);
    while (values_[argument].size() < type.width) {
      const auto [phi, place] = m_.loop_phi(m_.type(type.scalar), first[next.size()], before);
      values_[argument].push_back(phi);
      next.push_back(phi);
      back_edges.push_back(place);
    }
  }

  LoopJoins joins{{m_.new_id()}, {m_.new_id()}};
  const Id body = m_.new_id();
  m_.act(S::OpLoopMerge, {joins.after.label, joins.continuing.label, 0});
  m_.act(S::OpBranch, {body});
  m_.begin_block(body);
  loops_.push_back(&joins);
  emit_region(loop.body(), nullptr);
  loops_.pop_back();

  if (enter(joins.continuing, loop.continuing().args)) {
    emit_region(loop.continuing(), &header);
    next = header.incoming.front().second;
  } else {
    m_.act(S::OpBranch, {header.label});
  }
  for (size_t i = 0; i < next.size(); ++i) {
    m_.set_back_edge(back_edges[i], next[i], m_.current_block());
  }
  return enter(joins.after, loop.results);
}

Words Emitter::when(Id condition, Scalar type, const std::function<Words()>& act) {
  if (m_.bits(condition) == 1) {
    return act();
  }
  const Id before = m_.current_block();
  const Id inside = m_.new_id();
  const Id after = m_.new_id();
  m_.act(S::OpSelectionMerge, {after, 0});
  m_.act(S::OpBranchConditional, {condition, inside, after});
  m_.begin_block(inside);
  Words result = act();
  const Id last = m_.current_block();
  m_.act(S::OpBranch, {after});
  m_.begin_block(after);
  for (Id& lane : result) {
    lane = m_.op(S::OpPhi, m_.type(type), {lane, last, m_.constant(type, 0), before});
  }
  return result;
}

}  // namespace kiln::spirv
