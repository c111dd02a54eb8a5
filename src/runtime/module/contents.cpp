#include "runtime/module/contents.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "core/format.hpp"
#include "core/scalar.hpp"
#include "kiln/core/error.hpp"
#include "kiln/runtime/tensor.hpp"
#include "runtime/launch/launch.hpp"
#include "runtime/store/codec.hpp"

namespace kiln::detail {
namespace {

constexpr std::string_view magic = "kilnbin\n";
constexpr size_t checksum_bytes = 32;
constexpr size_t header_bytes = magic.size() + 2 * sizeof(u64) + checksum_bytes;

// What stored code was compiled against. See `module_version`.
static_assert(word_cube_count == 2 && word_first_argument == 8 && max_pushed_words == 16);
static_assert(sizeof(FaultRecord) == 48 && cpu_memory_alignment == 128);
static_assert(u8(Scalar::e2m1x2) == 21 && u8(Backend::spirv) == 3 && u8(Scope::group) == 2);
static_assert(u8(FaultKind::assertion) == 7 && u8(ParamKind::constant_object) == 4);

struct ModuleReader : codec::Reader {
  u64 version = 0;
};

struct FileHeader {
  u64 version = 0;
  u64 payload_size = 0;
};

void transfer_binary(codec::Writer& writer, const Binary& binary) {
  writer.text(encode(binary));
}

void transfer_binary(ModuleReader& reader, Binary& binary) {
  std::string bytes;
  reader.text(bytes);
  std::optional<Binary> decoded = decode(bytes, reader.version);
  reader.failed = reader.failed || !decoded;
  binary = std::move(decoded).value_or(Binary());
}

/// A number from `least` to `most`, which may be negative.
void transfer_within(codec::Writer& writer, int value, int least, int /*most*/) {
  writer.number(value - least);
}

void transfer_within(codec::Reader& reader, int& value, int least, int most) {
  reader.number(value, most - least);
  value += least;
}

void transfer_needs(auto& stream, auto& needs) {
  stream.text(needs.target);
  stream.number(needs.backend, Backend::spirv);
  stream.number(needs.plane_dim);
  stream.number(needs.shared_bytes);
  stream.length(needs.features);
  for (auto& feature : needs.features) {
    stream.text(feature);
  }
  stream.length(needs.matrix_shapes);
  for (auto& shape : needs.matrix_shapes) {
    for (auto* side : {&shape.m, &shape.n, &shape.k}) {
      stream.number(*side);
    }
    stream.number(shape.input, last_scalar);
    stream.number(shape.accumulator, last_scalar);
    stream.number(shape.scope, Scope::group);
  }
}

void transfer_variant(auto& stream, auto& variant, u64 version) {
  transfer_needs(stream, variant.needs);
  for (auto& extent : variant.cube) {
    stream.number(extent);
  }
  stream.number(variant.small);
  stream.number(variant.distinct);
  stream.number(variant.has_buffer_grid);
  stream.length(variant.arguments);
  for (auto& facts : variant.arguments) {
    stream.number(facts.type.scalar, last_scalar);
    stream.number(facts.type.width);
    stream.number(facts.type.struct_bytes);
    stream.number(facts.alignment);
    stream.number(facts.bits);
    stream.number(facts.rank, u8{max_rank});
    stream.number(facts.unit_strides);
    if (version >= 3) {
      stream.number(facts.has_aligned_rows);
    }
  }
  transfer_binary(stream, variant.binary);
  if (version >= 4) {
    stream.text(variant.digest);
  }
}

/// The one list of fields, for both directions.
void transfer(auto& stream, auto& module, u64 version) {
  stream.length(module);
  for (auto& kernel : module) {
    stream.text(kernel.name);
    if (version >= 4) {
      stream.number(kernel.is_routine);
    }
    stream.length(kernel.params);
    for (auto& param : kernel.params) {
      stream.number(param.kind,
                    kernel.is_routine ? ParamKind::constant_object : ParamKind::constant);
      stream.number(param.access, Access::inout);
      stream.number(param.type.scalar, last_scalar);
      transfer_within(stream, param.type.marker, -1, marker_count - 1);
      transfer_within(stream, param.type.width, -marker_count, 16);
      stream.number(param.type.struct_bytes);
      if (version >= 2) {
        stream.number(param.type.struct_fields);
      }
    }
    stream.length(kernel.variants);
    for (auto& variant : kernel.variants) {
      transfer_variant(stream, variant, version);
    }
  }
}

bool is_consistent(const KernelContents& kernel) {
  return kernel.params.size() <= max_parameters &&
         std::ranges::none_of(kernel.params, [](ParamInfo p) { return p.type.width == 0; }) &&
         std::ranges::all_of(kernel.variants, [&](const StoredVariant& variant) {
           return variant.arguments.size() == kernel.params.size();
         });
}

/// Checks the header with which `bytes` starts.
FileHeader read_header(std::string_view bytes, std::string_view subject) {
  if (bytes.empty() || !bytes.starts_with(magic.substr(0, bytes.size()))) {
    throw UsageError(format("{} is {}not a module of Kiln's. Make one with kiln build.", subject,
                            bytes.empty() ? "empty, so it is " : ""));
  }
  codec::Reader reader{bytes};
  u64 version = 0;
  u64 size = 0;
  reader.take(magic.size());
  reader.number(version);
  if (!reader.failed && (version == 0 || version > module_version)) {
    throw UsageError(
        format("{} has format version {}, and this Kiln reads up to version {}. Use a newer Kiln, "
               "or build the file with this one.",
               subject, version, module_version));
  }
  reader.number(size);
  if (bytes.size() < header_bytes) {
    throw UsageError(format("{} is truncated: it ends after {} bytes, inside its header.", subject,
                            bytes.size()));
  }
  return {version, size};
}

}  // namespace

std::string encode_module(const ModuleContents& module) {
  codec::Writer payload;
  transfer(payload, module, module_version);
  codec::Writer header{std::string(magic)};
  header.number(module_version);
  header.number(payload.bytes.size());
  return header.bytes + codec::checksum(payload.bytes) + payload.bytes;
}

ModuleContents decode_module(std::string_view bytes, std::string_view subject) {
  const auto [version, size] = read_header(bytes, subject);
  const std::string_view payload = bytes.substr(header_bytes);
  if (payload.size() < size) {
    throw UsageError(format("{} is truncated: {} bytes follow its header, which promises {}.",
                            subject, payload.size(), size));
  }
  if (payload.size() > size ||
      bytes.substr(header_bytes - checksum_bytes, checksum_bytes) != codec::checksum(payload)) {
    throw UsageError(format("{} is damaged: its contents do not match its checksum.", subject));
  }
  ModuleReader reader{{payload}, version};
  ModuleContents module;
  transfer(reader, module, version);
  if (reader.failed || !reader.rest.empty() || !std::ranges::all_of(module, is_consistent)) {
    throw UsageError(format("{} is malformed, though its checksum fits.", subject));
  }
  return module;
}

ModuleContents read_module(const std::string& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  std::string bytes;
  const auto read = [&](u64 count) {
    std::array<char, 4096> block;
    while (file && count > 0 && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
      const size_t got = std::fread(block.data(), 1, std::min(count, block.size()), file.get());
      bytes.append(block.data(), got);
      count -= got;
    }
    if (!file || std::ferror(file.get()) != 0) {
      throw UsageError(
          format("cannot read '{}': {}.", path, std::generic_category().message(errno)));
    }
  };
  read(header_bytes);
  read(read_header(bytes, path).payload_size);
  // One more byte, to see whether the file ends there.
  read(1);
  return decode_module(bytes, path);
}

}  // namespace kiln::detail
