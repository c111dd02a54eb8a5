#pragma once

// What the frontend's tests share. Most of them only record, and so compile nothing.

#include <functional>
#include <optional>

#include "ir/function.hpp"
#include "kiln/kiln.hpp"
#include "support/catch.hpp"

namespace frontend {

using namespace kiln;
using Here = std::source_location;
using test::says;

/// The body of a kernel that has one buffer.
using Body = std::function<void(const InOut<i32>& x)>;

inline Device cpu() {
  return Device::open("cpu");
}

/// The IR of a kernel named `probe`, in cubes of 64.
ir::Function record(const Body& body);

/// Launches one cube of that kernel on these values, and gives what they become.
std::vector<i32> run(const Body& body, const std::vector<i32>& values, Index units = 1);

/// The instructions that have this op, in order.
std::vector<const ir::Inst*> find_all(const ir::Function& function, ir::Op op);

/// The message of the UsageError that `action` throws, or "no error".
std::string usage_error(const std::function<void()>& action);
std::string recording_error(const Body& body);

/// `file:line: `, as a message starts, for a line that many below the caller's.
std::string place(int lines_below = 0, Here here = Here::current());

/// Sets an environment variable while it lives.
class Setting {
 public:
  Setting(const char* name, const char* value);
  Setting(const Setting&) = delete;
  Setting& operator=(const Setting&) = delete;
  ~Setting();

 private:
  const char* name_;
  std::optional<std::string> before_;
};

}  // namespace frontend
