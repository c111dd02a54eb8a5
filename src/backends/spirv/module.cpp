#include "backends/spirv/module.hpp"

#include <cstring>

#include "backends/spirv/matrices.hpp"

namespace kiln::spirv {
namespace {

using spv::Capability;
using spv::Op;

constexpr u32 version_1_5 = 0x00010500;

Words joined(Words first, const Words& rest) {
  first.insert(first.end(), rest.begin(), rest.end());
  return first;
}

}  // namespace

void append(Words& stream, Op op, const Words& operands) {
  stream.push_back(u32(operands.size() + 1) << spv::WordCountShift | u32(op));
  stream.insert(stream.end(), operands.begin(), operands.end());
}

Words text_words(std::string_view text) {
  Words words(text.size() / sizeof(u32) + 1);
  std::memcpy(words.data(), text.data(), text.size());
  return words;
}

Id Module::declare(Op code, Id result_type, const Words& operands) {
  Id& id = declared_[joined({u32(code), result_type}, operands)];
  if (id == 0) {
    id = new_id();
    append(declarations_, code,
           joined(result_type == 0 ? Words{id} : Words{result_type, id}, operands));
  }
  return id;
}

Id Module::type(Scalar scalar, u32 lanes) {
  if (lanes > 1) {
    return declare(Op::OpTypeVector, 0, {type(scalar), lanes});
  }
  if (scalar == Scalar::boolean) {
    return declare(Op::OpTypeBool, 0, {});
  }
  const u32 width = bit_width(scalar);
  if (width != 32) {
    require(is_float(scalar) ? (width == 16 ? Capability::Float16 : Capability::Float64)
            : width == 64    ? Capability::Int64
            : width == 16    ? Capability::Int16
                             : Capability::Int8);
  }
  return is_float(scalar) ? declare(Op::OpTypeFloat, 0, {width})
                          : declare(Op::OpTypeInt, 0, {width, 0});
}

bool Module::has_type(Scalar floating) const {
  return declared_.contains({u32(Op::OpTypeFloat), 0, bit_width(floating)});
}

Id Module::pointer(spv::StorageClass storage, Id pointee) {
  if (storage == spv::StorageClass::PhysicalStorageBuffer) {
    require(Capability::PhysicalStorageBufferAddresses);
  }
  return declare(Op::OpTypePointer, 0, {u32(storage), pointee});
}

Id Module::array(Id element, u64 length) {
  return declare(Op::OpTypeArray, 0, {element, word(u32(length))});
}

Id Module::matrix(Scalar element, u32 rows, u32 columns, u32 use) {
  require(matrix_capability);
  return declare(
      op_type_matrix, 0,
      {type(element), word(u32(spv::Scope::Subgroup)), word(rows), word(columns), word(use)});
}

Id Module::block_of_words(size_t count) {
  const Id block = declare(Op::OpTypeStruct, 0, Words(count, type(Scalar::u64)));
  decorate(block, spv::Decoration::Block);
  for (u32 member = 0; member < count; ++member) {
    append(decorations_, Op::OpMemberDecorate,
           {block, member, u32(spv::Decoration::Offset), u32(member * sizeof(u64))});
  }
  return block;
}

Id Module::constant(Scalar scalar, u64 bits) {
  const Id of_type = type(scalar);
  Id id = 0;
  if (scalar == Scalar::boolean) {
    id = declare(bits != 0 ? Op::OpConstantTrue : Op::OpConstantFalse, of_type, {});
  } else {
    id = declare(Op::OpConstant, of_type,
                 bit_width(scalar) == 64 ? Words{u32(bits), u32(bits >> 32)} : Words{u32(bits)});
  }
  constant_bits_[id] = bits;
  return id;
}

std::optional<u64> Module::bits(Id id) const {
  const auto found = constant_bits_.find(id);
  return found == constant_bits_.end() ? std::nullopt : std::optional(found->second);
}

Id Module::variable(spv::StorageClass storage, Id pointee) {
  const Id of_type = pointer(storage, pointee);
  const Id id = new_id();
  const bool is_local = storage == spv::StorageClass::Function;
  append(is_local ? local_variables_ : declarations_, Op::OpVariable, {of_type, id, u32(storage)});
  if (!is_local) {
    interface_.push_back(id);
  }
  return id;
}

Id Module::table(Words numbers) {
  constexpr auto storage = spv::StorageClass::Private;
  const Id of_type = array(type(Scalar::u32), numbers.size());
  for (u32& number : numbers) {
    number = word(number);
  }
  const Id contents = declare(Op::OpConstantComposite, of_type, numbers);
  const Id pointer_type = pointer(storage, of_type);
  const Id id = new_id();
  append(declarations_, Op::OpVariable, {pointer_type, id, u32(storage), contents});
  interface_.push_back(id);
  return id;
}

Id Module::built_in(spv::BuiltIn which, Id pointee) {
  Id& id = built_ins_[which];
  if (id == 0) {
    id = variable(spv::StorageClass::Input, pointee);
    decorate(id, spv::Decoration::BuiltIn, {u32(which)});
  }
  return op(Op::OpLoad, pointee, {id});
}

void Module::set_mode(spv::ExecutionMode mode, const Words& operands) {
  append(modes_, Op::OpExecutionMode, joined({function_, u32(mode)}, operands));
}

void Module::decorate(Id id, spv::Decoration decoration, const Words& operands) {
  append(decorations_, Op::OpDecorate, joined({id, u32(decoration)}, operands));
}

Id Module::op(Op code, Id result_type, const Words& operands) {
  const Id id = new_id();
  append(body_, code, joined({result_type, id}, operands));
  return id;
}

Id Module::glsl(GLSLstd450 function, Id result_type, Words operands) {
  glsl_ = glsl_ != 0 ? glsl_ : new_id();
  operands.insert(operands.begin(), {glsl_, u32(function)});
  return op(Op::OpExtInst, result_type, operands);
}

void Module::at_entry(Op code, Id result_type, Id result, const Words& operands) {
  append(entry_, code, joined({result_type, result}, operands));
}

void Module::mark_line(Location location) {
  if (!source_lines_ || location.file.empty()) {
    return;
  }
  Id& file = files_[location.file];
  if (file == 0) {
    file = new_id();
    append(strings_, Op::OpString, joined({file}, text_words(location.file)));
  }
  append(body_, Op::OpLine, {file, location.line, 0});
}

void Module::begin_block(Id label) {
  // The first label stands before the variables.
  append(block_ == 0 ? local_variables_ : body_, Op::OpLabel, {label});
  block_ = label;
}

std::pair<Id, size_t> Module::loop_phi(Id result_type, Id first, Id from_block) {
  const Id id = op(Op::OpPhi, result_type, {first, from_block, 0, 0});
  return {id, body_.size() - 2};
}

void Module::set_back_edge(size_t place, Id value, Id from_block) {
  body_[place] = value;
  body_[place + 1] = from_block;
}

Words Module::finish(std::string_view entry_name) {
  const Id nothing = declare(Op::OpTypeVoid, 0, {});
  const Id signature = declare(Op::OpTypeFunction, 0, {nothing});
  require(Capability::Shader);
  require(Capability::VulkanMemoryModel);
  const auto addressing = capabilities_.contains(Capability::PhysicalStorageBufferAddresses)
                              ? spv::AddressingModel::PhysicalStorageBuffer64
                              : spv::AddressingModel::Logical;

  Words all = {spv::MagicNumber, version_1_5, 0, next_id_, 0};
  for (const Capability capability : capabilities_) {
    append(all, Op::OpCapability, {u32(capability)});
  }
  if (capabilities_.contains(Capability::AtomicFloat32AddEXT)) {
    append(all, Op::OpExtension, text_words("SPV_EXT_shader_atomic_float_add"));
  }
  if (capabilities_.contains(matrix_capability)) {
    append(all, Op::OpExtension, text_words("SPV_KHR_cooperative_matrix"));
  }
  if (glsl_ != 0) {
    append(all, Op::OpExtInstImport, joined({glsl_}, text_words("GLSL.std.450")));
  }
  append(all, Op::OpMemoryModel, {u32(addressing), u32(spv::MemoryModel::Vulkan)});
  const Words entry = {u32(spv::ExecutionModel::GLCompute), function_};
  append(all, Op::OpEntryPoint, joined(joined(entry, text_words(entry_name)), interface_));
  for (const Words* section : {&modes_, &strings_, &decorations_, &declarations_}) {
    all = joined(std::move(all), *section);
  }
  append(all, Op::OpFunction, {nothing, function_, 0, signature});
  for (const Words* section : {&local_variables_, &entry_, &body_}) {
    all = joined(std::move(all), *section);
  }
  append(all, Op::OpFunctionEnd, {});
  return all;
}

}  // namespace kiln::spirv
