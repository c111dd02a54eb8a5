#pragma once

// Hands out a unit's locals while a kernel is recorded. All take their numbers from the function's
// one counter of values. Immutable locals are plain SSA values, which the Builder makes.

#include <memory>

#include "ir/builder.hpp"

namespace kiln::ir {

/// A counted hold on a mutable local. A pooled one is free for reuse once no handle holds it.
class Local {
 public:
  Local() = default;

  /// The reference that `get` and `set` take.
  Value variable() const { return hold_->variable; }
  /// Whether this is the only handle, so that the value may be updated in place.
  bool can_mut() const { return hold_.use_count() == 1; }
  explicit operator bool() const { return hold_ != nullptr; }

 private:
  friend class Allocator;

  struct Hold {
    Value variable;
  };

  explicit Local(std::shared_ptr<Hold> hold) : hold_(std::move(hold)) {}

  std::shared_ptr<Hold> hold_;
};

/// It must outlive the handles that it gives out.
class Allocator {
 public:
  explicit Allocator(Function& function) : builder_(function, function.body, {}) {}
  Allocator(const Allocator&) = delete;
  Allocator& operator=(const Allocator&) = delete;

  /// The newest free slot of exactly this type, or else a new one. An atomic type is restricted.
  Local mutable_local(Type type, Location location);
  /// A mutable local that is never reused, as for a loop's index.
  Local restricted_local(Type type, Location location);
  /// A shared or local array. Arrays are never pooled.
  Value array(Type element, Space space, u64 count, Location location);

  /// A variable from before a loop that is destroyed inside it is still read by the next trip. So
  /// a slot freed inside loops that opened after it was taken is held until the outermost closes.
  void open_loop();
  void close_loop();

  /// Every pooled variable, in the order of creation.
  Values pooled_variables() const;

 private:
  struct Slot {
    Value variable;
    bool free = false;
    /// How many loops had ever been opened when it was last taken.
    u64 taken_at = 0;
  };

  struct OpenLoop {
    u64 number = 0;
    std::vector<size_t> held_slots;
  };

  Value declare(Type type, LocalKind kind, Location location);
  void release(size_t slot);

  Builder builder_;
  std::vector<Slot> slots_;
  std::vector<OpenLoop> loops_;
  u64 loops_opened_ = 0;
};

}  // namespace kiln::ir
