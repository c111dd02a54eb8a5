#pragma once

// SPIR-V as a driver gets it.

#include <algorithm>
#include <cstring>
#include <spirv/unified1/spirv.hpp11>

#include "frontend/building/stored_variant.hpp"
#include "kiln/kiln.hpp"

namespace test {

/// As `kiln build` compiles a kernel whose parameters are all buffers.
template <class... Params>
kiln::detail::StoredVariant stored_for(const kiln::Kernel<Params...>& kernel,
                                       const kiln::Target& target, kiln::u32 cube_dim) {
  using namespace kiln;
  std::vector<detail::ArgumentFacts> facts;
  for (const detail::ParamInfo& param : kernel.state().params()) {
    facts.push_back({.type = {param.type.scalar}, .alignment = 16});
  }
  return detail::compile_to_store(kernel.state(),
                                  {&target, {cube_dim, 1, 1}, true, true, {}, facts});
}

inline std::vector<spv::Op> ops_of(const kiln::Binary& binary) {
  std::vector<kiln::u32> words(binary.code.size() / sizeof(kiln::u32));
  std::memcpy(words.data(), binary.code.data(), binary.code.size());
  std::vector<spv::Op> ops;
  for (size_t at = 5; at < words.size(); at += words[at] >> spv::WordCountShift) {
    ops.push_back(spv::Op(words[at] & spv::OpCodeMask));
  }
  return ops;
}

inline int count_ops(const kiln::Binary& binary, spv::Op op) {
  return int(std::ranges::count(ops_of(binary), op));
}

}  // namespace test
