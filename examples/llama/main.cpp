// Continues texts with a Llama, on the device that KILN_DEVICE names or else the best.

#include "common/generate.hpp"
#include "model.hpp"
#include "vocabulary.hpp"

namespace llama {
namespace {

constexpr std::string_view usage = R"(Usage: example_llama [OPTIONS] FILE PROMPT...

FILE is a GGUF file of the architecture llama. A prompt may spell special tokens.)";

void run(const common::Options& options) {
  const Gguf file(options.model);
  const Config config = read_config(file);
  common::continue_prompts(
      options, read_tokenizer(file), config.positions,
      [&](const kiln::Device& device) { return load_model(device, config, file); });
}

}  // namespace
}  // namespace llama

int main(int count, char** words) {
  return common::run_program({"llama", llama::usage, llama::run}, count, words);
}
