#include "code_object.hpp"

#include <elf.h>
#include <llvm/BinaryFormat/MsgPackDocument.h>

#include <cstring>
#include <stdexcept>

namespace stand_in {
namespace {

constexpr unsigned char os_abi_hsa = 64;
constexpr unsigned char abi_of_version_5 = 3;
constexpr std::uint32_t metadata_note = 32;

void require(bool holds, const char* problem) {
  if (!holds) {
    throw std::runtime_error(problem);
  }
}

template <class T>
T read(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

CodeObject read_metadata(llvm::StringRef blob) {
  llvm::msgpack::Document document;
  require(document.readFromBlob(blob, false), "the metadata is not MessagePack");
  auto& root = document.getRoot().getMap();
  require(root["amdhsa.kernels"].getArray().size() == 1, "there is not exactly one kernel");
  auto& kernel = root["amdhsa.kernels"].getArray()[0].getMap();
  CodeObject object{root["amdhsa.target"].getString().str(),
                    kernel[".name"].getString().str(),
                    {},
                    kernel[".kernarg_segment_size"].getUInt(),
                    kernel[".max_flat_workgroup_size"].getUInt(),
                    kernel[".group_segment_fixed_size"].getUInt()};
  for (auto& node : kernel[".args"].getArray()) {
    auto& argument = node.getMap();
    object.arguments.push_back({argument[".offset"].getUInt(), argument[".size"].getUInt(),
                                argument[".value_kind"].getString().str()});
  }
  return object;
}

}  // namespace

CodeObject read_code_object(const void* image) {
  const auto* bytes = static_cast<const char*>(image);
  require(std::memcmp(bytes, ELFMAG, SELFMAG) == 0, "it is not ELF");
  const auto header = read<Elf64_Ehdr>(bytes);
  require(header.e_machine == EM_AMDGPU && header.e_ident[EI_OSABI] == os_abi_hsa,
          "it is not for an AMD GPU");
  require(header.e_type == ET_DYN, "it is not linked");
  require(header.e_ident[EI_ABIVERSION] == abi_of_version_5, "its version is not 5");
  CodeObject object;
  for (size_t i = 0; i < header.e_shnum; ++i) {
    const auto section = read<Elf64_Shdr>(bytes + header.e_shoff + i * header.e_shentsize);
    const char* start = bytes + section.sh_offset;
    for (size_t at = sizeof(Elf64_Sym); section.sh_type == SHT_DYNSYM && at < section.sh_size;
         at += sizeof(Elf64_Sym)) {
      require(read<Elf64_Sym>(start + at).st_shndx != SHN_UNDEF, "a symbol is undefined");
    }
    if (section.sh_type == SHT_NOTE && read<Elf64_Nhdr>(start).n_type == metadata_note) {
      const auto note = read<Elf64_Nhdr>(start);
      object =
          read_metadata({start + sizeof note + (note.n_namesz + 3) / 4 * size_t{4}, note.n_descsz});
    }
  }
  require(!object.kernel.empty(), "it has no metadata");
  return object;
}

}  // namespace stand_in
