#include <algorithm>
#include <bit>

#include "backends/spirv/passes/passes.hpp"
#include "core/format.hpp"
#include "ir/analyses/reference.hpp"
#include "ir/fragments/fragments.hpp"
#include "ir/rewrite.hpp"

namespace kiln::spirv {
namespace {

using namespace ir;

Scalar unsigned_of(u64 bytes) {
  return integer_type(unsigned(8 * bytes), false);
}

/// The longest run of bytes that an access can move at once.
u64 widest_piece(const Function& kernel, const Inst& access) {
  return std::min<u64>(access.pitch(), size_of(accessed_type(kernel, access).element()));
}

/// What the accesses to some memory have in common.
struct Usage {
  void add(const Function& kernel, const Inst& access) {
    const Scalar lane = accessed_type(kernel, access).scalar;
    Usage own{std::min<u64>(access.pitch(), root_alignment(kernel, access.operands[0]))};
    own.lane_bytes = std::min<u64>(own.alignment, size_of({lane}));
    own.float_bytes = is_float(lane) ? size_of({lane}) : not_floats;
    own.atomic_sizes = has_effect(access.op, atomic) ? size_of({lane}) : 0;
    own.is_shared = kernel.type(access.operands[0]).space == Space::shared;
    own.bytes_moved = size_of(accessed_type(kernel, access).element());
    const u64 piece = std::min<u64>(widest_piece(kernel, access), 4);
    own.word_accesses = own.bytes_moved / piece * (piece < 4 && access.op == Op::store ? 2 : 1);
    add(own);
  }
  /// Each row or column of a matrix must start at a whole cell.
  void add(const FragmentKind& matrix) {
    const u64 size = size_of({matrix.type()});
    add(Usage{std::min(matrix.rows(), matrix.columns()) * size, size,
              matrix.type() == Scalar::f32 ? size : not_floats});
  }
  void add(const Usage& other) {
    alignment = std::min(alignment, other.alignment);
    lane_bytes = std::min(lane_bytes, other.lane_bytes);
    float_bytes |= other.float_bytes;
    atomic_sizes |= other.atomic_sizes;
    is_shared |= other.is_shared;
    bytes_moved += other.bytes_moved;
    word_accesses += other.word_accesses;
  }

  /// The widest type that each access is a whole number of.
  Type common_piece() const {
    const Scalar floating = lane_bytes == 4 ? Scalar::f32 : Scalar::f64;
    return {float_bytes == lane_bytes ? floating : unsigned_of(lane_bytes),
            u8(std::min<u64>(alignment / lane_bytes, 4))};
  }

  /// Whether an access may take part of a cell, which needs atomics. That is also worth it where
  /// cells of one byte would take twice as many accesses.
  bool splits_cells() const {
    return atomic_sizes != 0 || (is_shared && alignment == 1 && 2 * word_accesses <= bytes_moved);
  }

  Type cell() const {
    return splits_cells() ? unsigned_of(std::max<u64>(std::bit_floor(atomic_sizes), 4))
                          : common_piece();
  }

  static constexpr u64 not_floats = 128;

  u64 alignment = 16;
  u64 lane_bytes = 8;
  // Sets of sizes in bytes. Each size is a power of two, and so one bit.
  u64 float_bytes = 0;
  u64 atomic_sizes = 0;
  bool is_shared = false;
  /// The total size of the accesses, which is how many there would be with cells of one byte.
  u64 bytes_moved = 0;
  /// How many there would be with cells of 32 bits, where a narrower store takes two atomics.
  u64 word_accesses = 0;
};

/// Arrays that become one.
struct Overlay {
  Space space = Space::shared;
  u64 begin = 0;
  u64 end = 0;
  Usage usage;
  std::vector<const Inst*> arrays;
};

/// `arrays` are in the order of their offsets.
std::vector<Overlay> find_overlays(const Function& kernel, const std::vector<const Inst*>& arrays,
                                   const std::map<Value, Usage>& usages, bool mix_cells) {
  std::vector<Overlay> overlays;
  for (const Inst* array : arrays) {
    const Space space = kernel.type(array->result()).space;
    const u64 begin = space == Space::shared ? offset_of(*array) : 0;
    const Usage& usage = usages.at(array->result());
    auto overlay = std::ranges::find_if(overlays, [&](const Overlay& other) {
      return space == Space::shared && other.space == space && begin < other.end &&
             (mix_cells || other.usage.cell() == usage.cell());
    });
    if (overlay == overlays.end()) {
      overlay = overlays.insert(overlay, {space, begin});
    }
    overlay->end = std::max(overlay->end, begin + array_bytes(kernel, *array));
    overlay->usage.add(usage);
    overlay->arrays.push_back(array);
  }
  return overlays;
}

/// Overlaying unlike arrays makes both slower, so it is kept only if the room is needed.
std::vector<Overlay> choose_overlays(const Function& kernel, const Target& target,
                                     const std::map<Value, Usage>& usages) {
  std::vector<const Inst*> arrays;
  for (const Inst& inst : kernel.body.insts) {
    if (inst.op == Op::array && usages.contains(inst.result())) {
      arrays.push_back(&inst);
    }
  }
  std::ranges::stable_sort(arrays, {}, [](const Inst* array) {
    return array->as<Allocation>().offset.value_or(~u64{0});
  });
  std::vector<Overlay> apart = find_overlays(kernel, arrays, usages, false);
  u64 bytes = 0;
  for (const Overlay& overlay : apart) {
    bytes += overlay.space == Space::shared ? (overlay.end - overlay.begin + 15) / 16 * 16 : 0;
  }
  return bytes <= target.max_shared_bytes ? apart : find_overlays(kernel, arrays, usages, true);
}

/// Where an array's bytes have gone.
struct Home {
  Value root;
  u64 offset = 0;
  bool splits_cells = false;
};

/// Replaces one access with accesses to pieces, which are `cell` or a part of one.
class Cutter {
 public:
  Cutter(Builder& builder, const Inst& access, Home home, Type cell)
      : b_(builder),
        access_(access),
        type_(accessed_type(builder.function(), access)),
        home_(home),
        cell_(cell),
        piece_(cell) {
    const u64 most = widest_piece(builder.function(), access);
    if ((home.splits_cells || is_table()) && most < bytes(cell)) {
      piece_ = unsigned_of(most);
    }
    const Value steps =
        b_.make(Op::mul, {access.operands[1], b_.index(access.pitch() / bytes(piece_))});
    first_ = b_.make(Op::add, {steps, b_.index(home.offset / bytes(piece_))});
  }

  Value atomic_result() {
    Values operands = {home_.root, first_};
    operands.insert(operands.end(), access_.operands.begin() + 2, access_.operands.end());
    Inst& made = b_.add(access_.op, operands,
                        access_.results.empty() ? std::vector<Type>() : std::vector{type_},
                        MemoryAccess{bytes(cell_), access_.scope(), access_.order()});
    return made.results.empty() ? Value() : made.result();
  }

  Value load() {
    Values parts;
    for (u64 i = 0; i < bytes(type_) / bytes(piece_); ++i) {
      std::ranges::copy(b_.lanes(load_piece(piece_index(i))), std::back_inserter(parts));
    }
    return b_.line(regroup(parts, type_.scalar));
  }

  void store() {
    const Values parts = regroup(b_.lanes(access_.operands[2]), piece_.scalar);
    for (auto part = parts.begin(); part != parts.end(); part += piece_.width) {
      store_piece(piece_index((part - parts.begin()) / piece_.width),
                  b_.line({part, part + piece_.width}));
    }
  }

 private:
  static u64 bytes(Type type) { return size_of(type.element()); }

  bool is_table() const { return b_.type(home_.root).space == Space::constant; }

  Value piece_index(u64 i) { return b_.make(Op::add, {first_, b_.index(i)}); }

  Value as(Value value, Scalar to) {
    const Scalar from = b_.type(value).scalar;
    return from == Scalar::boolean || to == Scalar::boolean ? b_.cast(value, to)
                                                            : b_.bit_cast(value, to);
  }

  /// The same bytes as lanes of another type.
  Values regroup(const Values& lanes, Scalar to) {
    const u64 from_bytes = bytes(b_.type(lanes[0]));
    const u64 to_bytes = bytes(to);
    const Scalar wide = unsigned_of(std::max(from_bytes, to_bytes));
    Values result;
    for (u64 start = 0; start < lanes.size() * from_bytes; start += to_bytes) {
      Value bits = b_.zero(wide);
      for (u64 at = start; at < start + to_bytes; at += from_bytes) {
        Value part = b_.cast(as(lanes[at / from_bytes], unsigned_of(from_bytes)), wide);
        part = b_.make(Op::shr, {part, b_.integer(wide, Wide(at % from_bytes) * 8)});
        bits = b_.either(bits, b_.make(Op::shl, {part, b_.integer(wide, Wide(at - start) * 8)}));
      }
      result.push_back(from_bytes == to_bytes ? as(lanes[start / to_bytes], to)
                                              : as(b_.cast(bits, unsigned_of(to_bytes)), to));
    }
    return result;
  }

  /// The cell that holds a piece, and the bit at which the piece starts there.
  std::pair<Value, Value> place_in_cell(Value index) {
    const u64 per_cell = bytes(cell_) / bytes(piece_);
    const Value within = b_.both(index, b_.index(per_cell - 1));
    return {b_.make(Op::shr, {index, b_.index(std::countr_zero(per_cell))}),
            b_.cast(b_.make(Op::mul, {within, b_.index(Wide(bytes(piece_)) * 8)}), cell_.scalar)};
  }

  /// An atomic on a whole cell, since other units may be using the rest of it.
  Value on_cell(Op op, Values operands) {
    operands.insert(operands.begin(), home_.root);
    operands.push_back(access_.mask());
    return b_.add(op, operands, {cell_}, MemoryAccess{bytes(cell_), Scope::cube}).result();
  }

  Value load_cell(Value index) {
    return b_
        .add(Op::load, {home_.root, index, access_.mask()}, {cell_}, MemoryAccess{bytes(cell_)})
        .result();
  }

  Value load_piece(Value index) {
    if (piece_ == cell_) {
      return load_cell(index);
    }
    const auto [cell, shift] = place_in_cell(index);
    const Value whole = is_table() ? load_cell(cell) : on_cell(Op::atomic_load, {cell});
    return b_.cast(b_.make(Op::shr, {whole, shift}), piece_.scalar);
  }

  void store_piece(Value index, Value value) {
    if (piece_ == cell_) {
      b_.add(Op::store, {home_.root, index, value, access_.mask()}, {}, MemoryAccess{bytes(cell_)});
      return;
    }
    const auto [cell, shift] = place_in_cell(index);
    const Value ones = b_.make(Op::shl, {b_.integer(cell_, all_ones(piece_.scalar)), shift});
    on_cell(Op::atomic_and, {cell, b_.negate(ones)});
    on_cell(Op::atomic_or, {cell, b_.make(Op::shl, {b_.cast(value, cell_.scalar), shift})});
  }

  Builder& b_;
  const Inst& access_;
  Type type_;
  Home home_;
  Type cell_;
  Type piece_;
  /// The index of the first piece.
  Value first_;
};

std::map<Value, Home> declare_cells(Function& kernel, const std::vector<Overlay>& overlays) {
  std::map<Value, Home> homes;
  Builder builder(kernel, kernel.body, kernel.body.insts.begin());
  // From here on, offsets only tell `may_alias` that these arrays do not overlap.
  u64 offset = 0;
  for (const Overlay& overlay : overlays) {
    const Location place = overlay.arrays.front()->location;
    if (std::popcount(overlay.usage.atomic_sizes) > 1) {
      fail_at(place, format("kernel '{}' uses 32- and 64-bit atomics on the same shared memory, "
                            "which SPIR-V cannot. Give each an array, and leave room for both.",
                            kernel.name));
    }
    // A table's words are one constant, which a narrower cell would make too long.
    const Type cell = overlay.space == Space::constant ? Scalar::u32 : overlay.usage.cell();
    const u64 size = size_of(cell.element());
    const u64 length = (overlay.end - overlay.begin + size - 1) / size;
    builder.location = place;
    const Value root = builder.declare(Op::array, cell.in(overlay.space), Allocation{length});
    if (overlay.space == Space::constant) {
      std::string bytes = table_bytes(kernel, *overlay.arrays.front());
      bytes.resize(length * size);
      kernel.definition(root)->as<Allocation>().contents = kernel.add_text(std::move(bytes));
    }
    if (overlay.space == Space::shared) {
      kernel.definition(root)->as<Allocation>().offset = offset;
      offset += (length * size + 15) / 16 * 16;
    }
    for (const Inst* array : overlay.arrays) {
      homes[array->result()] = {
          root, overlay.space == Space::shared ? offset_of(*array) - overlay.begin : 0,
          overlay.usage.splits_cells()};
    }
  }
  return homes;
}

}  // namespace

void cut_into_cells(Function& kernel, const Target& target) {
  std::map<Value, Usage> usages;
  walk(kernel.body, [&](const Inst& inst) {
    if (is_access(inst.op)) {
      usages[inst.operands[0]].add(kernel, inst);
    } else if (inst.op == Op::matrix_load || inst.op == Op::matrix_store) {
      const bool loads = inst.op == Op::matrix_load;
      usages[inst.operands[loads ? 1 : 0]].add(kind_of(kernel, inst.operands[loads ? 0 : 1]));
    }
  });
  const std::map<Value, Home> homes =
      declare_cells(kernel, choose_overlays(kernel, target, usages));

  rewrite(kernel, [&](Builder& builder, Inst& inst) -> Edit {
    if (inst.op == Op::matrix_load || inst.op == Op::matrix_store) {
      const size_t array = inst.op == Op::matrix_load ? 1 : 0;
      const Home& home = homes.at(inst.operands[array]);
      inst.operands.set(2, builder.make(Op::add, {inst.operands[2], builder.index(home.offset)}));
      inst.operands.set(array, home.root);
    }
    if (!is_access(inst.op)) {
      return {};
    }
    const auto found = homes.find(inst.operands[0]);
    const Home home = found != homes.end() ? found->second : Home{inst.operands[0]};
    Type cell = kernel.type(home.root).element();
    if (found == homes.end()) {
      Usage own;
      own.add(kernel, inst);
      const Scalar lane = accessed_type(kernel, inst).scalar;
      if (lane != Scalar::boolean && own.lane_bytes == size_of({lane})) {
        return {};
      }
      cell = own.cell();
    }
    Cutter cutter(builder, inst, home, cell);
    Edit edit = Edit::remove();
    if (has_effect(inst.op, atomic)) {
      edit.result = cutter.atomic_result();
    } else if (inst.op == Op::load) {
      edit.result = cutter.load();
    } else {
      cutter.store();
    }
    return edit;
  });
}

}  // namespace kiln::spirv
