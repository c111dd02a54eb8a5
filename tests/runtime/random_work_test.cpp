// Whatever the streams, results must be those of the same calls done in order on the host.

#include <algorithm>
#include <random>

#include "runtime/fixtures.hpp"

namespace test {
namespace {

/// A slice of a buffer, and of the host's model of it.
struct Part {
  Part slice(Index offset, Index count) const {
    return {buffer.slice(offset, count), storage, model.subspan(offset, count)};
  }
  std::vector<u32> expected() const { return {model.begin(), model.end()}; }

  Buffer<u32> buffer;
  std::shared_ptr<std::vector<u32>> storage;
  std::span<u32> model;
};

/// What a queued command does to the model. It holds no buffer, so buffers do get dropped.
using Effect = std::function<void()>;

class RandomWork {
 public:
  RandomWork(const Device& device, u32 seed, bool with_sequences)
      : device_(device), random_(seed), with_sequences_(with_sequences) {
    while (parts_.size() < 5) {
      parts_.push_back(allocate());
    }
  }

  /// Queues work without waiting for any.
  void burst() {
    // The emulator puts work off as long as it can, but the CPU's threads would keep up with us.
    std::optional<Gate> gate;
    if (device_.name() == "cpu") {
      gate.emplace(any(streams_));
    }
    for (int i = 0; i < 40; ++i) {
      step();
    }
    if (gate) {
      std::this_thread::sleep_for(std::chrono::microseconds(500));
      gate->open();
    }
  }

  void pause() {
    const size_t choice = below(6);
    if (choice == 0) {
      any(streams_).wait();
    } else if (choice == 1) {
      device_.trim();
    } else if (choice == 2) {
      streams_[1 + below(streams_.size() - 1)] = device_.new_stream();
    } else if (choice == 3) {
      const Part& part = any(parts_);
      wrong_ += int(part.buffer.read() != part.expected());
    }
  }

  int count_wrong() {
    for (const Part& part : parts_) {
      downloads_.emplace_back(any(streams_).download(part.buffer), part.expected());
    }
    std::shuffle(downloads_.begin(), downloads_.end(), random_);
    for (const auto& [download, expected] : downloads_) {
      wrong_ += int(download.get() != expected);
    }
    device_.wait();
    return wrong_;
  }

 private:
  size_t below(size_t count) { return random_() % count; }
  template <class T>
  T& any(std::vector<T>& all) {
    return all[below(all.size())];
  }

  std::vector<u32> random_values(size_t count) {
    std::vector<u32> values(count);
    std::ranges::generate(values, [&] { return u32(random_()); });
    return values;
  }

  /// Of few sizes, so that the pool reuses memory often.
  Part allocate() {
    const auto storage = std::make_shared<std::vector<u32>>(random_values(64 << below(2)));
    return {any(streams_).upload(*storage), storage, *storage};
  }

  /// At a multiple of 16 bytes, so that one variant of the kernel serves all.
  Part any_slice(Index count) {
    const Part& whole = any(parts_);
    return whole.slice(4 * Index(below((whole.buffer.size() - count) / 4 + 1)), count);
  }

  Effect queue_command(const Stream& stream) {
    const auto count = Index(1 + below(below(2) == 0 ? 8 : 64));
    const Part to = any_slice(count);
    Part from = any_slice(count);
    while (from.storage == to.storage && std::abs(from.model.data() - to.model.data()) < count) {
      from = any_slice(count);
    }
    const u32 salt = random_();
    const std::vector<u32> values = random_values(count);
    const size_t kind = below(6);
    if (kind == 0) {
      stream.fill(to.buffer, salt);
    } else if (kind == 1) {
      stream.write(to.buffer, values);
    } else if (kind == 2) {
      stream.copy(to.buffer, from.buffer);
    } else {
      mix(stream, to.buffer, from.buffer, salt);
    }
    return [=, y = to.model, x = from.model, kept = std::pair(to.storage, from.storage)] {
      for (size_t i = 0; i < y.size(); ++i) {
        const std::array<u32, 4> results = {salt, values[i], x[i], 3 * y[i] + x[i] + salt};
        y[i] = results[std::min<size_t>(kind, 3)];
      }
    };
  }

  void record(const Stream& stream) {
    std::vector<Effect> effects(1 + below(6));
    const Sequence sequence = stream.record(
        [&] { std::ranges::generate(effects, [&] { return queue_command(stream); }); });
    if (sequences_.size() == 3) {
      sequences_.erase(sequences_.begin());
    }
    sequences_.emplace_back(sequence, effects);
  }

  void step() {
    const Stream& stream = any(streams_);
    const size_t choice = below(20);
    if (choice < 2) {
      const size_t index = below(parts_.size());
      parts_[index] = {};
      parts_[index] = allocate();
    } else if (choice < 5) {
      const Part part = any_slice(Index(1 + below(64)));
      downloads_.emplace_back(stream.download(part.buffer), part.expected());
    } else if (choice == 5) {
      stream.wait_for(any(streams_).mark());
    } else if (choice == 6 && with_sequences_) {
      record(stream);
    } else if (choice < 11 && !sequences_.empty()) {
      const auto& [sequence, effects] = any(sequences_);
      stream.replay(sequence);
      std::ranges::for_each(effects, &Effect::operator());
    } else {
      queue_command(stream)();
    }
  }

  Device device_;
  std::mt19937 random_;
  bool with_sequences_;
  std::vector<Stream> streams_ = {device_.stream(), device_.new_stream(), device_.new_stream(),
                                  device_.new_stream()};
  std::vector<Part> parts_;
  std::vector<std::pair<Sequence, std::vector<Effect>>> sequences_;
  std::vector<std::pair<Download<u32>, std::vector<u32>>> downloads_;
  int wrong_ = 0;
};

}  // namespace

int count_wrong_results(const Device& device, u32 seed, bool with_sequences) {
  RandomWork work(device, seed, with_sequences);
  for (int round = 0; round < 10; ++round) {
    work.burst();
    work.pause();
  }
  return work.count_wrong();
}

TEST_CASE("random work over several streams equals the same work done in order") {
  const bool with_sequences = GENERATE(false, true);
  for (u32 seed = 1; seed <= 40; ++seed) {
    CAPTURE(seed, with_sequences);
    REQUIRE(count_wrong_results(Device::open(), seed, with_sequences) == 0);
  }
}

TEST_CASE("many small slices of one buffer keep their order once their uses are merged") {
  const Device device = Device::open();
  const std::array streams = {device.new_stream(), device.new_stream()};
  const auto buffer = device.upload(std::vector<u32>(4 * detail::UseList::most_kept_apart, 999));
  Gate gate(streams[0]);
  for (Index i = 0; i < buffer.size(); ++i) {
    streams[i % 2].fill(buffer.slice(i, 1), u32(i));
  }
  const auto first = device.stream().download(buffer.slice(0, 2));
  const auto whole = device.stream().download(buffer);
  gate.open();
  CHECK(first.get() == counting(2));
  CHECK(whole.get() == counting(buffer.size()));
}

TEST_CASE("threads compile, record, allocate and launch at once, on shared and own streams") {
  constexpr u32 threads = 4;
  constexpr u32 rounds = 150;
  const Device device = Device::open();
  const auto add = kernel("add", [](InOut<u32> y, In<u32> x, Const<u32> factor) {
    y[absolute_pos()] += x[absolute_pos()] * *factor;
  });
  // Not added to atomically: only the runtime's ordering keeps the sum right.
  const auto shared_sum = device.upload(std::vector<u32>(64, 0));
  const auto work = [&](u32 thread) {
    const Stream stream = thread < 2 ? device.stream() : device.new_stream();
    const Grid grid{8, 8};
    int wrong = 0;
    for (u32 round = 0; round < rounds; ++round) {
      const auto ones = stream.upload(std::vector<u32>(64, 1));
      const auto own = stream.upload(std::vector<u32>(64, round));
      const auto launch = [&] {
        add.launch(stream, grid, shared_sum, ones, 1);
        add.launch(stream, grid, own, ones, thread);
      };
      round % 3 == 0 ? stream.replay(stream.record(launch)) : launch();
      wrong += int(round % 2 == 0 && own.read() != std::vector<u32>(64, round + thread));
      if (round % 50 == thread) {
        device.trim();
      }
    }
    return wrong;
  };
  std::vector<std::future<int>> results;
  results.reserve(threads);
  for (u32 thread = 0; thread < threads; ++thread) {
    results.push_back(std::async(std::launch::async, work, thread));
  }
  for (std::future<int>& wrong : results) {
    CHECK(wrong.get() == 0);
  }
  CHECK(shared_sum.read() == std::vector<u32>(64, threads * rounds));
}

}  // namespace test
