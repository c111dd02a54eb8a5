#include "runtime/fixtures.hpp"

using namespace test;

namespace {

constexpr u64 mib = u64{1} << 20;

u64 address_of(const AnyBuffer& buffer) {
  return detail::BufferAccess::range(buffer).address();
}

/// A device with nothing in its pool, and no cap once the test is over.
struct EmptyPool {
  EmptyPool() {
    device.trim();
    REQUIRE(device.memory().reserved == 0);
  }
  ~EmptyPool() { device.set_memory_cap({}); }

  Device device = Device::open();
};

}  // namespace

TEST_CASE_METHOD(EmptyPool,
                 "a buffer that is dropped while its work is held back keeps its bytes") {
  const Stream held = device.new_stream();
  const Stream other = device.new_stream();
  const auto total = held.upload(std::vector<u32>{0});
  auto sevens = held.upload(std::vector<u32>(4096, 7));
  add_up(held, total, sevens);
  held.fill(total, 0);
  Gate gate(held);
  add_up(held, total, sevens);
  sevens = {};
  const auto nines = other.empty<u32>(4096);
  other.fill(nines, 9);
  CHECK(other.download(nines).get() == std::vector<u32>(4096, 9));
  gate.open();
  CHECK(total.read() == std::vector<u32>{28672});
}

TEST_CASE_METHOD(EmptyPool, "a staging buffer keeps its bytes while its copy is held back") {
  const Stream held = device.new_stream();
  const Stream other = device.new_stream();
  const auto total = held.upload(std::vector<u32>{0});
  const auto sevens = held.upload(std::vector<u32>(4096, 0));
  const auto nines = other.upload(std::vector<u32>(4096, 9));
  add_up(held, total, sevens);
  device.wait();
  Gate gate(held);
  // With work pending on the buffer, the CPU stages the write too.
  held.fill(sevens, 1);
  held.write(sevens, std::vector<u32>(4096, 7));
  add_up(held, total, sevens);
  held.write(sevens, std::vector<u32>(4096, 9));
  CHECK(other.download(nines).get() == std::vector<u32>(4096, 9));
  gate.open();
  CHECK(total.read() == std::vector<u32>{28672});
}

TEST_CASE_METHOD(EmptyPool, "a stream reuses memory that only it still works on") {
  const Stream stream = device.new_stream();
  Gate gate(stream);
  auto first = stream.empty<u32>(1000);
  const u64 address = address_of(first);
  stream.fill(first, 1);
  const Download<u32> ones = stream.download(first);
  first = {};
  const auto elsewhere = device.empty<u32>(1000);
  const auto second = stream.empty<u32>(1000);
  CHECK(address_of(elsewhere) != address);
  CHECK(address_of(second) == address);
  // From another stream, which must now wait for the work on the dropped buffer.
  second.write(counting(1000));
  gate.open();
  CHECK(ones.get() == std::vector<u32>(1000, 1));
  CHECK(second.read() == counting(1000));
}

TEST_CASE_METHOD(EmptyPool, "live and reserved bytes follow buffers, and trim returns the rest") {
  auto large = device.empty<u8>(mib + 1);
  auto part = large.slice(0, 1);
  const auto small = device.empty<u8>(10);
  CHECK(device.memory().live == mib + 11);
  CHECK(device.memory().reserved == mib + mib / 8 + 256);
  large = {};
  CHECK(device.memory().live == mib + 11);
  device.stream().fill(part, 1);
  part = {};
  CHECK(device.memory().live == 10);
  CHECK(device.memory().reserved == mib + mib / 8 + 256);
  device.trim();
  CHECK(device.memory().reserved == 256);
}

TEST_CASE_METHOD(EmptyPool, "the cap is met by a trim where it can be, and else by an exception") {
  device.set_memory_cap(3 * mib);
  const auto kept = device.upload(std::vector<u8>(mib, 5));
  device.new_stream().fill(device.empty<u8>(mib), 1);
  auto large = device.empty<u8>(2 * mib);
  CHECK(device.memory().reserved == 3 * mib);
  CHECK_THROWS_AS(device.empty<u8>(1), DeviceError);
  CHECK_THROWS_WITH(device.empty<u8>(1),
                    says("out of memory for 1 bytes. 3145728 are in use, and the cap is 3145728."));
  CHECK(kept.slice(7, 1).read() == std::vector<u8>{5});
  large = {};
  device.set_memory_cap(2 * mib);
  CHECK(device.memory().reserved == mib);
  device.set_memory_cap({});
  CHECK(device.empty<u8>(4 * mib).size() == 4 * mib);
}

TEST_CASE_METHOD(EmptyPool, "the device stays usable after it runs out of memory") {
  CHECK_THROWS_WITH(device.empty<u8>(max_buffer_bytes),
                    says("is out of memory for 281474976710656 bytes"));
  CHECK(device.upload(counting(3)).read() == counting(3));
}

TEST_CASE_METHOD(EmptyPool, "buffers of ever new sizes do not pile up in the pool") {
  for (u64 size = 16 * mib; size <= 128 * mib; size += 2 * mib) {
    device.empty<u8>(Index(size));
    REQUIRE(device.memory().reserved <= 256 * mib + size);
  }
}
