#include "runtime/fixtures.hpp"

#include <numeric>

namespace test {
namespace {

const auto mix_kernel = kernel("mix", [](InOut<u32> y, In<u32> x, Val<u32> salt) {
  auto i = absolute_pos();
  if_(i < y.size(), [&] { y[i] = 3 * y[i] + x[i] + salt; });
});

const auto add_up_kernel = kernel("add_up", [](InOut<u32> total, In<u32> x) {
  auto i = absolute_pos();
  if_(i < x.size(), [&] { atomic_add(total, 0, x[i]); });
});

const auto pick_kernel =
    kernel("pick", [](Out<u32> y, In<u32> x, Val<i32> index) { y[0] = x[index]; });

}  // namespace

void mix(const Stream& stream, const Buffer<u32>& y, const Buffer<u32>& x, u32 salt) {
  mix_kernel.launch(stream, Grid::covering(y.size(), 32), y, x, salt);
}

void add_up(const Stream& stream, const Buffer<u32>& total, const Buffer<u32>& x) {
  add_up_kernel.launch(stream, Grid::covering(x.size()), total, x);
}

void pick(const Stream& stream, const Buffer<u32>& y, const Buffer<u32>& x, i32 index) {
  pick_kernel.launch(stream, Grid{1, 1}, y, x, index);
}

std::vector<u32> counting(size_t count) {
  std::vector<u32> values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

Gate::Gate(const Stream& stream) {
  const auto hold = [](void* erased) {
    Gate& gate = *static_cast<Gate*>(erased);
    gate.gave_way_ = gate.opened_.wait_for(std::chrono::seconds(20)) != std::future_status::ready;
  };
  detail::StreamState& state = detail::StreamAccess::state(stream);
  detail::Lock lock = state.device().lock();
  point_ = state.queue(lock, {detail::command::HostCall{hold, this}});
}

Gate::~Gate() {
  if (!is_open_) {
    opening_.set_value();
  }
  detail::Lock lock = point_.stream->device().lock();
  point_.stream->finish(lock, point_.tick);
}

void Gate::open() {
  is_open_ = true;
  opening_.set_value();
  CHECK_FALSE(gave_way_);
}

}  // namespace test
