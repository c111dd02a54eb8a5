#pragma once

#include "backends/spirv/module.hpp"

namespace kiln::spirv {

/// Asks that lanes stay together wherever the source has them together.
///
/// SPV_KHR_maximal_reconvergence is newer than the SPIRV-Tools that Kiln is built with, so this
/// comes after a module has been validated and disassembled. In the tests, the Khronos layer
/// validates it.
void ask_for_maximal_reconvergence(Words& module);

}  // namespace kiln::spirv
