#include "backends/spirv/reconvergence.hpp"

namespace kiln::spirv {
namespace {

constexpr u32 maximally_reconverges = 6023;
constexpr size_t header_words = 5;

template <class Test>
Words::iterator first_where(Words& module, const Test& test) {
  auto inst = module.begin() + header_words;
  while (!test(spv::Op(*inst & spv::OpCodeMask))) {
    inst += *inst >> spv::WordCountShift;
  }
  return inst;
}

}  // namespace

void ask_for_maximal_reconvergence(Words& module) {
  const auto modes = first_where(module, [](spv::Op op) { return op == spv::Op::OpExecutionMode; });
  Words mode;
  append(mode, spv::Op::OpExecutionMode, {modes[1], maximally_reconverges});
  module.insert(modes, mode.begin(), mode.end());

  Words extension;
  append(extension, spv::Op::OpExtension, text_words("SPV_KHR_maximal_reconvergence"));
  module.insert(first_where(module, [](spv::Op op) { return op != spv::Op::OpCapability; }),
                extension.begin(), extension.end());
}

}  // namespace kiln::spirv
