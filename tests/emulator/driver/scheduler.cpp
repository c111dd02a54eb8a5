#include "driver/scheduler.hpp"

#include <cstdio>
#include <thread>

namespace emulator {
namespace {

constexpr int polls_before_progress = 3;
constexpr std::chrono::milliseconds host_function_delay{20};

thread_local bool on_host_function_thread = false;

bool is_done(const TaskPtr& task) {
  return !task || task->state == Task::done;
}

void finish(Task& task) {
  task.operation.work = nullptr;
  task.state = Task::done;
  task.finished = std::chrono::steady_clock::now();
}

}  // namespace

bool Scheduler::is_in_host_function() {
  return on_host_function_thread;
}

TaskPtr Scheduler::add(Operation operation, std::vector<TaskPtr> after,
                       std::shared_ptr<CUresult> error) {
  auto task =
      std::make_shared<Task>(Task{std::move(operation), std::move(after), std::move(error)});
  if (task->operation.is_host_function) {
    deadlines_.emplace_back(std::chrono::steady_clock::now() + host_function_delay, task);
    if (!has_thread_) {
      std::thread([this] { serve_host_functions(); }).detach();
      has_thread_ = true;
    }
    changed_.notify_all();
  }
  return task;
}

bool Scheduler::poll(const TaskPtr& task) {
  if (!is_done(task) && ++task->polls > polls_before_progress) {
    advance(task, false);
  }
  return is_done(task);
}

// Depth first: one stream runs as far as it can before another starts, which is the order most
// likely to show a missing dependency.
void Scheduler::advance(TaskPtr goal, bool may_wait) {
  std::vector<TaskPtr> stack;
  stack.push_back(std::move(goal));
  while (!stack.empty()) {
    const TaskPtr task = stack.back();
    if (is_done(task)) {
      stack.pop_back();
    } else if (task->state == Task::running) {
      if (!may_wait) {
        return;
      }
      changed_.wait(lock_);
    } else if (task->after.empty()) {
      run(task);
    } else {
      TaskPtr& chosen = task->after[random_.below(task->after.size())];
      if (is_done(chosen)) {
        std::swap(chosen, task->after.back());
        task->after.pop_back();
      } else {
        stack.push_back(chosen);
      }
    }
  }
}

void Scheduler::run(const TaskPtr& task) {
  const Operation& operation = task->operation;
  if (operation.work && *task->context_error == CUDA_SUCCESS) {
    if (operation.is_host_function) {
      task->state = Task::running;
      ready_host_functions_.push_back(task);
      changed_.notify_all();
      return;
    }
    try {
      operation.work();
    } catch (const Failure& failure) {
      *task->context_error = failure.code;
      last_failure_ = failure.text;
      std::fprintf(stderr, "cuda emulator: %s\n", failure.text.c_str());
    }
  }
  finish(*task);
}

void Scheduler::serve_host_functions() {
  on_host_function_thread = true;
  lock_.lock();
  while (true) {
    if (!ready_host_functions_.empty()) {
      const TaskPtr task = std::move(ready_host_functions_.front());
      ready_host_functions_.pop_front();
      lock_.unlock();
      task->operation.work();
      lock_.lock();
      finish(*task);
      changed_.notify_all();
    } else if (deadlines_.empty()) {
      changed_.wait(lock_);
    } else if (const auto [deadline, task] = deadlines_.front(); is_done(task)) {
      deadlines_.pop_front();
    } else if (std::chrono::steady_clock::now() < deadline) {
      changed_.wait_until(lock_, deadline);
    } else {
      advance(task, false);
    }
  }
}

}  // namespace emulator
