// Prints how fast all usable cores together stream through main memory.

#include <fmt/core.h>
#include <sched.h>

#include <atomic>
#include <cstdint>
#include <numeric>
#include <span>
#include <thread>

#include "timing.hpp"

namespace {

using Words = std::span<std::uint32_t>;

/// 512 MiB for each of two arrays, which is beyond any cache.
constexpr std::size_t length = std::size_t{1} << 27;

std::size_t usable_cores() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

/// In GB/s, for a loop that moves `words` words for each position. Each core takes one part.
double measure(Words x, Words y, int words, const std::function<void(Words, Words)>& loop) {
  const std::size_t cores = usable_cores();
  const std::size_t part = length / cores;
  const double ms = bench::median_ms([&] {
    std::vector<std::jthread> threads;
    threads.reserve(cores);
    for (std::size_t core = 0; core < cores; ++core) {
      threads.emplace_back(loop, x.subspan(core * part, part), y.subspan(core * part, part));
    }
  });
  return double(words * part * cores * sizeof(std::uint32_t)) / ms / 1e6;
}

}  // namespace

int main() try {
  std::vector<std::uint32_t> first(length, 1);
  std::vector<std::uint32_t> second(length, 2);
  std::atomic<std::uint32_t> sink = 0;
  const double read = measure(first, second, 2, [&](Words x, Words y) {
    sink += std::inner_product(x.begin(), x.end(), y.begin(), 0U);
  });
  const double update = measure(first, second, 3, [](Words x, Words y) {
    std::ranges::transform(x, y, y.begin(), std::plus());
  });
  fmt::print("{:.1f} GB/s reading two arrays, {:.1f} GB/s adding one to the other\n", read, update);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
