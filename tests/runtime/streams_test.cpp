#include <cfenv>
#include <set>

#include "runtime/fixtures.hpp"
#include "support/float_mode.hpp"

using namespace test;

namespace {

/// Fills the middle of a buffer of bytes, at an offset that only the lanes are aligned to.
template <class T>
void check_fill(const T& value, Index count) {
  constexpr Index margin = sizeof(detail::LaneOf<T>);
  const Stream stream = Device::open().stream();
  const auto bytes = stream.upload(std::vector<u8>(count * sizeof(T) + 2 * margin, 0xA5));
  const auto middle = bytes.slice(margin, count * sizeof(T)).template as<T>();
  stream.fill(middle, value);
  CHECK(bool(middle.read() == std::vector<T>(count, value)));
  CHECK(bytes.slice(0, margin).read() == std::vector<u8>(margin, 0xA5));
  CHECK(bytes.slice(bytes.size() - margin, margin).read() == std::vector<u8>(margin, 0xA5));
}

}  // namespace

TEST_CASE("a stream uploads, copies, writes and downloads slices") {
  const Stream stream = Device::open().new_stream();
  const auto a = stream.upload(std::vector<i16>{1, 2, 3, 4, 5});
  const auto b = stream.upload(std::array<i16, 4>{-1, -2, -3, -4});
  stream.copy(b.slice(1, 2), a.slice(3, 2));
  stream.write(a.slice(0, 2), std::vector<i16>{8, 9});
  stream.copy(a.slice(3, 2), a.slice(0, 2));
  CHECK(stream.download(a).get() == std::vector<i16>{8, 9, 3, 8, 9});
  CHECK(stream.download(b).get() == std::vector<i16>{-1, 4, 5, -4});
  const std::vector<bool> flags = {true, false, true};
  CHECK(stream.download(stream.upload(flags)).get() == flags);
}

TEST_CASE("transfers of nothing do nothing") {
  const Stream stream = Device::open().stream();
  for (const Buffer<f32>& none : {stream.empty<f32>(0), Buffer<f32>()}) {
    stream.write(none, {});
    stream.fill(none, 1);
    stream.copy(none, none);
    CHECK(stream.download(none).get().empty());
    CHECK(none.read().empty());
  }
}

TEST_CASE("a transfer longer than a staging buffer arrives whole") {
  const Stream stream = Device::open().stream();
  const std::vector<u32> values = counting((17 << 20) / 4 + 3);
  const auto buffer = stream.empty<u32>(Index(values.size()));
  Gate gate(stream);
  stream.fill(buffer.slice(0, 1), 9);
  stream.write(buffer, values);
  gate.open();
  CHECK(bool(buffer.read() == values));
}

TEST_CASE("fill sets elements of every size, and nothing beside them") {
  const Index count = GENERATE(1, 77, 9001);
  check_fill<u8>(7, count);
  check_fill<i16>(-300, count);
  check_fill<f32>(1.5F, count);
  check_fill<f64>(0.1, count);
  check_fill<i64>(-1, count);
  check_fill(Line<u8, 4>{{1, 2, 3, 4}}, count);
  check_fill(Line<f32, 4>{{1, 2, 1, 3}}, count);
}

TEST_CASE("a write takes the host's values at once, and a download keeps its place in the order") {
  const Stream stream = Device::open().new_stream();
  const auto buffer = stream.upload(std::vector<u32>{1, 2});
  Gate gate(stream);
  const Download<u32> before = stream.download(buffer);
  std::vector<u32> values = {3, 4};
  stream.write(buffer, values);
  values = {0, 0};
  const Download<u32> after = stream.download(buffer);
  stream.fill(buffer, 5);
  gate.open();
  CHECK(after.get() == std::vector<u32>{3, 4});
  CHECK(before.get() == std::vector<u32>{1, 2});
  CHECK(before.get() == std::vector<u32>{1, 2});
}

TEST_CASE("independent copies finish while another stream's kernel cannot") {
  const Device device = Device::open();
  const Stream computing = device.new_stream();
  const Stream copying = device.new_stream();
  const auto input = device.upload(counting(8));
  const auto output = device.upload(std::vector<u32>(16, 1));
  mix(computing, output.slice(0, 8), input, 0);
  Gate gate(computing);
  mix(computing, output.slice(0, 8), input, 0);
  const Event computed = computing.mark();
  // It reads what the kernel reads, and writes the other half of what the kernel writes.
  copying.copy(output.slice(8, 8), input);
  CHECK(copying.download(output.slice(8, 8)).get() == counting(8));
  CHECK_FALSE(computed.done());
  gate.open();
  CHECK(output.slice(0, 3).read() == std::vector<u32>{9, 13, 17});
  computed.wait();
  CHECK(computed.done());
}

TEST_CASE("a stream waits for the hazard's command, not for the work queued after it") {
  const Device device = Device::open();
  const Stream producer = device.new_stream();
  const Stream consumer = device.new_stream();
  const auto buffer = device.empty<u32>(2);
  producer.fill(buffer, 6);
  Gate gate(producer);
  CHECK(consumer.download(buffer).get() == std::vector<u32>{6, 6});
  gate.open();
}

TEST_CASE("wait_for holds a stream until the event") {
  const Device device = Device::open();
  const Stream first = device.new_stream();
  const Stream second = device.new_stream();
  Gate gate(first);
  const Event start = first.mark();
  second.wait_for(start);
  const Event end = second.mark();
  for (int tries = 0; tries < 20; ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    CHECK_FALSE(end.done());
  }
  gate.open();
  end.wait();
  CHECK(start.done());
}

TEST_CASE("work finishes with nobody waiting, and after its stream's handle is gone") {
  const Device device = Device::open();
  const auto buffer = device.empty<u32>(3);
  const Event filled = [&] {
    const Stream stream = device.new_stream();
    stream.fill(buffer, 4);
    return stream.mark();
  }();
  while (!filled.done()) {
    std::this_thread::yield();
  }
  CHECK(buffer.read() == std::vector<u32>{4, 4, 4});
}

TEST_CASE("the time between two events includes what held the stream") {
  const Stream stream = Device::open().new_stream();
  const auto before = std::chrono::steady_clock::now();
  const Event start = stream.mark();
  start.wait();
  Gate gate(stream);
  const Event end = stream.mark();
  std::this_thread::sleep_for(std::chrono::milliseconds(30));
  gate.open();
  const double seconds = end.seconds_since(start);
  const std::chrono::duration<double> whole = std::chrono::steady_clock::now() - before;
  CHECK(seconds >= 0.029);
  CHECK(seconds <= whole.count() + 0.001);
}

TEST_CASE("a stream takes more work than its timeline holds") {
  const Stream stream = Device::open().new_stream();
  const auto total = stream.upload(std::vector<u32>{0});
  const auto one = stream.upload(std::vector<u32>{1});
  const u32 launches = 3 * detail::timeline_depth;
  for (u32 i = 0; i < launches; ++i) {
    add_up(stream, total, one);
  }
  CHECK(total.read() == std::vector<u32>{launches});
}

TEST_CASE("streams are distinct while they are held, and reused once dropped and idle") {
  const Device device = Device::open();
  CHECK(device.stream() == device.stream());
  CHECK(device.new_stream().device() == device);
  CHECK_FALSE(device.new_stream() == device.stream());
  const Stream kept = device.new_stream();
  device.wait();
  const auto* dropped = &detail::StreamAccess::state(device.new_stream());
  CHECK(dropped != &detail::StreamAccess::state(kept));
  std::vector<Stream> taken;
  while (taken.size() < 256 &&
         (taken.empty() || &detail::StreamAccess::state(taken.back()) != dropped)) {
    taken.push_back(device.new_stream());
  }
  CHECK(&detail::StreamAccess::state(taken.back()) == dropped);
}

TEST_CASE("a bad transfer is refused with the caller's line") {
  const Stream stream = Device::open().stream();
  const auto a = stream.empty<u32>(4);
  CHECK_THROWS_WITH(stream.copy(a, a.slice(0, 3)),
                    says("streams_test.cpp:") && says("cannot copy 3 elements of u32 to 4 of u32"));
  CHECK_THROWS_WITH(stream.copy(a, stream.empty<f32>(4)), says("4 elements of f32 to 4 of u32"));
  CHECK_THROWS_WITH(stream.copy(a.slice(1, 2), a.slice(0, 2)), says("sides of a copy overlap"));
  CHECK_THROWS_WITH(stream.write(a, counting(5)), says("16 bytes, and the host's side has 20"));
  CHECK_THROWS_WITH(stream.empty<u8>(-1), says("cannot have -1 elements of u8"));
}

TEST_CASE("a name that is no device is refused") {
  const char* name = GENERATE("", "gpu", "metal", "cuda:", "cuda:-1", "cpu:0x");
  CHECK_THROWS_AS(Device::open(name), UsageError);
  CHECK_THROWS_WITH(Device::open(name),
                    says("unknown device") && says("cpu, check, cuda, hip and vulkan"));
  CHECK_THROWS_WITH(Device::open("cpu:1"), says("'cpu:1' is missing: this machine has 1"));
  CHECK_THROWS_AS(Device::open("cuda:999"), DeviceError);
  CHECK(Device::open("cpu:0") == Device::open("cpu"));
}

TEST_CASE("streams that come and go faster than their work, or leave faults, do not pile up") {
  const Device device = Device::open();
  const auto y = device.upload(counting(1));
  std::set<const detail::StreamState*> made;
  for (int i = 0; i < 200; ++i) {
    const Stream stream = device.new_stream();
    made.insert(&detail::StreamAccess::state(stream));
    pick(stream, y, y, 1);
  }
  CHECK(made.size() < 150);
  size_t faults = 0;
  for (bool has_more = true; has_more;) {
    try {
      device.wait();
      has_more = false;
    } catch (const UsageError&) {
      ++faults;
    }
  }
  CHECK(faults >= made.size());
}

TEST_CASE("the caller's rounding, flushing and traps change no result, and stay") {
  const Device device = Device::open();
  const auto results = [&] {
    const auto y = device.upload(std::vector<u32>(8, 0x3f800000));
    kernel("edges", [](InOut<f32> x, Val<f32> tenth, Val<f32> tiny, Const<f32> fixed) {
      x[0] = tenth;
      x[1] = tiny;
      x[2] = *fixed;
      x[3] = x[3] * 0.7 / 3;
      x[4] = Val<f32>(1) / Val<f32>(0);
      x[5] = Val<f32>(1) / Val<f32>(3);
      x[6] = Val<f32>(1e-30) * Val<f32>(1e-10);
      x[7] = exp(Val<f32>(1000)) + cast<f32>(Val<i32>(16'777'219));
    }).launch(device, Grid{1, 1}, y.as<f32>(), 0.1, 1e-40, 16'777'219);
    return y.read();
  };
  const std::vector<u32> expected = results();
  CHECK(expected[1] == std::bit_cast<u32>(1e-40F));
  constexpr int traps = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW | FE_UNDERFLOW;
  for (const int rounding : {FE_UPWARD, FE_TOWARDZERO}) {
    std::fenv_t usual;
    std::feholdexcept(&usual);
    std::fesetround(rounding);
    // Most Arm processors have no traps.
    const int enabled = feenableexcept(traps) == -1 ? 0 : traps;
    const unsigned modes = test::float_mode() | test::flushing;
    test::set_float_mode(modes);
    const std::vector<u32> found = results();
    const std::array left = {int(test::float_mode()), std::fegetround(), fegetexcept()};
    std::fesetenv(&usual);
    CHECK(found == expected);
    CHECK(left == std::array{int(modes), rounding, enabled});
  }
}
