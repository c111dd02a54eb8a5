#include "ahead_of_time/support.hpp"
#include "kiln/runtime.h"
#include "kiln/runtime/interop.hpp"
#include "runtime/interop/dlpack.hpp"

using namespace test;

namespace {

std::string refusal(kiln_status status, kiln_status expected = KILN_USAGE_ERROR) {
  CHECK(status == expected);
  return kiln_last_error();
}

}  // namespace

TEST_CASE("the C interface launches on tensors, slices and streams", "[launch]") {
  const auto ok = [](kiln_status status) {
    INFO(kiln_last_error());
    REQUIRE(status == KILN_OK);
  };
  kiln_stream* stream = nullptr;
  kiln_module* module = nullptr;
  kiln_buffer* all = nullptr;
  kiln_buffer* half = nullptr;
  ok(kiln_stream_create(nullptr, &stream));
  ok(kiln_module_load(module_path().c_str(), &module));
  ok(kiln_buffer_create(stream, {KILN_I32, 1, 0}, 8, &all));
  ok(kiln_buffer_slice(all, 4, 4, &half));
  std::vector<i32> values = counting<i32>(8);
  ok(kiln_buffer_write(stream, all, values.data(), 32));

  const i64 shape[] = {2, 2};
  const i64 by_rows[] = {2, 1};
  const i64 by_columns[] = {1, 2};
  const kiln_tensor a = {all, 2, shape, by_rows, 0};
  const kiln_tensor b = {all, 2, shape, by_columns, 0};
  const kiln_tensor sum = {half, 2, shape};
  const kiln_argument arguments[] = {{.tensor = &a}, {.tensor = &b}, {.tensor = &sum}};
  const kiln_grid grid = {{1, 1, 1}, {32, 1, 1}};
  ok(kiln_launch(stream, module, "add", &grid, arguments, 3));
  kiln_module_release(module);
  kiln_buffer_release(half);
  ok(kiln_stream_wait(stream));
  ok(kiln_buffer_read(stream, all, values.data(), 32));
  CHECK(values == std::vector<i32>{0, 1, 2, 3, 0, 3, 3, 6});
  kiln_stream_release(stream);
  kiln_buffer_release(all);
}

TEST_CASE("the C interface gives a status and a message for each mistake", "[cpu]") {
  kiln_stream* stream = nullptr;
  kiln_module* module = nullptr;
  kiln_buffer* x = nullptr;
  CHECK_THAT(refusal(kiln_stream_create("cpu:9", &stream), KILN_DEVICE_ERROR), says("is missing"));
  CHECK(refusal(kiln_stream_wait(stream)) == "'stream' is null.");
  CHECK_THAT(refusal(kiln_module_from_bytes("kiln", 4, &module)), says("is truncated"));
  CHECK(module == nullptr);
  REQUIRE(kiln_stream_create("cpu", &stream) == KILN_OK);
  REQUIRE(kiln_module_load(module_path().c_str(), &module) == KILN_OK);
  CHECK_THAT(refusal(kiln_buffer_create(stream, {KILN_F32}, 1, &x)), says("width is 1, 2"));
  CHECK_THAT(refusal(kiln_buffer_create(stream, {kiln_scalar(22), 1}, 1, &x)), says("22 is not"));
  CHECK_THAT(refusal(kiln_buffer_create(stream, {KILN_U32, 1, 6}, 1, &x)), says("a struct has"));
  REQUIRE(kiln_buffer_create(stream, {KILN_I64, 1}, 1, &x) == KILN_OK);
  i64 value = 0;
  CHECK(refusal(kiln_buffer_read(stream, x, &value, 4)) ==
        "the buffer has 8 bytes, and the host's side has 4.");

  const kiln_grid grid = {{2, 1, 1}, {4, 1, 1}};
  const auto launch = [&](kiln_argument argument) {
    return kiln_launch(stream, module, "number_cubes", &grid, &argument, 1);
  };
  CHECK_THAT(refusal(launch({})), says("argument 1 sets 0 of"));
  CHECK_THAT(refusal(launch({KILN_I64, &value})), says("is a number, and its Out<i64>"));
  REQUIRE(launch({.buffer = x}) == KILN_OK);
  CHECK_THAT(refusal(kiln_buffer_read(stream, x, &value, 8)),
             says("wrote element 1 of argument 1"));
  CHECK(kiln_buffer_read(stream, x, &value, 8) == KILN_OK);
  CHECK(value == 200);
  kiln_buffer_release(x);
  kiln_module_release(module);
  kiln_stream_release(stream);
}

TEST_CASE("the C interface launches on the caller's pointers", "[cpu]") {
  kiln_stream* stream = nullptr;
  kiln_module* module = nullptr;
  kiln_buffer* x = nullptr;
  kiln_buffer* y = nullptr;
  const std::vector<f32> constant = {1, 2, 3};
  std::vector<f32> own = {10, 20, 30};
  REQUIRE(kiln_stream_create("cpu", &stream) == KILN_OK);
  REQUIRE(kiln_module_load(module_path().c_str(), &module) == KILN_OK);
  REQUIRE(kiln_buffer_wrap_const(stream, {KILN_F32, 1}, constant.data(), 3, &x) == KILN_OK);
  REQUIRE(kiln_buffer_wrap(stream, {KILN_F32, 1}, own.data(), 3, &y) == KILN_OK);
  const auto saxpy = [&](const kiln_buffer* from, const kiln_buffer* to) {
    const f32 a = 2;
    const kiln_argument arguments[] = {{KILN_F32, &a}, {.buffer = from}, {.buffer = to}};
    const kiln_grid grid = {{1, 1, 1}, {256, 1, 1}};
    return kiln_launch(stream, module, "saxpy", &grid, arguments, 3);
  };
  CHECK_THAT(refusal(saxpy(y, x)), says("'saxpy' writes a buffer that is read-only"));
  CHECK_THAT(refusal(kiln_buffer_write(stream, x, own.data(), 12)), says("is read-only"));
  CHECK(refusal(kiln_buffer_wrap(stream, {KILN_F32, 1}, nullptr, 3, &y)) == "'address' is null.");
  CHECK_THAT(refusal(kiln_stream_wrap("cpu", nullptr, &stream)), says("has no native streams"));

  REQUIRE(saxpy(x, y) == KILN_OK);
  // The only wait.
  kiln_buffer_release(y);
  CHECK(own == std::vector<f32>{12, 24, 36});
  CHECK(constant == std::vector<f32>{1, 2, 3});
  kiln_buffer_release(x);
  kiln_module_release(module);
  kiln_stream_release(stream);
}

TEST_CASE("the C interface takes DLPack's tensors, and gives them", "[cpu]") {
  kiln_stream* stream = nullptr;
  kiln_module* module = nullptr;
  REQUIRE(kiln_stream_create("cpu", &stream) == KILN_OK);
  REQUIRE(kiln_module_load(module_path().c_str(), &module) == KILN_OK);
  std::vector<i32> values = counting<i32>(8);
  i64 shape[] = {2, 2};
  i64 rows_reversed[] = {-2, 1};
  int returned = 0;
  const auto count = [](auto* self) { ++*static_cast<int*>(self->manager_ctx); };
  const DLDataType i32s = {kDLInt, 32, 1};
  DLManagedTensor legacy = {
      {&values[2], {kDLCPU, 0}, 2, i32s, shape, rows_reversed}, &returned, count};
  DLManagedTensorVersioned versioned = {
      {1, 0}, &returned, count, 0, {&values[4], {kDLCPU, 0}, 2, i32s, shape}};

  const kiln_tensor* x = nullptr;
  const kiln_tensor* sum = nullptr;
  REQUIRE(kiln_tensor_from_legacy_dlpack(stream, &legacy, &x) == KILN_OK);
  REQUIRE(kiln_tensor_from_dlpack(stream, &versioned, &sum) == KILN_OK);
  const kiln_argument arguments[] = {{.tensor = x}, {.tensor = x}, {.tensor = sum}};
  const kiln_grid grid = {{1, 1, 1}, {32, 1, 1}};
  REQUIRE(kiln_launch(stream, module, "add", &grid, arguments, 3) == KILN_OK);
  DLManagedTensorVersioned* given = nullptr;
  REQUIRE(kiln_tensor_to_dlpack(stream, sum, &given) == KILN_OK);
  CHECK(given->dl_tensor.data == &values[4]);
  CHECK(values == std::vector<i32>{0, 1, 2, 3, 4, 6, 0, 2});
  kiln_tensor_release(x);
  kiln_tensor_release(sum);
  CHECK(returned == 1);
  given->deleter(given);
  CHECK(returned == 2);

  versioned.dl_tensor.device = {kDLCUDA, 0};
  CHECK(refusal(kiln_tensor_from_dlpack(stream, &versioned, &sum)) ==
        "the DLPack tensor is on 'cuda:0', and the stream on 'cpu'.");
  CHECK(returned == 3);
  kiln_module_release(module);
  kiln_stream_release(stream);
}

TEST_CASE("the C interface queues on the caller's stream, where the device has them", "[launch]") {
  const Device device = Device::open();
  kiln_stream* stream = nullptr;
  if (device.target().backend != Backend::ptx) {
    CHECK_THAT(refusal(kiln_stream_wrap(nullptr, nullptr, &stream)), says(device.name()));
    return;
  }
  const Stream theirs = device.new_stream();
  const Buffer<i64> memory = theirs.empty<i64>(1);
  kiln_module* module = nullptr;
  kiln_buffer* y = nullptr;
  REQUIRE(kiln_stream_wrap(nullptr, native_stream(theirs), &stream) == KILN_OK);
  REQUIRE(kiln_module_load(module_path().c_str(), &module) == KILN_OK);
  REQUIRE(kiln_buffer_wrap(stream, {KILN_I64, 1}, native_address(memory), 1, &y) == KILN_OK);
  const kiln_argument argument = {.buffer = y};
  const kiln_grid grid = {{1, 1, 1}, {4, 1, 1}};
  REQUIRE(kiln_launch(stream, module, "number_cubes", &grid, &argument, 1) == KILN_OK);
  CHECK(memory.read() == std::vector<i64>{100});
  kiln_buffer_release(y);
  kiln_module_release(module);
  kiln_stream_release(stream);
}
