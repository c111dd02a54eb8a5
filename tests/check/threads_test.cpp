// A launch on several threads must give what it gives on one.

#include <unistd.h>

#include <bit>
#include <cstdio>
#include <latch>
#include <numeric>
#include <set>
#include <thread>

#include "check/twins.hpp"
#include "core/diagnostics/log.hpp"
#include "core/format.hpp"
#include "runtime/drivers/check/launch_threads.hpp"

namespace test {
namespace {

constexpr Index cubes = 300;
constexpr Index units = 64;
constexpr Index elements = cubes * units;
/// A cube that lies well inside a batch.
constexpr Index late = 250;

/// `x` holds each element's index, `zeros` holds zeros, and nothing has written `fresh`.
using Body = std::function<void(InOut<i32> x, InOut<i32> zeros, InOut<i32> fresh)>;

struct Result {
  std::string finding;
  std::string text;
  std::vector<i32> x;
  std::vector<i32> zeros;
  /// From the log: the clusters whose speculative run was kept, and those whose run was not.
  Index parallel = 0;
  Index discarded = 0;
};

Device check_with_threads(int threads) {
  setenv("KILN_CPU_THREADS", std::to_string(threads).c_str(), 1);
  const Device device = Device::open("check");
  unsetenv("KILN_CPU_THREADS");
  return device;
}

std::string printed_by(const std::function<void()>& body) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::tmpfile(), std::fclose);
  REQUIRE(std::fflush(stdout) == 0);
  {
    const auto restore = [](const int* descriptor) {
      dup2(*descriptor, STDOUT_FILENO);
      close(*descriptor);
    };
    const int saved = dup(STDOUT_FILENO);
    const std::unique_ptr<const int, decltype(restore)> guard(&saved, restore);
    dup2(fileno(file.get()), STDOUT_FILENO);
    body();
  }
  std::string text(lseek(fileno(file.get()), 0, SEEK_END), 0);
  REQUIRE(pread(fileno(file.get()), text.data(), text.size(), 0) == std::ssize(text));
  return text;
}

/// The first read after a finding throws it again.
std::vector<i32> contents_of(const Buffer<i32>& buffer) {
  try {
    return buffer.read();
  } catch (const UsageError&) {
    return buffer.read();
  }
}

Index number_after(std::string_view text, std::string_view words) {
  return std::stoll(std::string(text.substr(text.find(words) + words.size())));
}

Result run_on(int threads, const Body& body, KernelOptions options = {}, Index count = cubes) {
  const Device device = check_with_threads(threads);
  std::vector<i32> counting(elements);
  std::iota(counting.begin(), counting.end(), 0);
  const auto x = device.upload(counting);
  const auto zeros = device.upload(std::vector<i32>(elements));
  Result result;
  const LogTap tap([&](LogLevel, std::string_view message) {
    if (message.starts_with(format("checked kernel 'shared' on {} threads: ", threads))) {
      result.parallel = number_after(message, "threads: ");
      result.discarded = number_after(message, "in parallel, and ");
    }
  });
  const auto own = [&](InOut<i32> a, InOut<i32> b, InOut<i32> c) { body(a, b, c); };
  result.text = printed_by([&] {
    compose_kernel("shared", own, options)
        .launch(device, Grid{count, units}, x, zeros, device.empty<i32>(elements));
    result.finding = finding_of(device);
  });
  result.x = contents_of(x);
  result.zeros = contents_of(zeros);
  return result;
}

/// Compares 2 and 5 threads with one, and gives the result on 5. Both must have run batches.
Result compare_threads(const Body& body, KernelOptions options = {}) {
  const Result serial = run_on(1, body, options);
  CHECK(serial.parallel + serial.discarded == 0);
  Result result;
  for (const int threads : {2, 5}) {
    CAPTURE(threads);
    result = run_on(threads, body, options);
    CHECK(result.finding == serial.finding);
    CHECK(result.text == serial.text);
    CHECK((result.x == serial.x));
    CHECK((result.zeros == serial.zeros));
    CHECK(result.parallel + result.discarded > 0);
  }
  return result;
}

/// Independent work for each unit, so that the launch is large enough to share.
void triple(const InOut<i32>& x) {
  x[absolute_pos()] = x[absolute_pos()] * 2 + x[absolute_pos()];
}

Val<bool> leads(Index cube) {
  return absolute_pos() == cube * units;
}

TEST_CASE("a launch's threads all run at once, in each round") {
  detail::LaunchThreads threads(4);
  for (int round = 0; round < 3; ++round) {
    std::latch all(4);
    std::array<std::thread::id, 4> ids;
    threads.run([&](unsigned thread) {
      all.arrive_and_wait();
      ids.at(thread) = std::this_thread::get_id();
    });
    CHECK(ids[0] == std::this_thread::get_id());
    CHECK(std::ranges::count(ids, std::thread::id()) == 0);
    CHECK(std::set(ids.begin(), ids.end()).size() == 4);
  }
}

TEST_CASE("independent cubes run in parallel, and read their own writes") {
  const Result result = compare_threads([](auto x, auto zeros, auto fresh) {
    const auto tile = shared<i32>(units);
    copy_async(tile, unit_pos(), x, absolute_pos());
    Pipeline(1).commit();
    Pipeline(1).wait();
    sync_cube();
    fresh[absolute_pos()] = tile[unit_pos() ^ 1];
    sync_cube();
    zeros[absolute_pos()] = fresh[absolute_pos() ^ 2];
  });
  CHECK(result.finding == "nothing");
  CHECK(result.zeros[late * units] == late * units + 3);
  CHECK(result.parallel > cubes * 2 / 3);
  CHECK(result.discarded == 0);
}

TEST_CASE("a cube reads a word of which it has written only a part") {
  const Result result = compare_threads([](InOut<i32> x, InOut<i32> zeros, auto) {
    x.as<u8>()[absolute_pos() * 4] = 0x5a;
    zeros[absolute_pos()] = x[absolute_pos()];
  });
  CHECK(result.finding == "nothing");
  CHECK(result.zeros[0x3ea5] == 0x3e5a);
  CHECK(result.parallel > cubes / 3);
}

TEST_CASE("a small launch stays on one thread") {
  const Result result = run_on(5, [](auto x, auto, auto) { triple(x); }, {}, 8);
  CHECK(result.x[8 * units - 1] == 3 * (8 * units - 1));
  CHECK(result.parallel + result.discarded == 0);
}

TEST_CASE("a race is found within a batch, and between batches") {
  const Index first = GENERATE(Index{3}, late - 1);
  const bool first_writes = GENERATE(false, true);
  const Result result = compare_threads([&](auto x, auto zeros, auto) {
    triple(x);
    if_(leads(first_writes ? first : late), [&] { zeros[0] = 7; });
    if_(leads(first_writes ? late : first), [&] { zeros[1] = zeros[0] + 1; });
  });
  CHECK_THAT(result.finding, says(format("(cube {}, unit 0) in a race with the {}", late,
                                         first_writes ? "write" : "read")));
  CHECK_THAT(result.finding, says(format("(cube {}, unit 0). Cubes run in any order", first)));
  CHECK(result.zeros[1] == (first_writes ? 8 : 1));
  CHECK(result.discarded == 1);
}

TEST_CASE("of many readers, a race names the same one") {
  const Index readers = GENERATE(Index{1}, units);
  const Result result = compare_threads([&](auto x, auto zeros, auto) {
    triple(x);
    if_(cube_pos() >= 20 && unit_pos() < readers, [&] { x[absolute_pos()] = zeros[0]; });
    sync_cube();
    if_(leads(late), [&] { zeros[0] = 7; });
  });
  CHECK_THAT(result.finding, says(readers == 1 ? "(cube 21, unit 0)." : "(cube 20, unit 1)."));
  CHECK(result.x[(late + 1) * units] == 7);
}

TEST_CASE("an unwritten read in a late cube is found, or the race that explains it") {
  const bool is_written_later = GENERATE(false, true);
  const Result result = compare_threads([&](auto x, auto, auto fresh) {
    triple(x);
    if_(leads(late), [&] { fresh[1] = fresh[0]; });
    if_(leads(late + 2) && Val<bool>(is_written_later), [&] { fresh[0] = 1; });
  });
  CHECK_THAT(result.finding, says(is_written_later ? "(cube 252, unit 0) in a race with the read"
                                                   : "nothing has written (cube 250, unit 0)"));
}

TEST_CASE("a cube does not see what an earlier one left in shared memory") {
  const Result result = compare_threads([](auto x, auto zeros, auto) {
    triple(x);
    const auto tile = shared<i32>(units);
    if_(cube_pos() != late, [&] { tile[unit_pos()] = x[absolute_pos()]; });
    zeros[absolute_pos()] = tile[unit_pos()];
  });
  CHECK_THAT(result.finding, says("nothing has written (cube 250, unit 0)"));
  CHECK(result.zeros[late * units] == 0);
}

TEST_CASE("the first of many faults is reported, and the launch goes on in parallel") {
  const Result result = compare_threads([](auto x, auto zeros, auto) {
    triple(x);
    if_(cube_pos() >= 100, [&] { zeros[elements + cube_pos()] = 1; });
  });
  CHECK_THAT(result.finding, says("wrote element 19300 of argument 2"));
  CHECK_THAT(result.finding, says("(cube 100, unit 0)"));
  CHECK(result.x.back() == 3 * (elements - 1));
  CHECK(result.discarded == 1);
}

TEST_CASE("no cube after a divergence leaves a trace, even one that would never end") {
  const Result result = compare_threads([](auto x, auto, auto) {
    triple(x);
    if_(leads(late), [] { sync_cube(); });
    Var<Index> trips = 0;
    while_([&] { return cube_pos() == late + 2; }, [&] { trips += 1; });
  });
  CHECK_THAT(result.finding, says("skipped a sync_cube()"));
  CHECK(result.x[late * units] == 3 * late * units);
  CHECK(result.x[(late + 1) * units] == (late + 1) * units);
}

TEST_CASE("several threads print the same text, and drop the same text") {
  const Body body = [](auto x, auto, auto) {
    triple(x);
    if_(unit_pos() == 1 && cube_pos() % 50 == 49, [] { print("{} ", cube_pos()); });
  };
  CHECK(compare_threads(body).text == "49 99 149 199 249 299 ");
  setenv("KILN_PRINT_SIZE", "80", 1);
  const std::string text = compare_threads(body).text;
  unsetenv("KILN_PRINT_SIZE");
  CHECK(text == "49 99 149 ");
}

TEST_CASE("totals stay parallel, and floats are added in their serial order") {
  const Result result = compare_threads([](InOut<i32> x, InOut<i32> zeros, auto) {
    const Val<i32> own = x[absolute_pos()];
    atomic_add(zeros, own % 16, 1);
    atomic_max(zeros, 16, own);
    atomic_add(zeros.as<f32>(), 17, cast<f32>(own * 7919 % 10007) * 0.37F);
  });
  f32 sum = 0;
  for (i32 i = 0; i < elements; ++i) {
    sum += f32(i * 7919 % 10007) * 0.37F;
  }
  CHECK(result.finding == "nothing");
  CHECK(result.zeros[5] == elements / 16);
  CHECK(result.zeros[16] == elements - 1);
  CHECK(result.zeros[17] == std::bit_cast<i32>(sum));
  CHECK(result.parallel > cubes * 2 / 3);
  CHECK(result.discarded == 0);
}

TEST_CASE("a cube that reads a total sees what all earlier cubes added") {
  const bool is_atomic = GENERATE(false, true);
  const Result result = compare_threads([&](auto x, auto zeros, auto) {
    triple(x);
    atomic_add(zeros, 0, 1);
    sync_cube();
    if_(leads(late), [&] { zeros[1] = is_atomic ? atomic_load(zeros, 0) : Val<i32>(zeros[0]); });
  });
  CHECK_THAT(result.finding, says(is_atomic ? "nothing" : "in a race with the update"));
  CHECK(result.zeros[1] == (late + 1) * units);
}

TEST_CASE("an atomic of the cube's scope races with an earlier or a later total") {
  const Index narrow = GENERATE(late - 1, late);
  const Result result = compare_threads([&](auto x, auto zeros, auto) {
    triple(x);
    for (const Index cube : {late - 1, late}) {
      const Scope scope = cube == narrow ? Scope::cube : Scope::device;
      if_(leads(cube), [&] { atomic_add(zeros, 0, 1, Order::relaxed, scope); });
    }
  });
  CHECK_THAT(result.finding, says("(cube 250, unit 0) in a race with the update"));
}

TEST_CASE("tickets are drawn in order, and few batches are wasted on them") {
  const Result result = compare_threads([](auto x, auto zeros, auto) {
    triple(x);
    x[absolute_pos()] = atomic_add(zeros, 0, 1);
  });
  CHECK(result.finding == "nothing");
  CHECK(std::ranges::is_sorted(result.x));
  CHECK(result.x.back() == elements - 1);
  CHECK(result.discarded < cubes * 2 / 3);
}

TEST_CASE("a cube that waits for the one before it ends") {
  const bool is_ordered = GENERATE(false, true);
  const Result result = compare_threads([&](auto x, auto zeros, auto fresh) {
    triple(x);
    if_(unit_pos() == 0, [&] {
      Var<i32> sum = 1;
      if_(cube_pos() > 0, [&] {
        const Order order = is_ordered ? Order::acquire : Order::relaxed;
        // A loop that counts is never taken for a deadlock.
        Var<Index> trips = 0;
        while_([&] { return atomic_load(zeros, cube_pos() - 1, order) == 0; }, [&] { trips += 1; });
        sum += fresh[cube_pos() - 1];
      });
      fresh[cube_pos()] = sum;
      atomic_store(zeros, cube_pos(), sum, is_ordered ? Order::release : Order::relaxed);
    });
  });
  CHECK_THAT(result.finding, says(is_ordered ? "nothing" : "(cube 1, unit 0) in a race"));
  CHECK(result.zeros[cubes - 1] == cubes);
}

TEST_CASE("a release in one batch reaches an acquire in another") {
  const bool uses_fences = GENERATE(false, true);
  const Result result = compare_threads([&](auto x, auto zeros, auto) {
    triple(x);
    if_(leads(20), [&] {
      zeros[1] = 7;
      uses_fences ? fence() : void();
      atomic_add(zeros, 0, 1, uses_fences ? Order::relaxed : Order::release);
    });
    if_(leads(late), [&] {
      atomic_load(zeros, 0, uses_fences ? Order::relaxed : Order::acquire);
      uses_fences ? fence() : void();
      zeros[2] = zeros[1];
    });
  });
  CHECK(result.finding == "nothing");
  CHECK(result.zeros[2] == 7);
  CHECK(result.discarded == 2);
}

TEST_CASE("boxes that are stored in parallel reach their buffer") {
  const Device device = check_with_threads(3);
  const auto store = [](TensorOut<i32> y) {
    const auto box = shared<i32>(units);
    box[unit_pos()] = cast<i32>(absolute_pos());
    sync_cube();
    if_(unit_pos() == 0, [&] {
      store_box(y, {cube_pos(), 0}, box, 0, {1, units});
      wait_for_stores();
    });
  };
  const auto y = device.empty<i32>(elements);
  bool has_shared = false;
  const LogTap tap([&](LogLevel, std::string_view message) {
    has_shared |= message.ends_with("in parallel, and 0 more were tried");
  });
  compose_kernel("store", store).launch(device, Grid{cubes, units}, Tensor(y, {cubes, units}));
  device.wait();
  CHECK(has_shared);
  // This is a finding unless the stores have marked their bytes as written.
  kernel("triple", [](InOut<i32> x) { triple(x); }).launch(device, Grid{cubes, units}, y);
  CHECK(finding_of(device) == "nothing");
  CHECK(y.read()[late * units + 5] == 3 * (late * units + 5));
}

TEST_CASE("whole clusters run in parallel", "[.clusters]") {
  const auto exchange = [](auto x, auto zeros, auto) {
    triple(x);
    sync_cluster();
    zeros[absolute_pos()] = x[absolute_pos() ^ units];
  };
  const Result result = compare_threads(exchange, {.cluster = 2});
  CHECK(result.finding == "nothing");
  CHECK(result.zeros[late * units] == 3 * (late + 1) * units);
  CHECK(result.parallel > cubes / 3);
  CHECK(result.discarded == 0);
}

}  // namespace
}  // namespace test
