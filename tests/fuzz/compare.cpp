#include "fuzz/compare.hpp"

#include <set>
#include <utility>

#include "frontend/kernel_state.hpp"
#include "ir/calls/calls.hpp"
#include "ir/interpreter/interpreter.hpp"
#include "ir/passes/passes.hpp"
#include "ir/passes/pipeline.hpp"
#include "ir/rewrite.hpp"

namespace fuzz {
namespace {

using ir::Op;

struct Memory {
  bool operator==(const Memory&) const = default;

  std::vector<u64> table;
  std::vector<u64> own;
  std::vector<i32> narrow_totals;
  std::vector<u64> wide_totals;
  i64 scalar = 0;
};

/// Small numbers, ordinary floats of both sizes, and any bits.
Memory first_memory(u64 seed, Index units) {
  std::mt19937_64 dice(seed);
  const auto words = [&](Index count) {
    std::vector<u64> all(count);
    for (u64& word : all) {
      const f64 real = f64(i64(dice() % 4001) - 2000) / 64;
      const std::array<u64, 4> kinds = {dice() % 40, float_bits(Scalar::f64, real),
                                        float_bits(Scalar::f32, real) * 0x100000001, dice()};
      word = kinds.at(dice() % kinds.size());
    }
    return all;
  };
  return {words(table_words),
          words(units * own_words),
          {5, 1 << 30, -9, -1, 0, 77},
          words(total_count),
          i64(dice() % 100) - 20};
}

std::optional<std::string> interpret(ir::Function kernel, Index cubes, u32 plane_dim,
                                     Memory& memory) {
  std::vector<u8> written(std::max(memory.own.size(), memory.table.size()) * sizeof(u64), 1);
  const auto buffer = [&](auto& values) {
    return ir::Actual{0, reinterpret_cast<std::byte*>(values.data()), written.data(),
                      std::ssize(values)};
  };
  const std::array actuals = {buffer(memory.table), buffer(memory.own),
                              buffer(memory.narrow_totals), buffer(memory.wide_totals),
                              ir::Actual{u64(memory.scalar)}};
  return ir::Interpreter(std::move(kernel)).run({{cubes, 1, 1}, plane_dim, actuals});
}

void run_on(const Device& device, const ir::Function& function, Index cubes, Memory& memory) {
  const auto own = device.upload(memory.own);
  const auto narrow = device.upload(memory.narrow_totals);
  const auto wide = device.upload(memory.wide_totals);
  const auto [x, y, z] = function.cube;
  Kernel<In<u64>, InOut<u64>, InOut<i32>, InOut<u64>, Val<i64>>(
      detail::kernel_from_ir(function.clone()))
      .launch(device, Grid{cubes, {x, y, z}}, device.upload(memory.table), own, narrow, wide,
              memory.scalar);
  memory.own = own.read();
  memory.narrow_totals = narrow.read();
  memory.wide_totals = wide.read();
}

ir::Function optimized(const ir::Function& kernel, const Side& side) {
  ir::Function copy = kernel.clone();
  ir::PassLog log{.verifies_each_pass = true};
  ir::optimize(copy, side.target, true, log);
  ir::walk(copy.body, [&](ir::Inst& inst) {
    inst.op = side.has_planted_fault && inst.op == Op::add_sat ? Op::add : inst.op;
  });
  return copy;
}

/// Without its test or its step, a loop would not end.
bool keeps_a_loop_finite(const ir::Function& kernel, const ir::Inst& inst) {
  if (inst.op == Op::if_) {
    return inst.regions[1].terminator().op == Op::break_;
  }
  if (inst.op != Op::set) {
    return false;
  }
  const ir::Inst* sum = kernel.defined_by(inst.operands[1], Op::add);
  return sum != nullptr && kernel.integer(sum->operands[1]) == 1;
}

/// Removes the statement of that number, counting down. False if there are too few.
bool remove_statement(const ir::Function& kernel, ir::Region& region, size_t& number) {
  for (auto inst = region.insts.begin(); inst != region.insts.end(); ++inst) {
    if (inst->results.empty() && !ir::is_terminator(inst->op) &&
        !keeps_a_loop_finite(kernel, *inst) && number-- == 0) {
      region.insts.erase(inst);
      return true;
    }
    for (ir::Region& nested : inst->regions) {
      if (remove_statement(kernel, nested, number)) {
        return true;
      }
    }
  }
  return false;
}

/// Makes the result of that number, counting down, a constant. It spares what a loop may count
/// with, and the bools that keep a NaN's payload from showing.
bool replace_result(ir::Function& kernel, size_t number) {
  std::set<const ir::Inst*> in_loops;
  bool is_done = false;
  ir::rewrite(kernel, [&](ir::Builder& builder, const ir::Inst& inst) -> ir::Edit {
    if (ir::is_loop(inst.op)) {
      ir::walk_inst(inst, [&](const ir::Inst& nested) { in_loops.insert(&nested); });
    }
    const ir::Type type = inst.results.size() == 1 ? kernel.type(inst.result()) : ir::Type();
    if (is_done || type.is_reference() || type.scalar == Scalar::boolean ||
        (in_loops.contains(&inst) && !is_float(type.scalar) && !type.is_line()) || number-- != 0) {
      return {};
    }
    is_done = true;
    return is_float(type.scalar) ? builder.real(type, 1) : builder.integer(type, 1);
  });
  return is_done;
}

/// Removes the check of that number, counting down, among those that guard nothing.
bool remove_idle_check(ir::Function& kernel, size_t number) {
  std::set<ir::Value> used;
  ir::walk(kernel.body,
           [&](const ir::Inst& inst) { used.insert(inst.operands.begin(), inst.operands.end()); });
  bool is_done = false;
  ir::rewrite(kernel, [&](ir::Builder&, const ir::Inst& inst) -> ir::Edit {
    if (is_done || inst.op != Op::check || used.contains(inst.result()) || number-- != 0) {
      return {};
    }
    is_done = true;
    return inst.operands.back();
  });
  ir::remove_dead_code(kernel);
  return is_done;
}

/// Keeps each edit after which the kernel still fails, until none does.
void shrink_by(ir::Function& kernel, const std::function<bool(ir::Function&, size_t)>& edit,
               const std::function<bool(const ir::Function&)>& fails) {
  for (bool shrank = true; std::exchange(shrank, false);) {
    for (size_t next = 0;;) {
      ir::Function smaller = kernel.clone();
      if (!edit(smaller, next)) {
        break;
      }
      if (fails(smaller)) {
        kernel = std::move(smaller);
        shrank = true;
      } else {
        ++next;
      }
    }
  }
}

}  // namespace

Verdict compare(const ir::Function& kernel, Index cubes, u64 seed, const Side& side,
                std::string& details) {
  Memory wanted = first_memory(seed, cubes * kernel.cube_dim());
  Memory got = wanted;
  if (const auto finding = interpret(kernel.clone(), cubes, side.target.plane_dim, wanted)) {
    details = *finding;
    return Verdict::is_ill_defined;
  }
  details = "The bits are not the interpreter's.";
  try {
    if (side.device) {
      run_on(*side.device, kernel, cubes, got);
    } else if (const auto finding =
                   interpret(optimized(kernel, side), cubes, side.target.plane_dim, got)) {
      throw Error(*finding);
    }
  } catch (const Error& error) {
    details = error.what();
    return Verdict::differs;
  }
  return got == wanted ? Verdict::agrees : Verdict::differs;
}

ir::Function shrink(ir::Function kernel, const std::function<bool(const ir::Function&)>& fails) {
  const auto without_statement = [](ir::Function& smaller, size_t number) {
    return remove_statement(smaller, smaller.body, number);
  };
  shrink_by(kernel, without_statement, fails);
  // Edits reach only the kernel's own body.
  ir::Function inlined = kernel.clone();
  ir::inline_all_functions(inlined);
  if (fails(inlined)) {
    kernel = std::move(inlined);
    shrink_by(kernel, without_statement, fails);
  }
  ir::Function tidy = kernel.clone();
  ir::promote_locals(tidy);
  ir::remove_dead_code(tidy);
  if (!fails(tidy)) {
    return kernel;
  }
  const auto without_result = [](ir::Function& smaller, size_t number) {
    const bool is_done = replace_result(smaller, number);
    ir::remove_dead_code(smaller);
    return is_done;
  };
  shrink_by(tidy, without_result, fails);
  shrink_by(tidy, remove_idle_check, fails);
  return tidy;
}

}  // namespace fuzz
