#include "batch.hpp"

#include <algorithm>
#include <kiln/kernels/elementwise.hpp>
#include <kiln/kernels/reductions.hpp>

namespace common {

using namespace kiln;

Batch::Batch(const Model& model, std::span<const std::vector<int>> prompts, Index chunk, Index more)
    : stream_(model.device.stream()),
      lengths_(stream_.empty<i32>({std::ssize(prompts)})),
      logits_(stream_.empty<f32>({std::ssize(prompts), model.vocabulary})),
      chosen_(stream_.empty<i32>({std::ssize(prompts), 1})) {
  const Index texts = std::ssize(prompts);
  const Index longest = std::ssize(*std::ranges::max_element(prompts, {}, std::ranges::size));
  decoder_ = model.start(texts, longest + more);
  // The prompts end together, and `left` of their tokens are still to be read.
  for (Index left = longest; left > 0;) {
    const Index count = std::min(chunk, left);
    left -= count;
    std::vector<int> lengths(texts), tokens(texts * count);
    for (Index text = 0; text < texts; ++text) {
      const Index length = std::max<Index>(std::ssize(prompts[text]) - left, 0);
      lengths[text] = int(length);
      const auto fresh = std::span(prompts[text]).first(length).last(std::min(length, count));
      std::ranges::copy_backward(fresh, tokens.begin() + (text + 1) * count);
    }
    lengths_.storage().as<i32>().write(lengths);
    decoder_(Integers(stream_.upload(tokens), {texts, count}), lengths_, logits_);
  }
  kernels::argmax(stream_, logits_, -1, chosen_);
}

// All that changes from step to step is on the device, so one recording serves for every step.
void Batch::advance() {
  if (!step_) {
    step_ = stream_.record([&] {
      kernels::map(stream_, {lengths_}, lengths_, [](auto length) { return length + 1; });
      decoder_(chosen_, lengths_, logits_);
      kernels::argmax(stream_, logits_, -1, chosen_);
    });
  }
  stream_.replay(*step_);
}

}  // namespace common
