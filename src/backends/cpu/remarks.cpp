#include "backends/cpu/remarks.hpp"

#include "backends/cpu/memory/access_runs.hpp"
#include "backends/cpu/memory/private_totals.hpp"
#include "core/format.hpp"
#include "ir/analyses/polynomial.hpp"
#include "ir/analyses/reference.hpp"

namespace kiln::cpu {
namespace {

using namespace ir;

std::string why_scattered(const Function& kernel, const Uniformity& lanes, const Inst& access) {
  const Value index = access.operands[1];
  if (const auto stride = lanes.of(index).stride) {
    return stride == 0 ? "all units store to one element"
                       : format("neighbouring units are {} bytes apart",
                                std::abs(*stride) * i64(access.pitch()));
  }
  if (const auto reason =
          explain_index(kernel, index, [&](Value value) { return !lanes.of(value).stride; })) {
    return "its index " + *reason;
  }
  const bool is_linear = !IndexPolynomials(kernel, false).of(index).has_atom([&](Value atom) {
    return !lanes.of(atom).stride;
  });
  return is_linear ? "the distance between neighbouring units is known only at run time"
                   : "its index does not go up in equal steps from unit to unit";
}

}  // namespace

void remark_on_schedule(const Function& kernel, const Target& target, const Schedule& schedule,
                        Remarks& remarks) {
  const char* order = schedule.in_bands ? ", and its cubes column by column"
                      : schedule.strip_cubes > schedule.granule
                          ? ", and its cubes row by row, side by side"
                          : "";
  remarks.add(kernel.location,
              format("kernel '{}' runs {} units in lockstep, where a plane has {}{}.", kernel.name,
                     std::min(schedule.width, kernel.cube_dim()), target.plane_dim, order));
  const auto totals = find_totals(kernel);
  walk(kernel.body, [&](const Inst& inst) {
    if (has_effect(inst.op, atomic) && inst.op != Op::atomic_load && is_access(inst.op) &&
        kernel.param(inst.operands[0]) != nullptr) {
      remarks.add(
          inst.location,
          format("the atomic on {} is a locked instruction{}.", describe(kernel, inst.operands[0]),
                 totals.contains(inst.operands[0])
                     ? format(", if that buffer has over {} elements", PrivateTotals::max_length)
                     : ""));
    }
    const u32 lanes = is_loop(inst.op) ? schedule.walks.from(inst.label()) : 0;
    if (lanes > 0) {
      remarks.add(inst.location,
                  format("this loop is scalar code{}, since its units make different trips and "
                         "lanes would cost more.",
                         lanes < schedule.width ? format(" for its last {} units", lanes) : ""));
    }
  });
}

void remark_on_accesses(Function& kernel, const Schedule& schedule, Remarks& remarks) {
  const Uniformity lanes(kernel, schedule.width, true);
  const AccessRuns runs(kernel, lanes);
  // One remark for a buffer and a line, though unrolling makes many accesses of it.
  std::set<std::tuple<Value, Op, u32>> explained;
  const auto is_first = [&](const Inst& access) {
    return explained.emplace(access.operands[0], access.op, access.location.line).second;
  };
  std::vector<const Inst*> single;
  const auto name_of = [&](const Inst& access) {
    const bool is_own = kernel.type(access.operands[0]).space == Space::scratch;
    return format("the {} of {}", access.op == Op::load ? "read" : "write",
                  is_own ? "a local array" : describe(kernel, access.operands[0]));
  };
  walk_usual(kernel.body, [&](const Inst& inst) {
    const Run* run = runs.of(inst);
    if (run == nullptr || layout_of(kernel, lanes, inst) != Layout::scattered) {
      return;
    }
    if (run->members.size() == 1) {
      return single.push_back(&inst);
    }
    if (!is_first(inst)) {
      return;
    }
    remarks.add(inst.location,
                format("{} moves {} elements for each unit and transposes them, since {}.",
                       name_of(inst), run->members.size(), why_scattered(kernel, lanes, inst)));
  });
  for (const Inst* access : single) {
    if (is_first(*access)) {
      remarks.add(access->location, format("{} is a {}, since {}.", name_of(*access),
                                           access->op == Op::load ? "gather" : "scatter",
                                           why_scattered(kernel, lanes, *access)));
    }
  }
}

}  // namespace kiln::cpu
