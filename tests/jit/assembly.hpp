#pragma once

#include "frontend/kernel_state.hpp"
#include "kiln/kiln.hpp"
#include "runtime/jit/compile.hpp"

namespace test {

/// A recording of a kernel whose parameters all have fixed types, for small grids and matrices.
template <class... Params>
kiln::ir::Function recording_of(const kiln::Kernel<Params...>& kernel, const kiln::Target& target,
                                std::array<kiln::u32, 3> cube) {
  using namespace kiln;
  std::vector<detail::ArgumentFacts> facts;
  for (const detail::ParamInfo& param : kernel.state().params()) {
    facts.push_back({.type = {param.type.scalar, u8(param.type.width)},
                     .alignment = param.kind == detail::ParamKind::scalar ? 1U : 16U});
    if (param.kind == detail::ParamKind::tensor) {
      facts.back().rank = 2;
      facts.back().unit_strides = 0b10;
    }
  }
  return kernel.state().record({&target, cube, true, true, {}, facts});
}

template <class... Params>
std::string stage_of(const kiln::Kernel<Params...>& kernel, const kiln::Target& target,
                     kiln::jit::Stage stage, std::array<kiln::u32, 3> cube = {256, 1, 1}) {
  std::string text;
  kiln::jit::compile(recording_of(kernel, target, cube), target,
                     {.stages = {stage},
                      .show = [&](kiln::jit::Stage, std::string_view, const std::string& shown) {
                        text = shown;
                      }});
  return text;
}

template <class... Params>
std::string assembly_of(const kiln::Kernel<Params...>& kernel, const kiln::Target& target,
                        kiln::u32 cube_dim = 256) {
  return stage_of(kernel, target, kiln::jit::Stage::assembly, {cube_dim, 1, 1});
}

template <class... Params>
std::string assembly_of(const kiln::Kernel<Params...>& kernel, const char* target) {
  return assembly_of(kernel, kiln::Target::named(target));
}

inline size_t count_of(std::string_view part, std::string_view text) {
  size_t count = 0;
  for (size_t at = text.find(part); at != text.npos; at = text.find(part, at + 1)) {
    ++count;
  }
  return count;
}

}  // namespace test
