#include "runtime/device_state.hpp"

#include <algorithm>

namespace kiln::detail {

DeviceState::DeviceState(std::string name, Target target, std::unique_ptr<Driver> driver)
    : name_(std::move(name)), target_(std::move(target)), driver_(std::move(driver)) {
  Lock held = lock();
  default_stream_ = &add_stream(held);
}

StreamState& DeviceState::add_stream(Lock& lock) {
  auto stream = std::make_unique<StreamState>(*this, streams_made_++, lock);
  // So that dropping a handle cannot fail.
  spare_streams_.reserve(streams_.size() + 1);
  return *streams_.emplace_back(std::move(stream));
}

std::shared_ptr<StreamState> DeviceState::new_stream() {
  Lock held = lock();
  const auto idle = std::ranges::find_if(spare_streams_, [&](StreamState* spare) {
    return spare->poll(spare->tail().tick) && !faults_.reaches(spare->tail());
  });
  StreamState* stream = idle == spare_streams_.end() ? &add_stream(held) : *idle;
  std::erase(spare_streams_, stream);
  held.unlock();
  return {stream, [this](StreamState* dropped) {
            const Lock again = lock();
            spare_streams_.push_back(dropped);
          }};
}

void DeviceState::wait() {
  Lock held = lock();
  // NOLINTNEXTLINE(modernize-loop-convert): another thread may add a stream during a wait.
  for (size_t i = 0, count = streams_.size(); i < count; ++i) {
    streams_[i]->finish(held, streams_[i]->tail().tick);
  }
  for (const auto& stream : streams_) {
    faults_.throw_if_reached(stream->tail());
  }
}

std::vector<Dependency> DeviceState::dependencies() const {
  std::vector<Dependency> all;
  for (const auto& stream : streams_) {
    stream->list_dependencies(all);
  }
  return all;
}

void DeviceState::before_fork() {
  mutex_.lock();
  driver_->before_fork();
}

void DeviceState::after_fork(bool in_child) {
  driver_->after_fork(in_child);
  mutex_.unlock();
}

}  // namespace kiln::detail
