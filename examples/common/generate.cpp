#include "generate.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <iostream>
#include <kiln/ahead_of_time.hpp>
#include <utility>

#include "files.hpp"

namespace common {
namespace {

/// A file that an option may name. Without a name it takes nothing.
class OutputFile {
 public:
  explicit OutputFile(std::filesystem::path file) : file_(std::move(file)) {
    if (is_wanted())
      out_.open(file_, std::ios::binary);
  }

  bool is_wanted() const { return !file_.empty(); }
  void write(std::span<const std::byte> bytes) {
    const auto* data = reinterpret_cast<const char*>(bytes.data());
    if (is_wanted() && !out_.write(data, std::ssize(bytes)).flush())
      fail(file_, "it cannot be written");
  }

 private:
  std::filesystem::path file_;
  std::ofstream out_;
};

class Generator {
 public:
  Generator(const Options& options, const Tokenizer& tokenizer)
      : options_(options), tokenizer_(tokenizer), logits_(options.logits), times_(options.times) {}

  /// A token as it is printed.
  std::string shown(int token) const {
    return options_.prints_numbers ? std::to_string(token) + " " : tokenizer_.bytes.at(token);
  }

  /// Continues one batch. It prints the first text as it grows, and adds to the others.
  void run(const Model& model, std::span<const std::vector<int>> prompts,
           std::span<std::string> texts) {
    using Clock = std::chrono::steady_clock;
    const Clock::time_point start = Clock::now();
    Batch batch(model, prompts, options_.chunk, options_.tokens - 1);
    std::vector<bool> has_ended(prompts.size());
    std::vector<double> seconds;
    while (std::ssize(seconds) < options_.tokens && std::ranges::count(has_ended, false) > 0) {
      if (seconds.empty())
        check_finite(batch.logits());
      else
        batch.advance();
      const std::vector<int> chosen = batch.chosen();
      seconds.push_back(std::chrono::duration<double>(Clock::now() - start).count());
      for (std::size_t text = 0; text < chosen.size(); ++text) {
        has_ended[text] = has_ended[text] || std::ranges::count(tokenizer_.ends, chosen[text]) > 0;
        if (!has_ended[text])
          texts[text] += shown(chosen[text]);
      }
      std::cout << std::exchange(texts[0], "") << std::flush;
      if (logits_.is_wanted()) {
        const std::vector<float> logits = batch.logits();
        logits_.write(std::as_bytes(std::span(logits)));
      }
    }
    note(seconds, std::ssize(prompts));
  }

  void print_speed(const kiln::Device& device) const {
    if (timed_tokens_ > 0)
      std::fprintf(stderr, "%.2f tokens a second on %s\n", double(timed_tokens_) / timed_seconds_,
                   device.name().c_str());
  }

 private:
  void check_finite(const std::vector<float>& logits) const {
    if (!std::ranges::all_of(logits, [](float logit) { return std::isfinite(logit); }))
      fail(options_.model, "its logits are not finite, so its weights may be damaged");
  }

  void note(const std::vector<double>& seconds, Index texts) {
    std::string line;
    for (const double time : seconds)
      line += std::to_string(time) + " ";
    line.back() = '\n';
    times_.write(std::as_bytes(std::span(line)));
    // The first two tokens wait for the prompt, and for kernels to be compiled.
    if (seconds.size() > 2) {
      timed_tokens_ += (std::ssize(seconds) - 2) * texts;
      timed_seconds_ += seconds.back() - seconds[1];
    }
  }

  const Options& options_;
  const Tokenizer& tokenizer_;
  OutputFile logits_;
  OutputFile times_;
  Index timed_tokens_ = 0;
  double timed_seconds_ = 0;
};

/// Gives an empty prompt the start token, and checks that the text will fit.
void prepare(std::vector<int>& prompt, const Tokenizer& tokenizer, int more, Index positions) {
  if (prompt.empty() && !tokenizer.start)
    throw std::runtime_error("a prompt is empty, and the model has no token that starts a text.");
  if (prompt.empty())
    prompt.push_back(*tokenizer.start);
  // The last new token is never read.
  if (std::ssize(prompt) + more - 1 > positions)
    throw std::runtime_error("a prompt of " + std::to_string(prompt.size()) + " tokens and " +
                             std::to_string(more) + " new ones do not fit the model's " +
                             std::to_string(positions) + " positions.");
}

/// Makes every call that these prompts lead to, and reads no result.
void rehearse(const Model& model, std::span<const std::vector<int>> prompts,
              const Options& options) {
  for (std::size_t first = 0; first < prompts.size(); first += options.batch) {
    const std::size_t count = std::min<std::size_t>(options.batch, prompts.size() - first);
    Batch(model, prompts.subspan(first, count), options.chunk, options.tokens).advance();
  }
}

void print_lines(std::span<const std::string> texts) {
  for (const std::string& text : texts)
    std::cout << text << '\n';
  std::cout << std::flush;
}

}  // namespace

void continue_prompts(const Options& options, const Tokenizer& tokenizer, Index positions,
                      const std::function<Model(const kiln::Device&)>& load) {
  Generator generator(options, tokenizer);
  std::vector<std::vector<int>> prompts;
  std::vector<std::string> texts;
  for (const std::string& prompt : options.prompts) {
    prompts.push_back(tokenizer.encode(prompt));
    texts.push_back(options.prints_numbers ? "" : prompt);
    if (options.prints_numbers) {
      for (const int token : prompts.back())
        texts.back() += generator.shown(token);
    }
  }
  if (options.tokens == 0) {
    print_lines(texts);
    return;
  }

  for (std::vector<int>& prompt : prompts)
    prepare(prompt, tokenizer, options.tokens, positions);
  if (!options.targets.empty()) {
    kiln::build_routines(
        options.module, kiln::targets_named(options.targets),
        [&](const kiln::Device& device) { rehearse(load(device), prompts, options); });
    return;
  }
  if (!options.module.empty())
    kiln::load_routines(options.module);
  const Model model = load(kiln::Device::open());
  for (std::size_t first = 0; first < prompts.size(); first += options.batch) {
    const std::size_t count = std::min<std::size_t>(options.batch, prompts.size() - first);
    const std::span batch = std::span(texts).subspan(first, count);
    generator.run(model, std::span(prompts).subspan(first, count), batch);
    print_lines(batch);
  }
  generator.print_speed(model.device);
}

}  // namespace common
