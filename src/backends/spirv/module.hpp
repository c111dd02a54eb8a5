#pragma once

// A SPIR-V module with one function, as it is being written.
//
// Integer types have no sign: the instructions carry it. Each type and constant is declared once,
// and brings its capability with it, so a module declares only what it uses.

#include <spirv/unified1/GLSL.std.450.h>

#include <map>
#include <set>
#include <spirv/unified1/spirv.hpp11>
#include <vector>

#include "core/diagnostics/location.hpp"
#include "core/scalar.hpp"

namespace kiln::spirv {

using Id = u32;
using Words = std::vector<u32>;

/// Appends one instruction to a stream of them.
void append(Words& stream, spv::Op op, const Words& operands);
/// A literal string as operands.
Words text_words(std::string_view text);

class Module {
 public:
  explicit Module(bool source_lines) : source_lines_(source_lines) {}

  Id new_id() { return next_id_++; }

  Id type(Scalar scalar, u32 lanes = 1);
  bool has_type(Scalar floating) const;
  Id pointer(spv::StorageClass storage, Id pointee);
  Id array(Id element, u64 length);
  /// A plane's cooperative matrix.
  Id matrix(Scalar element, u32 rows, u32 columns, u32 use);
  /// A struct of u64 members without gaps, for the push constants.
  Id block_of_words(size_t count);

  Id constant(Scalar scalar, u64 bits);
  Id word(u32 value) { return constant(Scalar::u32, value); }
  Id undefined(Id of_type) { return declare(spv::Op::OpUndef, of_type, {}); }
  /// The bits of a constant.
  std::optional<u64> bits(Id id) const;

  Id variable(spv::StorageClass storage, Id pointee);
  /// A private array of u32 that holds these numbers.
  Id table(Words numbers);
  Id built_in(spv::BuiltIn which, Id pointee);

  void require(spv::Capability capability) { capabilities_.insert(capability); }
  void set_mode(spv::ExecutionMode mode, const Words& operands = {});
  void decorate(Id id, spv::Decoration decoration, const Words& operands = {});

  /// An instruction with a result, in the current block.
  Id op(spv::Op code, Id result_type, const Words& operands);
  Id glsl(GLSLstd450 function, Id result_type, Words operands);
  /// An instruction without a result.
  void act(spv::Op code, const Words& operands = {}) { append(body_, code, operands); }
  /// Defines an id that is already in use, at the start of the first block. The instruction must
  /// depend on no value of the body.
  void at_entry(spv::Op code, Id result_type, Id result, const Words& operands);

  /// Gives that line to the next instructions of the block, if the module keeps lines.
  void mark_line(Location location);

  void begin_block(Id label);
  Id current_block() const { return block_; }

  /// A phi whose second value is not known yet. `set_back_edge` takes the place that this returns.
  std::pair<Id, size_t> loop_phi(Id result_type, Id first, Id from_block);
  void set_back_edge(size_t place, Id value, Id from_block);

  /// The whole module, as SPIR-V 1.5.
  Words finish(std::string_view entry_name);

 private:
  /// A type, if `result_type` is 0, or a constant.
  Id declare(spv::Op code, Id result_type, const Words& operands);

  bool source_lines_;
  Id next_id_ = 1;
  Id function_ = new_id();
  Id glsl_ = 0;
  Id block_ = 0;
  std::set<spv::Capability> capabilities_;
  std::map<Words, Id> declared_;
  std::map<Id, u64> constant_bits_;
  std::map<spv::BuiltIn, Id> built_ins_;
  std::map<std::string_view, Id> files_;
  Words interface_;
  Words modes_;
  Words strings_;
  Words decorations_;
  Words declarations_;
  Words local_variables_;
  Words entry_;
  Words body_;
};

}  // namespace kiln::spirv
