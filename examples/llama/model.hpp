#pragma once

// A Llama on a device. Its activations are f32, and its cache of keys and values is f16.

#include "common/batch.hpp"
#include "config.hpp"

namespace llama {

common::Model load_model(const kiln::Device& device, const Config& config, const Gguf& file);

}  // namespace llama
