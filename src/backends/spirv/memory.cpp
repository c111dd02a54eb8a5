// Accesses, under the Vulkan memory model. An access whose mask is false is skipped.

#include <algorithm>
#include <cstddef>

#include "backends/spirv/emitter.hpp"
#include "backends/spirv/lanewise.hpp"

namespace kiln::spirv {
namespace {

using ir::Inst;
using ir::Op;
using ir::Space;
using S = spv::Op;

constexpr u64 max_vector_lanes = 4;
constexpr u64 max_vector_bytes = 16;

spv::StorageClass storage_of(Space space) {
  return space == Space::global     ? spv::StorageClass::PhysicalStorageBuffer
         : space == Space::shared   ? spv::StorageClass::Workgroup
         : space == Space::constant ? spv::StorageClass::Private
                                    : spv::StorageClass::Function;
}

S atomic_op(Op op, Scalar type) {
  const std::map<Op, S> ops = {
      {Op::atomic_load, S::OpAtomicLoad},
      {Op::atomic_store, S::OpAtomicStore},
      {Op::atomic_add, is_float(type) ? S::OpAtomicFAddEXT : S::OpAtomicIAdd},
      {Op::atomic_min, is_signed(type) ? S::OpAtomicSMin : S::OpAtomicUMin},
      {Op::atomic_max, is_signed(type) ? S::OpAtomicSMax : S::OpAtomicUMax},
      {Op::atomic_and, S::OpAtomicAnd},
      {Op::atomic_or, S::OpAtomicOr},
      {Op::atomic_xor, S::OpAtomicXor},
      {Op::atomic_exchange, S::OpAtomicExchange},
      {Op::atomic_compare_exchange, S::OpAtomicCompareExchange}};
  return ops.at(op);
}

}  // namespace

Id Emitter::declare_array(const Inst& array) {
  const ir::Type type = kernel_.type(array.result());
  if (type.space == Space::constant) {
    const std::string& bytes = ir::table_bytes(kernel_, array);
    Words words(std::max<size_t>(bytes.size() / sizeof(u32), 1));
    std::ranges::copy(bytes, reinterpret_cast<char*>(words.data()));
    return m_.table(words);
  }
  return m_.variable(storage_of(type.space),
                     m_.array(m_.type(type.scalar, type.width),
                              std::max<u64>(array.as<ir::Allocation>().length, 1)));
}

Id Emitter::unless_padding(Id mask) {
  if (is_unit_ == 0) {
    return mask;
  }
  return m_.bits(mask) == 1 ? is_unit_
                            : m_.op(S::OpLogicalAnd, m_.type(Scalar::boolean), {mask, is_unit_});
}

bool Emitter::others_may_write(ir::Value root) const {
  return kernel_.type(root).space != Space::local &&
         std::ranges::any_of(effects_.written, [&](ir::Value written) {
           return ir::may_alias(kernel_, root, written);
         });
}

Words Emitter::access(const Inst& inst) {
  const ir::Type type = ir::accessed_type(kernel_, inst);
  const bool is_mirrored = is_unit_ != 0 && others_may_write(inst.operands[0]);
  const Id mask = scalar(inst.mask());
  Words result = when(is_mirrored ? unless_padding(mask) : mask, type.scalar, [&] {
    return ir::has_effect(inst.op, ir::atomic) ? atomic(inst, type) : load_or_store(inst, type);
  });
  for (Id& lane : result) {
    lane = is_mirrored ? shuffle(lane, type.scalar, mirrored_lane_) : lane;
  }
  return result;
}

Id Emitter::pointer_to(Id address, u64 byte_offset, ir::Type pointee) {
  if (byte_offset != 0) {
    address =
        m_.op(S::OpIAdd, m_.type(Scalar::u64), {address, m_.constant(Scalar::u64, byte_offset)});
  }
  if (bit_width(pointee.scalar) < 32) {
    m_.require(bit_width(pointee.scalar) == 8 ? spv::Capability::StorageBuffer8BitAccess
                                              : spv::Capability::StorageBuffer16BitAccess);
  }
  const Id type = m_.pointer(storage_of(Space::global), m_.type(pointee.scalar, pointee.width));
  return m_.op(S::OpConvertUToPtr, type, {address});
}

/// An address is computed as an integer, since a driver may do an access chain in 32 bits.
Id Emitter::locate(const Inst& access, ir::Type part, u64 byte_offset) {
  const ir::Value root = access.operands[0];
  const Space space = kernel_.type(root).space;
  const Id index = scalar(access.operands[1]);
  if (space != Space::global) {
    return m_.op(S::OpAccessChain, m_.pointer(storage_of(space), m_.type(part.scalar, part.width)),
                 {scalar(root), resize_integer(m_, index, Scalar::i64, Scalar::u32)});
  }
  const Id wide = m_.type(Scalar::u64);
  const Id offset = m_.op(S::OpIMul, wide, {index, m_.constant(Scalar::u64, access.pitch())});
  return pointer_to(m_.op(S::OpIAdd, wide, {launch_word(first_word(root)), offset}), byte_offset,
                    part);
}

Words Emitter::load_or_store(const Inst& inst, ir::Type type) {
  const ir::Value root = inst.operands[0];
  const u64 lane_bytes = size_of({type.scalar});
  const u32 width =
      u32(std::min({u64(type.width), max_vector_lanes, max_vector_bytes / lane_bytes}));
  const ir::Type part(type.scalar, u8(width));
  const Id part_type = m_.type(type.scalar, width);

  // Barriers and atomics order only the accesses that are not private.
  Words manner = {others_may_write(root) ? u32(spv::MemoryAccessMask::NonPrivatePointer) : 0};
  if (kernel_.type(root).space == Space::global) {
    manner[0] |= u32(spv::MemoryAccessMask::Aligned);
    manner.push_back(
        u32(std::min<u64>({inst.pitch(), ir::root_alignment(kernel_, root), width * lane_bytes})));
  }

  Words loaded;
  for (u32 first = 0; first < type.width; first += width) {
    Words operands = {locate(inst, part, first * lane_bytes)};
    if (inst.op == Op::store) {
      const Words all = lanes(inst.operands[2]);
      const Words some(all.begin() + first, all.begin() + first + width);
      operands.push_back(width == 1 ? some[0] : m_.op(S::OpCompositeConstruct, part_type, some));
    }
    operands.insert(operands.end(), manner.begin(), manner.end());
    if (inst.op == Op::store) {
      m_.act(S::OpStore, operands);
      continue;
    }
    const Id whole = m_.op(S::OpLoad, part_type, operands);
    for (u32 lane = 0; lane < width; ++lane) {
      loaded.push_back(
          width == 1 ? whole : m_.op(S::OpCompositeExtract, m_.type(type.scalar), {whole, lane}));
    }
  }
  return loaded;
}

/// Whether the kernel acquires or releases beyond its cube. A barrier must then pass that on to the
/// other units, and so needs a memory scope beyond the cube. With the cube's scope it would need
/// availability and visibility chains, which are an optional feature.
bool Emitter::orders_cubes() const {
  return ir::contains(kernel_.body, [](const Inst& inst) {
    return inst.order() != Order::relaxed && inst.scope() > Scope::cube;
  });
}

Id Emitter::semantics(bool acquires, bool releases) {
  using M = spv::MemorySemanticsMask;
  if (!acquires && !releases) {
    return m_.word(0);
  }
  const bool writes_buffers = std::ranges::any_of(
      effects_.written, [&](ir::Value root) { return kernel_.type(root).space == Space::global; });
  const M order = !acquires ? M::Release : !releases ? M::Acquire : M::AcquireRelease;
  return m_.word(u32(order) | u32(M::WorkgroupMemory) |
                 (writes_buffers ? u32(M::UniformMemory) : 0) |
                 (acquires ? u32(M::MakeVisible) : 0) | (releases ? u32(M::MakeAvailable) : 0));
}

Words Emitter::atomic(const Inst& inst, ir::Type type) {
  if (bit_width(type.scalar) == 64) {
    m_.require(spv::Capability::Int64Atomics);
  }
  if (is_float(type.scalar)) {
    m_.require(spv::Capability::AtomicFloat32AddEXT);
  }
  const bool acquires = ir::acquires(inst.order());
  const bool releases = ir::releases(inst.order());
  // The queue family holds every unit of a launch, and unlike the device needs no feature.
  const bool within_cube =
      inst.scope() <= Scope::cube ||
      (kernel_.type(inst.operands[0]).space == Space::shared && inst.order() == Order::relaxed);
  Words operands = {locate(inst, type, 0),
                    scope(within_cube ? spv::Scope::Workgroup : spv::Scope::QueueFamily),
                    semantics(acquires, releases)};
  if (inst.op == Op::atomic_compare_exchange) {
    operands.insert(operands.end(), {semantics(acquires, false), scalar(inst.operands[3])});
  }
  if (inst.op != Op::atomic_load) {
    operands.push_back(scalar(inst.operands[2]));
  }
  const S code = atomic_op(inst.op, type.scalar);
  if (inst.op == Op::atomic_store) {
    m_.act(code, operands);
    return {};
  }
  return {m_.op(code, m_.type(type.scalar), operands)};
}

void Emitter::fence(const Inst& inst) {
  m_.act(S::OpMemoryBarrier,
         {scope(inst.scope() <= Scope::cube ? spv::Scope::Workgroup : spv::Scope::QueueFamily),
          semantics(ir::acquires(inst.order()), ir::releases(inst.order()))});
}

/// The first unit to claim the record fills it in.
void Emitter::report(const Inst& inst) {
  const Id record = launch_word(word_fault_record);
  const auto put = [&](size_t offset, Scalar type, Id value) {
    m_.act(S::OpStore, {pointer_to(record, offset, type), value,
                        u32(spv::MemoryAccessMask::Aligned), u32(size_of({type}))});
  };
  const auto fill_in = [&] {
    put(offsetof(FaultRecord, tag), Scalar::u64, launch_word(word_fault_tag));
    put(offsetof(FaultRecord, site), Scalar::u32,
        m_.op(S::OpUConvert, m_.type(Scalar::u32), {scalar(inst.operands[4])}));
    put(offsetof(FaultRecord, index), Scalar::i64, scalar(inst.operands[0]));
    put(offsetof(FaultRecord, size), Scalar::i64, scalar(inst.operands[1]));
    put(offsetof(FaultRecord, cube), Scalar::i64, scalar(inst.operands[2]));
    put(offsetof(FaultRecord, unit), Scalar::i64, scalar(inst.operands[3]));
    return Words();
  };
  when(scalar(inst.mask()), Scalar::boolean, [&] {
    const Id earlier = m_.op(S::OpAtomicExchange, m_.type(Scalar::u32),
                             {pointer_to(record, offsetof(FaultRecord, claim), Scalar::u32),
                              scope(spv::Scope::QueueFamily), semantics(false, false), m_.word(1)});
    return when(m_.op(S::OpIEqual, m_.type(Scalar::boolean), {earlier, m_.word(0)}),
                Scalar::boolean, fill_in);
  });
}

}  // namespace kiln::spirv
