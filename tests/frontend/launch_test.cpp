// What a grid and a launch refuse, and what is refused when the kernel compiles.

#include "frontend/support.hpp"

namespace frontend {
namespace {

TEST_CASE("a grid takes counts on up to three axes") {
  CHECK(Grid{1, 64}.cubes() == std::array<Index, 3>{1, 1, 1});
  CHECK(Grid{1, 64}.units() == std::array<u32, 3>{64, 1, 1});
  CHECK(Grid{{2, 3}, {4, 5, 6}}.cubes() == std::array<Index, 3>{2, 3, 1});
  CHECK(Grid{{2, 3}, {4, 5, 6}}.units() == std::array<u32, 3>{4, 5, 6});
  CHECK(Grid::covering(256).cubes()[0] == 1);
  CHECK(Grid::covering(257).cubes()[0] == 2);
  CHECK(Grid::covering(257).units()[0] == 256);
  CHECK(Grid::covering({33, 16}, {16, 16}).cubes() == std::array<Index, 3>{3, 1, 1});
}

TEST_CASE("a grid checks its ranges, and names the caller's line") {
  constexpr Index huge = Index{1} << 40;
  CHECK(usage_error([] { Grid(-1, 4); }) == place() + "a grid cannot have -1x1x1 cubes.");
  CHECK(usage_error([] { Grid(1, {4, 0}); }) == place() + "a cube cannot have 4x0x1 units.");
  CHECK(usage_error([] { Grid::covering(-5); }) == place() + "a grid cannot cover -5x1x1 units.");
  CHECK_THAT(usage_error([] { Grid::covering(5, 0); }), says("a cube cannot have 0x1x1 units."));
  CHECK_THAT(usage_error([] { Grid(1, huge + 1); }), says("a cube cannot have"));
  CHECK_THAT(usage_error([] { Grid({huge, huge}, 1); }), says("a grid cannot have"));
  CHECK_THAT(usage_error([] { Grid(~size_t{0}, 1); }), says("a grid cannot have"));
}

TEST_CASE("a launch scalar or Const must fit its parameter") {
  const auto takes = kernel("takes", [](Val<u8>, Val<f32>, Const<i16>) {});
  const std::string where = place(2);
  const auto error = [&](int byte, f64 real, Index constant) {
    return usage_error([&] { takes.launch(cpu(), Grid{1, 1}, byte, real, constant); });
  };
  CHECK(error(256, 0, 0) == where + "argument 1 of kernel 'takes' is 256, which does not fit u8.");
  CHECK_THAT(error(-1, 0, 0), says("is -1, which does not fit u8."));
  CHECK_THAT(error(0, 1e39, 0), says("argument 2 of kernel 'takes' is 1e+39, which does not fit"));
  CHECK_THAT(error(0, 0, 32768), says("argument 3 of kernel 'takes' is 32768, which does not fit"));
  CHECK(error(255, 1e38, -32768) == "no error");
}

TEST_CASE("types that a launch chooses are checked at the launch") {
  const auto shift =
      kernel("shift", [](In<Any<0>> x, Val<Any<0>> by, Out<Any<0>> out) { out[0] = x[0] << by; });
  const AnyBuffer ints = cpu().upload(std::vector<i32>{1, 2});
  const AnyBuffer floats = cpu().upload(std::vector<f32>{1, 2});
  const auto error = [&](const AnyBuffer& x, auto by, const AnyBuffer& out) {
    return usage_error([&] { shift.launch(cpu(), Grid{1, 1}, x, by, out); });
  };
  CHECK_THAT(error(ints, 1, floats),
             says("argument 3 of kernel 'shift' holds f32, where the kernel takes i32."));
  CHECK_THAT(error(ints.lines(2), 1, ints), says("holds i32x2, where the kernel takes i32."));
  CHECK_THAT(error(ints, 0.5, ints), says("is 0.5, which does not fit i32."));
  CHECK_THAT(error(floats, 1, floats), says("'shl' is not defined on f32."));
  CHECK_THAT(error(AnyBuffer(), 1, ints), says("is not a buffer of the device 'cpu'."));
  CHECK(error(ints, 1, ints) == "no error");
}

std::string launch_error(const Body& body, Index units = 64) {
  return usage_error([&] { run(body, std::vector<i32>(64, 1), units); });
}

TEST_CASE("a cube beyond the target's limit is refused") {
  const Body idle = [](const InOut<i32>&) {};
  const u32 most = cpu().target().max_cube_dim;
  CHECK_THAT(launch_error(idle, most + 1), says("kernel 'probe' is launched with cubes of " +
                                                std::to_string(most + 1) + " units") &&
                                               says("allows " + std::to_string(most) + "."));
  CHECK(launch_error(idle, most) == "no error");
}

TEST_CASE("arrays beyond the target's limit are refused, at the line that declares them") {
  for (const bool is_shared : {true, false}) {
    const auto most =
        Index(is_shared ? cpu().target().max_shared_bytes : cpu().target().max_local_bytes);
    const std::string where = place(4);
    const auto with_bytes = [&](Index bytes) {
      return launch_error(
          [&](const InOut<i32>& x) {
            const auto array = is_shared ? shared<u8>(bytes) : local<u8>(bytes);
            array[x[0]] = 1;
            x[1] = cast<i32>(array[x[2]]);
          },
          1);
    };
    CHECK_THAT(with_bytes(most + 1),
               says(where) && says(is_shared ? "shared" : "local") && says(std::to_string(most)));
    CHECK(with_bytes(most) == "no error");
  }
}

TEST_CASE("a barrier that part of a cube provably skips does not compile") {
  const std::string where = place(1);
  const Body in_branch = [](const InOut<i32>&) { if_(unit_pos() < 32, [] { sync_cube(); }); };
  CHECK(launch_error(in_branch) ==
        where +
            "in kernel 'probe', unit 31 can reach this sync_cube() and unit 32 cannot. The whole "
            "cube must reach it: move it out of the branch, or before the exit_unit().");
  CHECK(launch_error(in_branch, 32) == "no error");

  const Body after_exit = [](const InOut<i32>&) {
    if_(unit_pos() == 5, [] { exit_unit(); });
    sync_cube();
  };
  CHECK_THAT(launch_error(after_exit), says("unit 4 can reach this sync_cube() and unit 5 cannot"));
  CHECK(launch_error(after_exit, 5) == "no error");

  const Body after_continue = [](const InOut<i32>& x) {
    for (const auto i : range(x[0])) {
      if_(unit_pos() % 2 == 1, [&] { continue_(i); });
      sync_cube();
    }
  };
  CHECK_THAT(launch_error(after_continue), says("unit 0 can reach this sync_cube() and unit 1"));
}

TEST_CASE("a plane operation that part of a plane provably skips does not compile") {
  const Body by_lane = [](const InOut<i32>& x) {
    if_(lane_pos() < 2, [&] { x[unit_pos()] = plane_sum(x[unit_pos()]); });
  };
  CHECK_THAT(launch_error(by_lane),
             says("unit 1 can reach this plane_sum() and unit 2 cannot. The whole plane must"));
  CHECK(launch_error(by_lane, 2) == "no error");
  CHECK(launch_error([](const InOut<i32>& x) {
          if_(unit_pos() < 32, [&] { x[unit_pos()] = plane_sum(x[unit_pos()]); });
        }) == "no error");
}

TEST_CASE("on the CPU, a barrier or plane operation that data makes some units skip is a fault") {
  std::vector<i32> takes_part(64, 1);
  takes_part[41] = 0;
  const auto skipping = [&](const Body& collective) {
    const Body body = [&](const InOut<i32>& x) { if_(x[unit_pos()] == 1, [&] { collective(x); }); };
    return usage_error([&] { run(body, takes_part, 64); });
  };
  const std::string where = place(2);
  const Body votes = [](const InOut<i32>& x) {
    x[unit_pos()] = plane_max(x[0] + cast<i32>(unit_pos()));
  };
  CHECK(skipping(votes) == where +
                               "kernel 'probe' skipped a plane operation that the rest of its "
                               "plane reached (cube 0, unit 41).");
  CHECK_THAT(skipping([](const InOut<i32>& x) {
               x[unit_pos()] = 2;
               sync_cube();
               x[63 - unit_pos()] += 1;
             }),
             says("skipped a sync_cube() that the rest of its cube reached (cube 0, unit 41)."));
}

}  // namespace
}  // namespace frontend
