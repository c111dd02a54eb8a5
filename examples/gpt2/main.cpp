// Continues texts with GPT-2, on the device that KILN_DEVICE names or else the best.

#include "common/files.hpp"
#include "common/generate.hpp"
#include "model.hpp"

namespace gpt2 {
namespace {

constexpr std::string_view usage = R"(Usage: example_gpt2 [OPTIONS] FOLDER PROMPT...

FOLDER holds config.json, model.safetensors, vocab.json and merges.txt.)";

void run(const common::Options& options) {
  const common::Tokenizer tokenizer = read_tokenizer(options.model);
  const auto config_file = options.model / "config.json";
  const Config config = read_config(config_file);
  if (config.vocabulary != std::ssize(tokenizer.bytes))
    common::fail(config_file, "vocab_size is " + std::to_string(config.vocabulary) +
                                  ", and vocab.json has " + std::to_string(tokenizer.bytes.size()) +
                                  " tokens");
  common::continue_prompts(options, tokenizer, config.positions, [&](const kiln::Device& device) {
    return load_model(device, config, Safetensors(options.model / "model.safetensors"));
  });
}

}  // namespace
}  // namespace gpt2

int main(int count, char** words) {
  return common::run_program({"gpt2", gpt2::usage, gpt2::run}, count, words);
}
