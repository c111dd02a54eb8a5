#pragma once

// Instructions, regions, and the links between them.
//
// The classes here keep three things true through every edit: a value knows the instruction that
// defines it and those that use it, an instruction knows its region, and a region its instruction.
// Erasing an instruction removes it from all of these, so no pointer to it stays in the IR.

#include <list>
#include <span>
#include <vector>

#include "core/diagnostics/location.hpp"
#include "ir/op.hpp"

namespace kiln::ir {

/// A handle to a result, an argument, a parameter or a constant. The default is no value.
struct Value {
  u32 id = 0;

  explicit operator bool() const { return id != 0; }
  friend auto operator<=>(Value, Value) = default;
};

using Values = std::vector<Value>;

class Function;
class Inst;
class Region;

/// One operand of one instruction, in the doubly linked list of its value's uses.
struct Use {
  Inst* user = nullptr;
  Use* previous = nullptr;
  Use* next = nullptr;
};

struct ValueInfo {
  Type type;
  /// The value is an argument of one of the regions of `definer`, and not one of its results.
  bool is_argument = false;
  /// Null for a parameter or a constant, and once the definition has been erased.
  Inst* definer = nullptr;
  Use* first_use = nullptr;
  /// Set for a constant.
  std::optional<u64> bits;
};

/// All the values of a function, by their ids.
using ValueTable = std::vector<ValueInfo>;

/// A read-only list of values. Only a derived class changes it.
class ValueList {
 public:
  ValueList(const ValueList&) = delete;
  ValueList& operator=(const ValueList&) = delete;

  const Values& values() const { return values_; }
  operator const Values&() const { return values_; }

  auto begin() const { return values_.begin(); }
  auto end() const { return values_.end(); }
  size_t size() const { return values_.size(); }
  bool empty() const { return values_.empty(); }
  const Value& operator[](size_t position) const { return values_[position]; }
  Value front() const { return values_.front(); }
  Value back() const { return values_.back(); }

 protected:
  explicit ValueList(Inst* owner) : owner_(owner) {}
  ~ValueList() = default;

  ValueTable& table() const;

  Inst* owner_;
  Values values_;
};

/// An instruction's operands. Each is a Use of its value.
class Operands : public ValueList {
 public:
  explicit Operands(Inst& user) : ValueList(&user) {}
  ~Operands() { unlink_all(); }

  void assign(Values values);
  void set(size_t position, Value value);
  void push_back(Value value);
  /// Replaces each operand with `change(operand)`.
  template <class Change>
  void transform(const Change& change) {
    for (size_t i = 0; i < size(); ++i) {
      set(i, change(values_[i]));
    }
  }

 private:
  friend class Function;

  void link(size_t position);
  void unlink(size_t position);
  void unlink_all();

  std::vector<Use> uses_;
};

/// An instruction's results, or a region's arguments.
class Definitions : public ValueList {
 public:
  Definitions(Inst* owner, bool are_arguments) : ValueList(owner), are_arguments_(are_arguments) {}
  ~Definitions() { clear(); }

  /// Appends a new value.
  Value add(Type type);
  void clear() {
    erase_if([](Value) { return true; });
  }
  template <class Test>
  void erase_if(const Test& test) {
    std::erase_if(values_, [&](Value value) { return test(value) && (disown(value), true); });
  }

 private:
  friend class Function;
  friend class Region;

  void adopt(Value value);
  void disown(Value value);

  bool are_arguments_;
};

/// The instructions of a region, or some that a pass holds aside. They keep their addresses and
/// iterators as they move from list to list.
class InstList : private std::list<Inst> {
  using List = std::list<Inst>;

 public:
  using List::const_iterator, List::iterator;

  explicit InstList(Region* region = nullptr);
  InstList(const InstList&) = delete;
  InstList& operator=(const InstList&) = delete;
  ~InstList();

  using List::back, List::begin, List::empty, List::end, List::front, List::size;
  using List::clear, List::erase, List::pop_back, List::pop_front, List::remove_if;

  /// A new instruction before `position`, with no operands and its op's default attribute.
  Inst& insert(iterator position, ValueTable& values, Op op);
  /// Moves the instructions from `first` up to `last` here.
  void splice(iterator position, InstList& from, iterator first, iterator last);
  /// Moves all the instructions of `from` here.
  void splice(iterator position, InstList& from);

 private:
  Region* region_;
};

class Region {
 public:
  /// `owner` is null for a kernel's body.
  explicit Region(Inst* owner) : args(owner, true), owner_(owner) {}
  Region(Region&& other) noexcept : Region(other.owner_) { *this = std::move(other); }
  /// Both regions must have the same owner.
  Region& operator=(Region&& other) noexcept;
  ~Region() = default;

  Inst* owner() const { return owner_; }
  /// Whether this is the second region of a `loop`.
  bool is_continuing() const;
  /// Whether this is the second arm of an `if` whose fallback is rare.
  bool is_rare() const;
  Inst& terminator();
  const Inst& terminator() const;

  Definitions args;
  InstList insts{this};

 private:
  Inst* owner_;
};

/// One instruction. A Builder makes it.
class Inst {
  friend class InstList;
  friend class ValueList;

  // Declared first, since the destructors of the other members use it.
  ValueTable& table_;
  Region* region_ = nullptr;
  InstList::iterator position_;

 public:
  /// The positions of a `for`'s operands. The first values of what it carries follow the step.
  enum ForOperand : u8 { start_operand, end_operand, step_operand, first_value_operand };

  Inst(ValueTable& table, Op code) : table_(table), op(code), attribute(info(code).attribute) {}

  /// Null while a pass holds the instruction aside.
  Region* region() const { return region_; }
  /// The branch or loop that this stands in, if any.
  Inst* parent() const { return region_ != nullptr ? region_->owner() : nullptr; }
  InstList::iterator position() const { return position_; }
  /// Whether this stands in `construct`, at any depth.
  bool is_inside(const Inst& construct) const;
  /// Whether this stands in a rare fallback, at any depth.
  bool is_rare() const;
  /// Takes this out of its region and destroys it. Gives the position after it.
  InstList::iterator erase() { return region_->insts.erase(position_); }

  Value result() const { return results.front(); }
  /// The last operand of an access, or of an op that faults: it acts only where this is true.
  Value mask() const { return operands.back(); }
  void set_mask(Value mask) { operands.set(operands.size() - 1, mask); }

  /// The attribute, whose type must be T.
  template <class T>
  const T& as() const {
    return std::get<T>(attribute);
  }
  template <class T>
  T& as() {
    return std::get<T>(attribute);
  }
  u64 number() const { return as<Number>().value; }
  Label label() const { return as<Label>(); }
  u64 pitch() const { return as<MemoryAccess>().pitch; }
  Fallback fallback() const { return op == Op::if_ ? as<Fallback>() : Fallback::none; }
  /// The scope of an atomic, a fence or a barrier. `unit` for any other op.
  Scope scope() const;
  /// The memory order of an atomic or a fence. `relaxed` for any other op.
  Order order() const;

  Region& add_region() { return regions.emplace_back(this); }
  void add_regions(size_t count);
  Region& body() { return regions[0]; }
  const Region& body() const { return regions[0]; }
  Region& continuing() { return regions[1]; }
  const Region& continuing() const { return regions[1]; }

  // These four are only for a `for`.
  Value start() const { return operands[start_operand]; }
  Value end() const { return operands[end_operand]; }
  Value step() const { return operands[step_operand]; }
  Value index() const { return body().args[0]; }

  /// For a `loop` or a `for`: the loop-carried arguments of its body, and their first values.
  std::span<const Value> carried() const {
    return std::span(body().args.values()).subspan(op == Op::for_ ? 1 : 0);
  }
  std::span<const Value> first_values() const {
    return std::span(operands.values()).subspan(op == Op::for_ ? size_t{first_value_operand} : 0);
  }

  Op op;
  Attribute attribute;
  Operands operands{*this};
  Definitions results{this, false};
  std::vector<Region> regions;
  Location location;
};

inline ValueTable& ValueList::table() const {
  return owner_->table_;
}

inline bool Region::is_rare() const {
  return owner_ != nullptr && owner_->fallback() == Fallback::rare && this == &owner_->regions[1];
}

inline Inst& Region::terminator() {
  return insts.back();
}

inline const Inst& Region::terminator() const {
  return insts.back();
}

}  // namespace kiln::ir
