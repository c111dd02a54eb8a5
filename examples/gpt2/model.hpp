#pragma once

// GPT-2 on a device, in f32.

#include "common/batch.hpp"
#include "files.hpp"

namespace gpt2 {

common::Model load_model(const kiln::Device& device, const Config& config, const Safetensors& file);

}  // namespace gpt2
