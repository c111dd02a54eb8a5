#include "runner.hpp"

#include <fmt/format.h>
#include <sys/prctl.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <optional>

#include "timing.hpp"

namespace bench::untuned {
namespace {

void save(const Results& results, const std::string& path) {
  std::ofstream file(path, std::ios::binary);
  if (!file.write(reinterpret_cast<const char*>(results.data()), std::ssize(results)).flush()) {
    throw std::runtime_error(fmt::format("cannot write the reference to {}.", path));
  }
}

Results load(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  Results results(file ? std::filesystem::file_size(path) : 0);
  if (!file.read(reinterpret_cast<char*>(results.data()), std::ssize(results))) {
    throw std::runtime_error(fmt::format("cannot read the reference from {}.", path));
  }
  return results;
}

std::string time_side(Side& side, const Work& work, double seconds) {
  const auto refill = [&] {
    for (std::size_t position = 0; position < work.arguments.size(); ++position) {
      if (work.arguments[position].role == Role::inout) {
        side.write(position, work.arguments[position].bytes());
      }
    }
  };
  return fmt::format("{:.6g}", median_ms([&] { side.run(); }, seconds, refill));
}

void answer(const std::string& name, const std::string& outcome, const std::string& device) {
  fmt::print("{}\t{}\t{}\n", name, outcome, device);
  std::fflush(stdout);
}

void serve(const Runner& runner, const std::string& reference, double seconds) {
  // The driver stops this process between turns, and a stopped process cannot see its input end.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const std::string device = runner.device();
  Case current = {};
  std::optional<Work> work;
  for (std::string verb, name; std::cin >> verb >> name;) {
    if (verb != "save" && verb != "time") {
      throw std::invalid_argument(fmt::format("a request is 'save' or 'time', not '{}'.", verb));
    }
    // The rounds of a case follow each other, and share its inputs.
    if (name != current.name) {
      current = find_case(name);
      work.reset();
      work = current.make(/*small=*/false);
    }
    std::unique_ptr<Side> side = runner.make_side(current, *work);
    std::string outcome = "saved";
    if (verb == "save") {
      save(run_once(*side, *work), reference);
    } else {
      check_results(*work, run_once(*side, *work), load(reference));
      outcome = time_side(*side, *work, seconds);
    }
    side.reset();
    answer(name, outcome, device);
  }
}

}  // namespace

int run_cases(const Runner& runner, int argc, char** argv) try {
  std::vector<std::string> names;
  std::string reference;
  bool list = false;
  double seconds = 0.25;
  CLI::App app(runner.description);
  app.add_option("cases", names, "Time these cases, and do not check their results");
  app.add_flag("--list", list, "Print each case's batch and name, and stop");
  app.add_option("--serve", reference, "Take requests from the input, with the reference here")
      ->type_name("FILE")
      ->excludes("cases");
  app.add_option("--seconds", seconds, "Time each case for at least this long")
      ->check(CLI::NonNegativeNumber)
      ->capture_default_str();
  if (runner.unchecked != nullptr) {
    app.add_flag("--unchecked", *runner.unchecked, "Turn bounds checks off");
  }
  CLI11_PARSE(app, argc, argv);

  if (list) {
    for (const Case& each : all_cases()) {
      fmt::print("{} {}\n", each.batch, each.name);
    }
  } else if (!reference.empty()) {
    serve(runner, reference, seconds);
  } else if (names.empty()) {
    throw std::invalid_argument("name a case, or pass --list or --serve.");
  } else {
    for (const std::string& name : names) {
      const Case found = find_case(name);
      const Work work = found.make(/*small=*/false);
      answer(name, time_side(*runner.make_side(found, work), work, seconds), runner.device());
    }
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

}  // namespace bench::untuned
