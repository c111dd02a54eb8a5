#include "ir/text/text.hpp"
#include "ir/calls/calls.hpp"

#include <random>

#include "kiln/core/error.hpp"
#include "support/catch.hpp"

using namespace kiln;
using namespace kiln::ir;
using test::says;

namespace {

/// The body starts on line 3.
Function parse_body(const std::string& body) {
  return parse("kir 1\nkernel \"k\"(%in: ref<global f32> in align 4, %c: bool) cube(8, 1, 1) {\n" +
                   body + "\n}\n",
               "k.kir");
}

constexpr std::string_view every_form = R"(kir 1
kernel "a \22name\22"(%0: f32 argument 2, %1: ref<global atomic u32> inout align 8 argument 3) cube(4, 2, 1) target "sm_80" contract small distinct @"a b.cpp":1 {
  %2: ref<local i8> = local restricted @2
  %3: ref<shared f64x2> = array 3 at 16 @2
  %4: i64 = cube_count y @"other.hpp":9
  %5: f32x4 = make_line %0, -0:f32, 0x7fc00001:f32, -inf:f32 @9
  %6: f32 = extract 3 %5 @9
  %7: bool = check update axis 1 %1, %4, 5:i64, true @9
  %8: u32 = atomic_compare_exchange device acq_rel %1, %4, 1:u32, 4294967295:u32, %7 @9
  %9: f64 = switch %8, 1:u32 @10 {
    barrier cube @10
    yield 5e-324:f64 @10
  } else {
    exit @10
  }
  %10: u64 = loop ^0 18446744073709551615:u64 @11 (%11: u64) {
    break ^0 %11 @11
  } continuing (%12: bool) {
    yield 0:u64 @11
  }
  exit @12
}
)";

}  // namespace

TEST_CASE("every form of the text prints as it was parsed") {
  CHECK(print(parse(every_form, "k.kir")) == every_form);
}

TEST_CASE("a byte-order mark, CRLF and comments change nothing") {
  std::string text = "\xef\xbb\xbf// first\r\n";
  for (const char c : every_form) {
    text += c == '\n' ? " // note\r\n\r\n" : std::string(1, c);
  }
  CHECK(print(parse(text, "k.kir")) == every_form);
}

TEST_CASE("an instruction without a source line gets its own") {
  const Function kernel = parse_body("%u: i64 = unit_pos\nexit");
  CHECK(kernel.body.insts.front().location == Location{"k.kir", 3});
}

TEST_CASE("a file of another version, or of none, is refused") {
  CHECK_THROWS_WITH(parse("kir 5\n", "k.kir"), says("k.kir:1: the file has format version 5"));
  CHECK_THROWS_WITH(parse("", "k.kir"), says("expected the format's version"));
}

TEST_CASE("a call must fit its function, which may not recur or meet other units") {
  const auto [call, body, message] = GENERATE(table<std::string, std::string, std::string>({
      {"%r: i32 = call 1 1:i32, true", "give %x",
       "k.kir:3: in 'k', 'call' names function 1, and 1 may"},
      {"%r: i32 = call 0 1:u32, true", "give %x",
       "k.kir:3: in 'k', 'call' must pass the parameters of 'f'"},
      {"%r: f32 = call 0 1:i32, true", "give %x",
       "k.kir:3: in 'k', the results of 'call' are not what 'f' gives"},
      {"call 0 1:i32, true", "call 0 %x, true",
       "k.kir:7: in 'f', 'call' names function 0, and 0 may"},
      {"call 0 1:i32, true", "barrier cube",
       "k.kir:7: in 'f', this 'barrier' cannot stand in a function"},
  }));
  const Function kernel = parse("kir 4\nkernel \"k\"() cube(1, 1, 1) {\n" + call +
                                    "\nexit\n}\nfunction \"f\"(%x: i32) {\n" + body + "\nexit\n}\n",
                                "k.kir");
  CHECK_THROWS_WITH(require_sound_calls(kernel), says(message));
}

TEST_CASE("a counted loop needs version 2, and is checked") {
  const auto text = [](int version, const std::string& loop, const std::string& jump) {
    return "kir " + std::to_string(version) + "\nkernel \"k\"(%0: i16) cube(1, 1, 1) {\n  " + loop +
           " {\n    " + jump + "\n  }\n  exit\n}\n";
  };
  const std::string sound = "%1: f32 = for ^0 9:u8, 0:u8, -200:i64, 1:f32 (%2: u8, %3: f32)";
  const std::string whole = text(2, sound, "continue ^0 %3");
  CHECK(print(parse(whole, "k.kir"), SourceLines::omit) == whole);
  CHECK_THROWS_WITH(parse(text(1, sound, "continue ^0 %3"), "k.kir"),
                    says("k.kir:3: 'for' needs format version 2, and the file has 1"));
  CHECK_THROWS_WITH(parse(text(2, sound, "continue ^0"), "k.kir"),
                    says("'continue' passes () where the loop's results are (f32)"));

  const auto [loop, message] = GENERATE(table<std::string, std::string>({
      {"for ^0 0:i32, 1:i32 (%i: i32)", "needs a start, an end, a step"},
      {"for ^0 0:i32, 1:i32, 1:i32", "one region that takes the index"},
      {"for ^0 0:i32, 1:i64, 1:i32 (%i: i32)", "are integers of one type"},
      {"for ^0 0:f32, 1:f32, 1:f32 (%i: f32)", "are integers of one type"},
      {"for ^0 0:i32, 1:i32, 1:i64 (%i: i32)", "the step of a 'for' has the index's type"},
      {"for ^0 0:u8, 1:u8, -256:i64 (%i: u8)", "the step of a 'for' has the index's type"},
      {"for ^0 0:u8, 1:u8, %0 (%i: u8)", "the step of a 'for' has the index's type"},
      {"for ^0 0:u8, 1:u8, 1:u8, true (%i: u8, %b: bool)", "where its results are ()"},
  }));
  CHECK_THROWS_WITH(parse(text(2, loop, "continue ^0"), "k.kir"), says(message));
}

TEST_CASE("malformed IR is refused with its line and the cause") {
  const auto [body, message] = GENERATE(table<std::string, std::string>({
      {"%a: i32 = frob 1:i32\nexit", ":3: 'frob' is not an op"},
      {"%a: i33 = neg 1:i32\nexit", ":3: 'i33' is not a type"},
      {"%a: u8 = neg 256:u8\nexit", ":3: '256' is not a number of type u8"},
      {"%a: i32 = neg 1\nexit", ":3: '1' is not an operand"},
      {"%a: i32 = neg %b\nexit", ":3: %b is not defined"},
      {"%a: i32 = neg %a\nexit", ":3: an operand is not visible here"},
      {"%c: i32 = neg 1:i32\nexit", ":3: %c is defined twice"},
      {"%a: i32 = add 1:i32\nexit", ":3: 'add' takes 2 operands"},
      {"%a: i32 = add 1:i32, 1:u32\nexit", ":3: 'add' needs i32 for operand 2, not u32"},
      {"%a: i32 = sqrt 1:i32\nexit", ":3: 'sqrt' is not defined on i32"},
      {"%a: i64 = bit_cast 1:f32\nexit", ":3: 'bit_cast' needs two types of the same size"},
      {"%a: f32 = extract 2 1:f32x2\nexit", ":3: 'extract' names a lane that is not there"},
      {"%a: i32 = load %in, 0:i64, true\nexit", ":3: 'load' needs a reference to i32"},
      {"%a: f32 = get %in\nexit", ":3: 'get' needs a local of f32"},
      {"store %in, 0:i64, 1:f32, true\nexit", ":3: 'store' writes a buffer that is declared 'in'"},
      {"%s: ref<shared u8> = array 4\n%a: u8 = atomic_load cube relaxed %s, 0:i64, true\nexit",
       ":4: 'atomic_load' needs an integer of 16, 32 or 64 bits"},
      {"%t: ref<constant u8> = array 2 holding \"01\"\nexit",
       ":3: 'array' in the constant space must hold all its bytes"},
      {"%t: ref<constant u8> = array 1 holding \"0G\"\nexit", ":3: a table holds two hex digits"},
      {"%t: ref<constant u8> = array 1 holding \"01\"\nstore %t, 0:i64, 1:u8, true\nexit",
       ":4: 'store' writes a constant table"},
      {"barrier plane\nexit", ":3: 'barrier' must have the scope 'cube'"},
      {"%u: i64 = unit_pos", ":3: a region ends in yield, break, continue or exit"},
      {"yield", ":3: 'yield' cannot end a kernel"},
      {"break ^l", ":3: a jump names a loop that it is not in"},
      {"if %c {\nyield\n}\nexit", ":3: 'if' needs a bool and two regions"},
      {"%r: i32 = if %c {\nyield\n} else {\nexit\n}\nexit", ":4: 'yield' passes () where"},
      {"if %c {\n%a: i32 = neg 1:i32\nyield\n} else {\nyield\n}\n%b: i32 = neg %a\nexit",
       ":9: an operand is not visible here"},
      {"if %c {\n%a: ref<shared f32> = array 1\nyield\n} else {\nyield\n}\nexit",
       ":4: a declaration must stand in the kernel's own body"},
      {"%r: ref<global f32> = if %c {\nyield %in\n} else {\nyield %in\n}\nexit",
       ":3: a reference cannot pass through a region"},
      {"switch 1:i32, 2:i32, 2:i32 {\nyield\n} else {\nyield\n} else {\nyield\n}\nexit",
       ":3: the cases of a 'switch' are distinct constants"},
      {"loop ^l {\ncontinue ^l\n} continuing {\nbarrier cube\nyield\n}\nexit",
       ":6: a continuing region holds only pure ops"},
  }));
  CHECK_THROWS_WITH(parse_body(body), says("k.kir" + message));
}

TEST_CASE("nesting is limited") {
  std::string body;
  for (unsigned i = 0; i <= max_nesting; ++i) {
    body += "if %c {\n";
  }
  CHECK_THROWS_WITH(parse_body(body), says("nested more than 500 deep"));
}

TEST_CASE("damaged text is refused with a line, or else is valid") {
  std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed)
  int refused = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string text(every_form);
    text.replace(random() % text.size(), random() % 12,
                 every_form.substr(random() % text.size(), random() % 12));
    try {
      const std::string printed = print(parse(text, "k.kir"));
      REQUIRE(print(parse(printed, "k.kir")) == printed);
    } catch (const UsageError& error) {
      REQUIRE_THAT(error.what(), says("k.kir:"));
      ++refused;
    }
  }
  CHECK(refused > 2000);
}
