#include "ir/function.hpp"

#include <algorithm>
#include <utility>

namespace kiln::ir {

Function::Function() = default;
Function::Function(Function&&) noexcept = default;
Function::~Function() = default;

Function& Function::operator=(Function&& other) noexcept {
  // The body goes first: destroying the old instructions needs the old value table.
  body = std::move(other.body);
  values_ = std::move(other.values_);
  constants_ = std::move(other.constants_);
  functions = std::move(other.functions);
  labels_ = other.labels_;
  instructions_added_ = other.instructions_added_;
  static_cast<Header&>(*this) = static_cast<Header&&>(other);
  static_cast<SideTables&>(*this) = static_cast<SideTables&&>(other);
  return *this;
}

Value Function::add_parameter_value(Type type) {
  values_->push_back({type});
  return {u32(values_->size() - 1)};
}

Inst& Function::insert(Region& region, InstList::iterator position, Op op) {
  ++instructions_added_;
  return region.insts.insert(position, *values_, op);
}

TextId Function::add_text(std::string text) {
  texts.push_back(std::move(text));
  return TextId(texts.size() - 1);
}

Value Function::constant(Type type, u64 bits) {
  Value& value = constants_[{u32(type.scalar) * 256 + type.width, bits, type.shape}];
  if (!value) {
    value = add_parameter_value(type);
    values_->back().bits = bits;
  }
  return value;
}

std::optional<Wide> Function::integer(Value value) const {
  const Scalar scalar = type(value).scalar;
  if (!is_constant(value) || is_float(scalar)) {
    return std::nullopt;
  }
  return integer_value(scalar, *bits(value));
}

const Param* Function::param(Value value) const {
  const auto found = std::ranges::find(params, value, &Param::value);
  return found == params.end() ? nullptr : &*found;
}

bool Function::is_defined_in(Value value, const Inst& construct) const {
  const Inst* definer = of(value).definer;
  return definer != nullptr &&
         (definer == &construct ? of(value).is_argument : definer->is_inside(construct));
}

std::vector<Inst*> Function::users(Value value) const {
  std::vector<Inst*> found;
  for (const Use* use = of(value).first_use; use != nullptr; use = use->next) {
    found.push_back(use->user);
  }
  return found;
}

void Function::replace_uses(Value from, Value to, const std::function<bool(const Inst&)>& only) {
  for (const Use* next = from != to ? of(from).first_use : nullptr; next != nullptr;) {
    const Use* use = std::exchange(next, next->next);
    Operands& operands = use->user->operands;
    if (!only || only(*use->user)) {
      operands.set(use - operands.uses_.data(), to);
    }
  }
}

void Function::replace_uses(std::span<const Value> from, std::span<const Value> to) {
  for (size_t i = 0; i < from.size(); ++i) {
    replace_uses(from[i], to[i]);
  }
}

Function Function::clone() const {
  Function copy;
  static_cast<Header&>(copy) = *this;
  static_cast<SideTables&>(copy) = *this;
  *copy.values_ = *values_;
  for (ValueInfo& value : *copy.values_) {
    value.definer = nullptr;
    value.first_use = nullptr;
  }
  copy.constants_ = constants_;
  copy.labels_ = labels_;
  copy.copy_region(body, copy.body);
  for (const Function& function : functions) {
    copy.functions.push_back(function.clone());
  }
  return copy;
}

void Function::copy_region(const Region& from, Region& to) {
  std::ranges::for_each(from.args, [&](Value argument) { to.args.adopt(argument); });
  for (const Inst& inst : from.insts) {
    Inst& copy = insert(to, to.insts.end(), inst.op);
    copy.attribute = inst.attribute;
    copy.location = inst.location;
    copy.operands.assign(inst.operands);
    std::ranges::for_each(inst.results, [&](Value result) { copy.results.adopt(result); });
    for (const Region& nested : inst.regions) {
      copy_region(nested, copy.add_region());
    }
  }
}

std::vector<unsigned> parameter_words(const Function& kernel) {
  std::vector<unsigned> words = {word_first_argument};
  for (const Param& param : kernel.params) {
    words.push_back(words.back() + (kernel.type(param.value).is_reference() ? 2 : 1));
  }
  return words;
}

PrintSite print_site(const Function& function, const Inst& print) {
  PrintSite site{function.text_of(print)};
  for (size_t i = 0; i + 1 < print.operands.size(); ++i) {
    site.values.push_back(function.type(print.operands[i]).element());
  }
  return site;
}

size_t instruction_count(const Region& region) {
  size_t count = 0;
  walk(region, [&](const Inst&) { ++count; });
  return count;
}

}  // namespace kiln::ir
