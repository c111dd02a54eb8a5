#include "ir/instruction.hpp"

#include <utility>

namespace kiln::ir {

void Operands::link(size_t position) {
  Use& use = uses_[position];
  use = {owner_, nullptr, std::exchange(table()[values_[position].id].first_use, &use)};
  if (use.next != nullptr) {
    use.next->previous = &use;
  }
}

void Operands::unlink(size_t position) {
  const Use& use = uses_[position];
  (use.previous != nullptr ? use.previous->next : table()[values_[position].id].first_use) =
      use.next;
  if (use.next != nullptr) {
    use.next->previous = use.previous;
  }
}

void Operands::unlink_all() {
  for (size_t i = 0; i < size(); ++i) {
    unlink(i);
  }
}

void Operands::assign(Values values) {
  unlink_all();
  values_ = std::move(values);
  uses_.reserve(values_.capacity());
  uses_.resize(size());
  for (size_t i = 0; i < size(); ++i) {
    link(i);
  }
}

void Operands::set(size_t position, Value value) {
  unlink(position);
  values_[position] = value;
  link(position);
}

void Operands::push_back(Value value) {
  // Growing moves the uses, which their neighbours point to.
  if (uses_.size() == uses_.capacity()) {
    Values roomy = values_;
    roomy.reserve(2 * size() + 2);
    assign(std::move(roomy));
  }
  values_.push_back(value);
  uses_.emplace_back();
  link(size() - 1);
}

Value Definitions::add(Type type) {
  table().push_back({type});
  adopt({u32(table().size() - 1)});
  return back();
}

void Definitions::adopt(Value value) {
  table()[value.id].definer = owner_;
  table()[value.id].is_argument = are_arguments_;
  values_.push_back(value);
}

void Definitions::disown(Value value) {
  table()[value.id].definer = nullptr;
}

InstList::InstList(Region* region) : region_(region) {}

InstList::~InstList() = default;

Inst& InstList::insert(iterator position, ValueTable& values, Op op) {
  const auto made = emplace(position, values, op);
  made->region_ = region_;
  made->position_ = made;
  return *made;
}

void InstList::splice(iterator position, InstList& from, iterator first, iterator last) {
  for (auto inst = first; inst != last; ++inst) {
    inst->region_ = region_;
  }
  List::splice(position, from, first, last);
}

void InstList::splice(iterator position, InstList& from) {
  splice(position, from, from.begin(), from.end());
}

Region& Region::operator=(Region&& other) noexcept {
  insts.clear();
  insts.splice(insts.end(), other.insts);
  args.clear();
  args.values_.swap(other.args.values_);
  return *this;
}

bool Region::is_continuing() const {
  return owner_ != nullptr && owner_->op == Op::loop && this != &owner_->body();
}

bool Inst::is_rare() const {
  return region_ != nullptr && (region_->is_rare() || (parent() != nullptr && parent()->is_rare()));
}

bool Inst::is_inside(const Inst& construct) const {
  const Inst* outer = parent();
  while (outer != nullptr && outer != &construct) {
    outer = outer->parent();
  }
  return outer != nullptr;
}

void Inst::add_regions(size_t count) {
  regions.reserve(regions.size() + count);
  for (; count > 0; --count) {
    add_region();
  }
}

Scope Inst::scope() const {
  if (const auto* access = std::get_if<MemoryAccess>(&attribute)) {
    return access->scope;
  }
  return std::holds_alternative<Scope>(attribute) ? as<Scope>() : Scope::unit;
}

Order Inst::order() const {
  const auto* access = std::get_if<MemoryAccess>(&attribute);
  return access != nullptr ? access->order : Order::relaxed;
}

}  // namespace kiln::ir
