#include "frontend/support.hpp"

#include <cstdlib>

#include "core/settings.hpp"
#include "frontend/kernel_state.hpp"

namespace frontend {
namespace {

auto probe(const Body& body) {
  return compose_kernel("probe", [body](InOut<i32> x) { body(x); });
}

}  // namespace

ir::Function record(const Body& body) {
  const Target target = Target::named("cpu-sse");
  const std::array<detail::ArgumentFacts, 1> arguments = {{{{Scalar::i32}, 16}}};
  return probe(body).state().record(
      {.target = &target, .cube = {64, 1, 1}, .arguments = arguments});
}

std::vector<i32> run(const Body& body, const std::vector<i32>& values, Index units) {
  const auto x = cpu().upload(values);
  probe(body).launch(cpu(), Grid{1, units}, x);
  return x.read();
}

std::vector<const ir::Inst*> find_all(const ir::Function& function, ir::Op op) {
  std::vector<const ir::Inst*> found;
  ir::walk(function.body, [&](const ir::Inst& inst) {
    if (inst.op == op) {
      found.push_back(&inst);
    }
  });
  return found;
}

std::string usage_error(const std::function<void()>& action) {
  try {
    action();
  } catch (const UsageError& error) {
    return error.what();
  }
  return "no error";
}

std::string recording_error(const Body& body) {
  return usage_error([&] { record(body); });
}

std::string place(int lines_below, Here here) {
  return std::string(here.file_name()) + ":" + std::to_string(here.line() + lines_below) + ": ";
}

Setting::Setting(const char* name, const char* value) : name_(name), before_(setting(name)) {
  setenv(name, value, 1);
}

Setting::~Setting() {
  setenv(name_, before_.value_or("").c_str(), 1);
}

}  // namespace frontend
