#pragma once

// Random kernels, made by the calls that the DSL's templates make, with types chosen at run time.
//
// A kernel has one right result: it ends, has no race, reaches each barrier and plane op with its
// whole cube, and lets no NaN's payload show.

#include <random>

#include "ir/function.hpp"
#include "kiln/kiln.hpp"

namespace fuzz {

using namespace kiln;

// A kernel takes the table, each unit's own words, two buffers of totals, and an i64.
inline constexpr Index table_words = 256;
inline constexpr Index own_words = 8;
inline constexpr Index total_count = 6;

struct Sample {
  ir::Function kernel;
  Index cubes = 1;
  /// It has no subnormal, division, square root or fma, so Vulkan's promises cover it.
  bool is_portable = false;
};

Sample generate(u64 seed);

/// Records one kernel's body.
class Generator {
 public:
  Generator(u64 seed, bool is_portable)
      : dice_(seed), is_portable_(is_portable), is_plain_(seed % 4 == 3) {}

  void record_body();

 private:
  using Handle = detail::Handle;

  struct Name {
    Handle handle;
    ElementType type;
  };

  struct OpenLoop {
    Handle handle;
    /// The whole cube makes the same trips, so only the whole cube may jump to it.
    bool is_together = false;
    Handle index;
    /// False for the scope of an early return.
    bool repeats = true;
  };

  u64 below(u64 count) { return dice_() % count; }
  bool one_in(u64 count) { return below(count) == 0; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

  // expressions.cpp
  ElementType any_type();
  Handle constant(ElementType type);
  Handle value(ElementType type, int depth);
  Handle leaf(ElementType type);
  Handle condition(ElementType type, int depth);
  Handle arithmetic(ElementType type, int depth);
  Handle math_function(Handle x, ElementType type, int depth);
  Handle conversion(ElementType type, int depth);
  Handle index_below(Index limit, int depth);
  Handle common_index_below(Index limit);
  Handle tamed(Handle number, ElementType type) const;
  Handle own_element(ElementType type);
  detail::Place own_place(ElementType type);

  // statements.cpp
  void block(int depth, bool is_together);
  void statement(int depth, bool is_together);
  void branch(int depth, bool is_together);
  void loop(int depth, bool is_together);
  void jump(bool is_together);
  void memory();
  void float_atomic();
  void collective();
  void mix(const Name& name);
  void make_local_array();
  void finish();

  // features.cpp
  void call_function(int depth);
  Handle function_body(ElementType type, int depth);
  void use_views();
  void use_structs(bool is_together);

  std::mt19937_64 dice_;
  bool is_portable_;
  /// It has no line, atomic or use of planes, so that a CPU may run two planes as one.
  bool is_plain_;
  std::vector<Name> names_;
  std::vector<OpenLoop> loops_;
  std::array<Handle, 5> parameters_;
  Handle checksum_;
  Handle own_;
  Handle local_;
  int statements_left_ = 0;
  int arrays_left_ = 6;
  int math_functions_left_ = 2;
  /// No barrier or plane op is still to come.
  bool may_exit_ = false;
};

inline detail::TypePattern pattern_of(ElementType type) {
  return {type.scalar, -1, type.width};
}

inline detail::Handle op(std::string_view name, std::initializer_list<detail::Handle> operands,
                         ElementType result) {
  return detail::record::op(name, operands, pattern_of(result), {});
}

/// Reads a variable, or casts.
inline detail::Handle as(detail::Handle value, ElementType type) {
  return detail::record::convert(value, pattern_of(type), {});
}

inline detail::Handle number(i64 value, ElementType type = {Scalar::i64}) {
  return detail::record::constant({Scalar::i64, u64(value)}, pattern_of(type), {});
}

/// One in place of a NaN.
detail::Handle without_nan(detail::Handle value, ElementType type);

}  // namespace fuzz
