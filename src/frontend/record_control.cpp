// Records branches, loops and jumps.

#include <algorithm>

#include "core/format.hpp"
#include "frontend/recorder.hpp"

namespace kiln::detail::record {
namespace {

using ir::Inst;
using ir::Op;
using ir::Value;

Handle remember_construct(Recorder& recorder, Inst& construct) {
  return recorder.remember({.construct = &construct, .chain = recorder.entry_count()});
}

/// The construct that a chained call extends. Its chain must be the last thing in this block.
Inst& chained(Recorder& recorder, Handle branch) {
  const Recorder::Entry& entry = recorder.entry(branch);
  const Recorder::Entry& head = recorder.unchecked_entry(entry.chain);
  if (&recorder.blocks().back().region->insts.back() != head.construct) {
    recorder.fail("else_, case_ and default_ must directly follow what they extend.");
  }
  return *entry.construct;
}

/// The last region of a branch holds a lone yield until the user fills it.
ir::Region& reopen_last_region(Inst& branch) {
  branch.regions.back().insts.clear();
  return branch.regions.back();
}

Inst& add_if(ir::Builder builder, Value condition) {
  Inst& branch = builder.add_if(condition);
  builder.at_end(branch.regions[1]).finish(Op::yield);
  return branch;
}

void jump(Op op, Handle loop, Where where) {
  Recorder& recorder = Recorder::at(where);
  const Inst* target = recorder.entry(loop).construct;
  if (std::ranges::count(recorder.blocks(), target, &Recorder::Block::loop) == 0) {
    recorder.fail("break_ and continue_ must stand inside the loop that they name.");
  }
  recorder.builder().add(op, {}, {}, target->label());
}

/// A constant step comes as an Index. It is given the loop's own type, if that can hold it.
Value step_for(Recorder& recorder, Scalar type, Value step) {
  const auto known = recorder.function().integer(step);
  if (!known) {
    return step;
  }
  const bool is_signed_step = *known < 0 && !is_signed(type);
  const Wide amount = is_signed_step ? -*known : *known;
  if (amount == 0 || amount < lowest(type) || amount > highest(type)) {
    recorder.fail(format("a range of {} cannot have the step {}.", name_of(type), i64(*known)));
  }
  return is_signed_step ? step : recorder.builder().integer(type, *known);
}

Handle open_body(Recorder& recorder, Inst& loop) {
  const Handle handle = remember_construct(recorder, loop);
  recorder.open(loop.body(), &loop);
  return handle;
}

}  // namespace

Handle open_if(Handle condition, Where where) {
  KILN_TRANSCRIBE(open_if, condition, where)
  Recorder& recorder = Recorder::at(where);
  Inst& branch = add_if(recorder.builder(), recorder.value(condition));
  const Handle handle = remember_construct(recorder, branch);
  recorder.open(branch.regions[0]);
  return handle;
}

Handle open_else_if(Handle branch, Handle condition, Where where) {
  KILN_TRANSCRIBE(open_else_if, branch, condition, where)
  Recorder& recorder = Recorder::at(where);
  const Value value = recorder.value(condition);
  const Recorder::Entry& previous = recorder.entry(branch);
  const Inst* head = recorder.unchecked_entry(previous.chain).construct;
  ir::InstList& here = recorder.blocks().back().region->insts;
  const auto after_head = std::next(head->position());
  if (head->region() != recorder.blocks().back().region) {
    recorder.fail("else_if must directly follow what it extends.");
  }
  // The condition was recorded after the chain. It belongs where the earlier ones have failed.
  ir::Region& otherwise = reopen_last_region(*previous.construct);
  otherwise.insts.splice(otherwise.insts.end(), here, after_head, here.end());
  for (u32 i = branch.entry + 1; i < recorder.entry_count(); ++i) {
    Recorder::Entry& entry = recorder.unchecked_entry(i);
    entry.block = entry.is_imported ? entry.block : 0;
  }
  ir::Builder builder = recorder.builder().at_end(otherwise);
  Inst& inner = add_if(builder, value);
  builder.finish(Op::yield);
  const Handle handle = recorder.remember({.construct = &inner, .chain = previous.chain});
  recorder.open(inner.regions[0]);
  return handle;
}

void open_else(Handle branch, Where where) {
  KILN_TRANSCRIBE(open_else, branch, where)
  Recorder& recorder = Recorder::at(where);
  recorder.open(reopen_last_region(chained(recorder, branch)));
}

Handle begin_switch(Handle selector, Where where) {
  KILN_TRANSCRIBE(begin_switch, selector, where)
  Recorder& recorder = Recorder::at(where);
  Inst& branch = recorder.builder().add(Op::switch_, {recorder.value(selector)});
  recorder.builder().at_end(branch.add_region()).finish(Op::yield);
  return remember_construct(recorder, branch);
}

/// An arm of the IR's `switch` has one label. So the selector is rewritten to map each further
/// label to the first.
void open_case(Handle branch, std::span<const Handle> labels, Where where) {
  KILN_TRANSCRIBE(open_case, branch, labels, where)
  Recorder& recorder = Recorder::at(where);
  Inst& inst = chained(recorder, branch);
  if (labels.empty()) {
    recorder.fail("a case_ needs a label.");
  }
  ir::Region& here = *recorder.blocks().back().region;
  ir::Builder before = recorder.builder().before(here, std::prev(here.insts.end()));
  std::vector<Value>& taken = recorder.entry(branch).labels;
  for (const Handle& label : labels) {
    const Value value = recorder.value(label);
    if (std::ranges::count(taken, value) != 0) {
      recorder.fail(format("a switch_ has the case {} twice.",
                           format_number(recorder.function().type(value).scalar,
                                         recorder.function().bits(value).value())));
    }
    taken.push_back(value);
    const Value selector = inst.operands[0];
    if (&label == labels.data()) {
      inst.operands.push_back(value);
    } else {
      inst.operands.set(
          0, before.select(before.make(Op::eq, {selector, value}), inst.operands.back(), selector));
    }
  }
  recorder.open(*inst.regions.emplace(inst.regions.end() - 1, &inst));
}

void close_block(Where where) {
  KILN_TRANSCRIBE(close_block, where)
  Recorder::at(where).close();
}

Handle close_block_with(Handle branch, Handle value, Where where) {
  KILN_TRANSCRIBE(close_block_with, branch, value, where)
  Recorder& recorder = Recorder::at(where);
  Inst& inst = *recorder.entry(branch).construct;
  const Value result = recorder.value(value);
  const std::optional<Scalar> promoted_from = recorder.entry(value).promoted_from;
  recorder.close({result});
  if (inst.results.empty()) {
    inst.results.add(recorder.function().type(result));
  }
  Recorder::Entry chosen{inst.result()};
  chosen.promoted_from = promoted_from;
  return recorder.remember(std::move(chosen));
}

Handle open_loop(Where where) {
  KILN_TRANSCRIBE(open_loop, where)
  Recorder& recorder = Recorder::at(where);
  Inst& loop = recorder.builder().add_loop();
  recorder.builder().at_end(loop.continuing()).finish(Op::yield);
  return open_body(recorder, loop);
}

void break_unless(Handle loop, Handle condition, Where where) {
  KILN_TRANSCRIBE(break_unless, loop, condition, where)
  Recorder& recorder = Recorder::at(where);
  recorder.builder().break_unless(recorder.value(condition),
                                  recorder.entry(loop).construct->label());
}

Counting open_range(Handle start, Handle end, Handle step, Where where) {
  KILN_TRANSCRIBE(open_range, start, end, step, where)
  Recorder& recorder = Recorder::at(where);
  const Value first = recorder.value(start);
  const Value amount =
      step_for(recorder, recorder.function().type(first).scalar, recorder.value(step));
  Inst& loop = recorder.builder().add_for(first, recorder.value(end), amount);
  const Handle handle = open_body(recorder, loop);
  return {handle, recorder.remember(loop.index())};
}

void abandon_loop(Handle loop, Where where) noexcept {
  if (Recorder* recorder = Recorder::owner(loop)) {
    recorder->fail_later(
        "a native 'break' or 'return' leaves this range loop while it records. Use break_(i) or "
        "exit_unit(), or the Return of returning().",
        where);
  }
}

u64 block_number() noexcept {
  const Recorder* recorder = Recorder::active();
  return recorder != nullptr ? recorder->blocks().back().id : 0;
}

void reassign(u64 home) {
  // A body that follows a transcript has no blocks to check, so the call is only hashed.
  if (Transcriber* transcriber = Transcriber::listening()) {
    transcriber->note({.recording = 0});
  }
  Recorder* recorder = Recorder::active();
  if (recorder == nullptr || Transcriber::followed_variant() != nullptr) {
    return;
  }
  const auto& blocks = recorder->blocks();
  const auto own = std::ranges::find(blocks, home, &Recorder::Block::id);
  if (own == blocks.end() && recorder->function().is_called) {
    recorder->fail("it assigns a view from outside it.");
  }
  if (own != blocks.end() && own + 1 != blocks.end()) {
    recorder->fail(format(
        "a view, fragment or barrier is assigned or swapped inside the {} of line {}. The host "
        "does that once, whatever the device does. Choose on the device instead: take "
        "select(step % 2 == 0, a, b), or keep both halves in one array and take all.slice(step % 2 "
        "* n, n).",
        own[1].loop != nullptr ? "loop" : "branch", own[1].opened_at.line));
  }
}

void break_loop(Handle loop, Where where) {
  KILN_TRANSCRIBE(break_loop, loop, where)
  jump(Op::break_, loop, where);
}

void continue_loop(Handle loop, Where where) {
  KILN_TRANSCRIBE(continue_loop, loop, where)
  jump(Op::continue_, loop, where);
}

void exit_unit(Where where) {
  KILN_TRANSCRIBE(exit_unit, where)
  Recorder& recorder = Recorder::at(where);
  if (recorder.function().is_called) {
    recorder.fail("it ends the unit.");
  }
  recorder.builder().add(Op::exit, {});
}

}  // namespace kiln::detail::record
