// Checks an instruction against its row of the op table.

#include <bit>

#include "core/format.hpp"
#include "ir/analyses/reference.hpp"
#include "ir/checks/verifier.hpp"

namespace kiln::ir {
namespace {

using Problem = std::optional<std::string>;

Problem unless(bool fine, std::string_view problem) {
  return fine ? Problem() : std::string(problem);
}

bool in_domain(Scalar scalar, Domain domain) {
  const Domain kind = is_only_stored(scalar) ? stored_floats
                      : is_float(scalar)     ? floats
                      : is_integer(scalar)   ? integers
                                             : booleans;
  return (domain & kind) != 0;
}

/// What `letter` of a signature asks for, if `type` is not that. `subject` is T.
Problem mismatch(char letter, Type type, Type subject, const Function& function, const Inst& inst) {
  const auto exactly = [&](Type wanted) { return type == wanted ? Problem() : to_string(wanted); };
  const bool refers = type.is_reference() && std::ranges::none_of(inst.operands, [&](Value value) {
                        return function.defined_by(value, Op::local) != nullptr;
                      });
  const bool same_element = type.held() == subject;
  switch (letter) {
    case 'T':
      return exactly(subject);
    case 'S':
      return exactly(subject.scalar);
    case 'B':
      return exactly(subject.with(Scalar::boolean));
    case 'C':
      return type == Scalar::boolean ? Problem() : exactly(subject.with(Scalar::boolean));
    case 'U':
      return exactly(subject.with(type.scalar));
    case 'b':
      return exactly(Scalar::boolean);
    case 'x':
      return exactly(Scalar::i64);
    case 'u':
      return exactly(Scalar::u64);
    case 'R':
      return unless(refers && type.shape.rank() == 0, "a reference");
    case 'v':
      return unless(function.defined_by(inst.operands[0], Op::local) != nullptr && same_element,
                    "a local of " + to_string(subject));
    default:
      return unless(refers && (same_element || (letter == 'm' && inst.pitch() != 0)),
                    "a reference to " + to_string(subject));
  }
}

Problem check_signature(const Function& function, const Inst& inst) {
  const OpInfo& row = info(inst.op);
  const size_t arrow = row.signature.find('>');
  const size_t result_count = row.signature.size() - arrow - 1;
  if (inst.operands.size() != arrow || inst.results.size() != result_count) {
    return format("takes {} operands and gives {} results", arrow, result_count);
  }
  const auto type_at = [&](size_t i) {
    return function.type(i < arrow ? inst.operands[i] : inst.results[i - arrow - 1]);
  };
  const size_t source = std::min(row.signature.find('T'), row.signature.find('r'));
  const Type subject = source == row.signature.npos ? Type() : type_at(source).held();
  if (subject.is_block() && !is_of(inst.op, Family::variable)) {
    return "takes no block";
  }
  if (source != row.signature.npos && !in_domain(subject.scalar, row.domain)) {
    return "is not defined on " + to_string(subject);
  }
  for (size_t i = 0; i < row.signature.size(); ++i) {
    if (i == arrow) {
      continue;
    }
    if (const Problem wanted = mismatch(row.signature[i], type_at(i), subject, function, inst)) {
      const std::string what = i < arrow ? format("operand {}", i + 1) : "its result";
      return format("needs {} for {}, not {}", *wanted, what, to_string(type_at(i)));
    }
  }
  return {};
}

Problem check_make_line(const Function& function, const Inst& inst) {
  const Type line = inst.results.size() == 1 ? function.type(inst.result()) : Type();
  bool fine = line.is_line() && line == line.element() && inst.operands.size() == line.width;
  for (const Value operand : inst.operands) {
    fine = fine && function.type(operand) == line.scalar;
  }
  return unless(fine, "needs one operand for each lane of its result");
}

Problem check_print(const Function& function, const Inst& inst) {
  const auto is_no_number = [&](Value value) {
    return function.type(value).is_reference() || function.type(value).is_block();
  };
  if (inst.operands.empty() || !inst.results.empty() ||
      function.type(inst.mask()) != Scalar::boolean ||
      std::ranges::any_of(inst.operands, is_no_number)) {
    return "takes numbers or lines, and then a bool";
  }
  const Problem problem = check_format(print_site(function, inst));
  return problem ? "cannot use its format: " + *problem : problem;
}

/// `require_sound_calls` compares a call with the function that it names.
Problem check_call(const Function& function, const Inst& inst) {
  const auto is_block = [&](Value value) { return function.type(value).shape.rank() > 0; };
  const auto is_no_number = [&](Value value) {
    return function.type(value).is_reference() || is_block(value);
  };
  if (inst.op == Op::give) {
    return unless(function.is_called && inst.region() == &function.body && inst.results.empty() &&
                      std::ranges::none_of(inst.operands, is_no_number),
                  "takes numbers or lines, in a function's own body");
  }
  return unless(!inst.operands.empty() && function.type(inst.mask()) == Scalar::boolean &&
                    std::ranges::none_of(inst.operands, is_block) &&
                    std::ranges::none_of(inst.results, is_no_number),
                "takes arguments and then a bool, and gives numbers or lines");
}

Problem check_table(const Function& function, const Inst& array) {
  const auto contents = array.as<Allocation>().contents;
  if (function.type(array.result()).space != Space::constant) {
    return unless(!contents, "holds bytes only in the constant space");
  }
  const u64 bytes = array_bytes(function, array);
  return unless(contents && !array.as<Allocation>().offset && bytes <= max_table_bytes &&
                    function.texts.at(size_t(*contents)).size() == bytes,
                "in the constant space must hold all its bytes, at most 65536, and has no offset");
}

Problem check_scope(const Inst& inst) {
  return unless(inst.scope() == Scope::cube || inst.scope() == Scope::device,
                "must have the scope 'cube' or 'device'");
}

/// Checks that an op only reads or writes each reference as its declaration allows.
Problem check_references(const Function& function, const Inst& inst) {
  for (const Value& operand : inst.operands) {
    const Space space = function.type(operand).space;
    if (space == Space::fragment && !is_fragment_op(inst.op) && !is_matrix_op(inst.op)) {
      return "cannot take a fragment";
    }
    const Param* param =
        space == Space::global ? function.param(root_of(function, operand)) : nullptr;
    const bool is_written = has_effect(inst.op, writes) && &operand == &inst.operands[0];
    if (param != nullptr && is_written && param->access == Access::in) {
      return "writes a buffer that is declared 'in'";
    }
    if (space == Space::constant && is_written) {
      return "writes a constant table";
    }
    if (param != nullptr && param->access == Access::out &&
        has_effect(inst.op, is_written ? reads : reads | writes)) {
      return "reads a buffer that is declared 'out'";
    }
  }
  return {};
}

Problem check_access(const Function& function, const Inst& inst) {
  const Value reference = inst.operands[0];
  if (inst.pitch() != 0 &&
      (!std::has_single_bit(inst.pitch()) ||
       function.definition(reference) != function.definition(root_of(function, reference)))) {
    return "may have a pitch only on a root, and only a power of two";
  }
  if (!has_effect(inst.op, atomic)) {
    return {};
  }
  const Type type = function.type(inst.op == Op::atomic_load ? inst.result() : inst.operands[2]);
  const unsigned bits = bit_width(type.scalar);
  if (type.is_line() || bits < 16 || (bits > 16 && is_narrow(type.scalar))) {
    return "needs an integer of 16, 32 or 64 bits, f16, bf16, f32 or f64, not " + to_string(type);
  }
  if (Problem problem = check_scope(inst)) {
    return problem;
  }
  if (const Space space = function.type(reference).space;
      space == Space::local || space == Space::constant) {
    return "needs a buffer or a shared array";
  }
  if ((inst.op == Op::atomic_load && releases(inst.order())) ||
      (inst.op == Op::atomic_store && inst.order() != Order::relaxed &&
       inst.order() != Order::release)) {
    return format("cannot have the order {}", order_names[size_t(inst.order())]);
  }
  const u32 alignment = std::min(root_alignment(function, root_of(function, reference)),
                                 offset_alignment(function, reference));
  return unless(alignment >= size_of(type.element()) &&
                    (inst.pitch() == 0 || inst.pitch() >= size_of(type.element())),
                "needs an address that is known to be a multiple of its size");
}

/// Checks the rules that a signature cannot express.
Problem check_details(const Function& function, const Inst& inst) {
  const Type operand = inst.operands.empty() ? Type() : function.type(inst.operands[0]);
  const Type result = inst.results.empty() ? Type() : function.type(inst.result());
  if (Problem problem = check_references(function, inst)) {
    return problem;
  }
  if (is_access(inst.op)) {
    return check_access(function, inst);
  }
  if (is_async(inst.op)) {
    return check_async(function, inst);
  }
  if (is_fragment_op(inst.op)) {
    return check_fragments(function, inst);
  }
  if (inst.op == Op::bit_cast) {
    return unless(bit_width(operand.scalar) == bit_width(result.scalar),
                  "needs two types of the same size");
  }
  if (inst.op == Op::cast) {
    return unless(operand.scalar != Scalar::e2m1x2 && result.scalar != Scalar::e2m1x2,
                  "is not defined on e2m1x2, which is packed and unpacked");
  }
  if (inst.op == Op::approximate) {
    return unless(operand.scalar == Scalar::f32, "needs f32");
  }
  if (inst.op == Op::fence) {
    return inst.order() == Order::relaxed || inst.pitch() != 0
               ? "needs an order other than 'relaxed'"
               : check_scope(inst);
  }
  if (inst.op == Op::splat) {
    return unless(result.is_line(), "must give a line");
  }
  if (inst.op == Op::extract) {
    return unless(operand.is_line() && inst.number() < operand.width,
                  "names a lane that is not there");
  }
  if (inst.op == Op::local) {
    return unless(result.space == Space::local, "must be in the local space");
  }
  if (inst.op == Op::array) {
    const bool fits = result.space != Space::global && result.space != Space::fragment &&
                      inst.as<Allocation>().length <= max_array_length;
    return fits ? check_table(function, inst)
                : "must be in the shared, local or constant space, and have at most 2^40 elements";
  }
  if (inst.op == Op::dp4a) {
    return unless(bit_width(result.scalar) == 32, "needs i32 or u32");
  }
  if (inst.op == Op::slice) {
    return unless(result == operand, "must keep its operand's type");
  }
  if (inst.op == Op::reinterpret) {
    return unless(result.space == operand.space && result.space != Space::local &&
                      operand.scalar != Scalar::boolean,
                  "works on buffers and shared arrays of numbers, and keeps their space");
  }
  if (inst.op == Op::barrier) {
    return unless(
        inst.scope() == Scope::cube || (inst.scope() == Scope::cluster && function.cluster_dim > 1),
        "must have the scope 'cube', or 'cluster' in a kernel that has clusters");
  }
  if (inst.op == Op::prefetch) {
    return unless(operand.space == Space::global || operand.space == Space::shared,
                  "needs a buffer or a shared array");
  }
  if (inst.op == Op::keep_registers) {
    return unless(inst.number() % 8 == 0 && inst.number() >= 24 && inst.number() <= 256,
                  "needs a multiple of 8 from 24 to 256");
  }
  return {};
}

}  // namespace

std::optional<std::string> check_types(const Function& function, const Inst& inst) {
  Problem problem = inst.op == Op::make_line         ? check_make_line(function, inst)
                    : inst.op == Op::print           ? check_print(function, inst)
                    : is_of(inst.op, Family::call)   ? check_call(function, inst)
                    : is_block_op(inst.op)           ? check_blocks(function, inst)
                    : info(inst.op).signature == "*" ? Problem()
                                                     : check_signature(function, inst);
  if (!problem) {
    problem = check_details(function, inst);
  }
  return problem ? format("'{}' {}", info(inst.op).name, *problem) : Problem();
}

}  // namespace kiln::ir
