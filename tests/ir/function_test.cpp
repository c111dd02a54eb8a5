// The links between values, instructions and regions, through each kind of edit.

#include "ir/builder.hpp"
#include "ir/checks/verifier.hpp"
#include "ir/text/text.hpp"
#include "support/catch.hpp"

using namespace kiln;
using namespace kiln::ir;

namespace {

/// `square` stands before a loop, whose body uses it twice.
struct Sample {
  Function kernel = parse(R"(kir 2
kernel "k"(%out: ref<global i64> out align 8, %n: i64) cube(1, 1, 1) {
  %square: i64 = mul %n, %n
  for ^l 0:i64, %n, 1:i64 (%i: i64) {
    store %out, %square, %square, true
    continue ^l
  }
  exit
}
)",
                          "k.kir");
  Value n = kernel.params[1].value;
  Inst& square = kernel.body.insts.front();
  Inst& loop = *std::next(square.position());
  Inst& store = loop.body().insts.front();
};

}  // namespace

TEST_CASE_METHOD(Sample, "a value knows its uses as operands change") {
  CHECK(kernel.users(square.result()) == std::vector{&store, &store});
  store.operands.set(1, loop.index());
  CHECK(kernel.users(square.result()) == std::vector{&store});
  kernel.replace_uses(square.result(), n);
  CHECK(!kernel.is_used(square.result()));
  CHECK(kernel.users(n).size() == 4);
  for (int i = 0; i < 100; ++i) {
    store.operands.push_back(n);
  }
  CHECK(kernel.users(n).size() == 104);
  store.operands.assign({});
  CHECK(kernel.users(n).size() == 3);
}

TEST_CASE_METHOD(Sample, "an instruction knows its region as it moves") {
  CHECK(store.parent() == &loop);
  CHECK(kernel.is_defined_in(loop.index(), loop));
  CHECK(!kernel.is_defined_in(square.result(), loop));
  Builder(kernel, store).take(square);
  CHECK(square.region() == &loop.body());
  CHECK(kernel.is_defined_in(square.result(), loop));

  Function moved = kernel.clone();
  CHECK(moved.definition(square.result()) != &square);
  moved = std::move(kernel);
  CHECK(loop.region() == &moved.body);
  CHECK(moved.definition(square.result()) == &square);
  CHECK(!verify(moved));
}

TEST_CASE_METHOD(Sample, "erasing an instruction leaves no pointer to it") {
  const Value result = square.result();
  square.erase();
  CHECK(kernel.definition(result) == nullptr);
  CHECK(kernel.users(n) == std::vector{&loop});
  CHECK(verify(kernel).value().message == "an operand is not visible here");
  loop.erase();
  CHECK(!kernel.is_used(result));
  CHECK(!kernel.is_used(n));
  CHECK(!verify(kernel));
}

TEST_CASE_METHOD(Sample, "an attribute of the wrong type is refused") {
  store.attribute = Number{4};
  CHECK(verify(kernel).value().message == "an attribute is not of the type that its op takes");
}

TEST_CASE_METHOD(Sample, "a type holds a shape, and an op on numbers takes none") {
  const Type block = Type(Scalar::f16).shaped({16, 229, 3});
  CHECK(to_string(block.with(Scalar::f32)) == "f32[16][229][3]");
  CHECK(block != Type(Scalar::f16));
  kernel.retype(n, Type(Scalar::i64).shaped({4}));
  CHECK(verify(kernel).value().message == "a parameter cannot be a block");
}
