#include "backends/remarks.hpp"

#include "core/format.hpp"
#include "ir/lowering/lowering.hpp"

namespace kiln {
namespace {

using namespace ir;

constexpr std::string_view from_memory = "depends on a value that line";

/// The site of a `report`, or of a `report_at` in a walk.
const FaultSite& site_of(const Function& kernel, const Inst& report) {
  if (report.op == Op::report) {
    return kernel.fault_sites.at(report.number());
  }
  const Inst* sum = kernel.defined_by(report.operands[4], Op::add);
  const auto order = kernel.bits(sum != nullptr ? sum->operands[1] : report.operands[4]);
  return kernel.fault_sites.at(order.value_or(0) % (u64{1} << site_bits));
}

}  // namespace

std::string Remarks::text() const {
  std::string all;
  for (const auto& [file, line, text] : lines_) {
    all += message_at({file, line}, text) + "\n";
  }
  return all.empty() ? "No remarks.\n" : all;
}

void walk_usual(const Region& region, const std::function<void(const Inst&)>& visit) {
  for (const Inst& inst : region.insts) {
    visit(inst);
    for (const Region& nested :
         std::span(inst.regions)
             .first(inst.fallback() != Fallback::none ? 1 : inst.regions.size())) {
      walk_usual(nested, visit);
    }
  }
}

std::optional<std::string> explain_index(const Function& kernel, Value index,
                                         const std::function<bool(Value)>& counts) {
  constexpr size_t most_visited = 200;
  std::optional<std::string> reason;
  std::set<Value> seen;
  for (Values pending = {index}; !pending.empty() && seen.size() < most_visited;) {
    const Value value = pending.back();
    pending.pop_back();
    const Inst* inst = kernel.owner_of(value);
    if (inst == nullptr || !counts(value) || !seen.insert(value).second) {
      continue;
    }
    const u32 line = inst->location.line;
    if (is_access(inst->op) && kernel.type(inst->operands[0]).space != Space::scratch) {
      return format("{} {} reads", from_memory, line);
    }
    if (is_access(inst->op)) {
      reason = reason.value_or(
          "depends on a local array, or on a value from before a barrier or a scalar loop");
    } else if (is_float(kernel.type(value).scalar)) {
      reason = reason.value_or("is computed from a float");
    } else if (is_loop(inst->op) && !(inst->op == Op::for_ && value == inst->index())) {
      reason = reason.value_or(format(
          "is set in the loop of line {}, whose trips are not known before it starts", line));
    } else if (!inst->regions.empty() && !is_loop(inst->op)) {
      reason = reason.value_or(format("is set in the branch of line {}", line));
      const size_t position = std::ranges::find(inst->results, value) - inst->results.begin();
      for (const Region& arm : inst->regions) {
        if (arm.terminator().op == Op::yield) {
          pending.push_back(arm.terminator().operands[position]);
        }
      }
    }
    if (is_pure(inst->op) || is_loop(inst->op)) {
      pending.insert(pending.end(), inst->operands.begin(), inst->operands.end());
    }
  }
  return reason;
}

void remark_on_checks(const Function& kernel, Remarks& remarks) {
  walk_usual(kernel.body, [&](const Inst& inst) {
    if (!is_report(inst.op) || site_of(kernel, inst).kind > FaultKind::slice) {
      return;
    }
    const auto reason = explain_index(kernel, inst.operands[0], [](Value) { return true; });
    const FaultSite& site = site_of(kernel, inst);
    remarks.add(
        site.location,
        format("the check of {} stays, {}.", site.subject,
               reason ? "since the index " + *reason
                      : "since it is one comparison, and a fast version would need one too"));
  });
  walk_usual(kernel.body, [&](const Inst& inst) {
    const auto reason = inst.fallback() != Fallback::none
                            ? explain_index(kernel, inst.operands[0], [](Value) { return true; })
                            : std::nullopt;
    if (reason && reason->starts_with(from_memory)) {
      remarks.add(
          inst.location,
          format("one test stands for the checks here, and cannot come earlier, since an index {}.",
                 *reason));
    }
  });
}

}  // namespace kiln
