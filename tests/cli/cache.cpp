// A C++ source is compiled once, and again whenever its object would differ.
//
// To be quick, these sources include no header of Kiln's. Each prints a value as it is loaded.

#include <iostream>

#include "sandbox.hpp"

namespace test {
namespace {

class Cached : public Sandbox {
 public:
  Cached() {
    // The real compiler, which notes each compilation, and may have an edit follow it.
    write("cxx", R"(#!/bin/sh
        ${REAL:-c++} $HIDDEN "$@" || exit
        case " $* " in *" -shared "*) echo compiled >> "$0.log"; eval "$EDIT";; esac)");
    std::filesystem::permissions(path("cxx"), std::filesystem::perms::owner_all);
    write_source("app.cpp", "", "1");
  }

  void write_source(const std::string& name, const std::string& top,
                    const std::string& value) const {
    write(name, top + "\nextern \"C\" int printf(const char*, ...);\n" +
                    "const int printed = printf(\"%d\", " + value + ");\n");
  }

  Result cached(const std::string& line) const {
    return shell(
        R"(export CXX="$PWD/cxx" KILN_CACHE_DIR="$PWD/cache" KILN_CACHE_SIZE=100000000; )" + line);
  }

  /// What the source prints, and whether that took a compilation.
  std::string outcome(const std::string& line = "kiln list app.cpp") const {
    write("cxx.log", "");
    const std::string printed = cached(line).out;
    return printed + (read("cxx.log").empty() ? " kept" : " compiled");
  }
};

}  // namespace

TEST_CASE_METHOD(Cached, "a source is compiled again only if it or a header has changed",
                 "[cache]") {
  const std::string compiler = GENERATE("g++", "clang++-22");
  if (shell("command -v \"$1\"", {compiler}).status != 0) {
    std::cout << "SKIPPED: the cache under " << compiler << ": " << compiler << " is missing\n";
    return;
  }
  const std::string line = "REAL=" + compiler + " kiln list app.cpp -- -I 'a $b #c'";
  write_source("app.cpp", "#include \"value.hpp\"", "VALUE");
  write("a $b #c/value.hpp", "#define VALUE 1");
  CHECK(outcome(line) == "1 compiled");
  CHECK(outcome("touch app.cpp; " + line) == "1 kept");
  // Neither its size nor its time tells of this edit.
  CHECK(outcome("cp -p a*/value.hpp old; sed -i s/1/2/ a*/*; touch -r old a*/value.hpp; " + line) ==
        "2 compiled");
  CHECK(outcome("cp old a*/value.hpp; " + line) == "1 kept");
  CHECK(outcome("echo ' // A remark.' >> 'a $b #c/value.hpp'; " + line) == "1 compiled");
  write_source("app.cpp", "#include \"value.hpp\"", "VALUE + 10");
  CHECK(outcome(line) == "11 compiled");
}

TEST_CASE_METHOD(Cached, "a header that was not there before is noticed", "[cache]") {
  write("far/value.hpp", "#define VALUE 1");
  write_source("app.cpp",
               "#include \"value.hpp\"\n#if __has_include(\"more\")\n#define MORE + 10\n#else\n"
               "#define MORE\n#endif",
               "VALUE MORE");
  const std::string line = "kiln list app.cpp -- -Ifar";
  CHECK(outcome(line) == "1 compiled");
  write("value.hpp", "#define VALUE 2");
  CHECK(outcome(line) == "2 compiled");
  write("more", "");
  CHECK(outcome(line) == "12 compiled");
}

TEST_CASE_METHOD(Cached, "the flags count, and the working directory where it shows", "[cache]") {
  CHECK(outcome() == "1 compiled");
  CHECK(outcome("kiln list app.cpp -- -fwrapv") == "1 compiled");
  CHECK(outcome("HIDDEN=-ftrapv kiln list app.cpp") == "1 compiled");
  write_source("other/app.cpp", "", "2");
  CHECK(outcome("cd other; kiln list app.cpp") == "2 compiled");
  write_source("other/app.cpp", "", "1");
  CHECK(outcome("kiln list app.cpp -- -g") == "1 compiled");
  CHECK(outcome("cd other; kiln list app.cpp -- -g") == "1 compiled");
}

TEST_CASE_METHOD(Cached, "further sources, their headers, and objects count", "[cache]") {
  write_source("app.cpp", "extern int first, second;", "first + second");
  write("first.cpp", "#include \"first.hpp\"\nint first = FIRST;");
  write("first.hpp", "#define FIRST 1");
  const auto make_object = [&](const std::string& value) {
    REQUIRE(shell("echo \"int second = $1;\" | c++ -xc++ -c -fPIC - -o second.o", {value}).status ==
            0);
  };
  make_object("10");
  const std::string line = "kiln list app.cpp -- first.cpp second.o";
  CHECK(outcome(line) == "11 compiled");
  CHECK(outcome(line) == "11 kept");
  write("first.hpp", "#define FIRST 2");
  CHECK(outcome(line) == "12 compiled");
  make_object("20");
  CHECK(outcome(line) == "22 compiled");
}

TEST_CASE_METHOD(Cached, "a header that is the source is kept too", "[cache]") {
  write_source("k.hpp", "", "3");
  CHECK(outcome("kiln list k.hpp") == "3 compiled");
  CHECK(outcome("kiln list k.hpp") == "3 kept");
}

TEST_CASE_METHOD(Cached, "what no key can cover is not kept", "[cache]") {
  CHECK_THAT(cached("kiln list app.cpp -- -lrt").err,
             says("app.cpp is compiled at every call") && says("'-lrt'"));
  CHECK(outcome("kiln list app.cpp -- -lrt") == "1 compiled");
  write("data", "a");
  write_source("app.cpp", R"(asm(".section .rodata\n.incbin \"data\"\n.text");)", "1");
  CHECK(outcome() == "1 compiled");
  CHECK_FALSE(std::filesystem::exists(path("cache")));
}

TEST_CASE_METHOD(Cached, "a source that is edited while it compiles is not kept", "[cache]") {
  CHECK(outcome("EDIT='echo >> app.cpp' kiln list app.cpp") == "1 compiled");
  CHECK_FALSE(std::filesystem::exists(path("cache")));
}

TEST_CASE_METHOD(Cached, "warnings are shown at every call, and errors are not kept", "[cache]") {
  write_source("app.cpp", "int unfinished() {}", "1");
  const std::string first = cached("kiln list app.cpp").err;
  CHECK_THAT(first, says("app.cpp:1:") && says("-Wreturn-type"));
  CHECK(cached("kiln list app.cpp").err == first);
  CHECK(read("cxx.log") == "compiled\n");
  for (int call = 0; call < 2; ++call) {
    CHECK_THAT(cached("kiln list app.cpp -- -Werror").err,
               says("app.cpp:1:") && says("app.cpp does not compile"));
  }
}

TEST_CASE_METHOD(Cached, "a cache that is off, too small, unusable or damaged is only a miss",
                 "[cache]") {
  for (const std::string setting :
       {"KILN_CACHE_SIZE=0", "KILN_CACHE_SIZE=1000", "KILN_CACHE_DIR=app.cpp/cache"}) {
    CHECK(outcome(setting + " kiln list app.cpp") == "1 compiled");
  }
  CHECK_FALSE(std::filesystem::exists(path("cache")));
  CHECK(outcome() == "1 compiled");
  CHECK(outcome("KILN_CACHE_SIZE=0 kiln list app.cpp") == "1 compiled");
  CHECK(outcome("truncate -s 2000 cache/*; kiln list app.cpp") == "1 compiled");
  CHECK(outcome("chmod -R a-w cache; kiln list app.cpp; chmod -R u+w cache") == "1 kept");
}

TEST_CASE_METHOD(Cached, "calls may race, and their objects stay under the cap", "[cache]") {
  CHECK(outcome("for i in 1 2 3; do kiln list app.cpp & done; wait") == "111 compiled");
  CHECK(outcome() == "1 kept");
  // There is room for one entry, but not for two.
  CHECK(cached(R"(export KILN_CACHE_SIZE=$(($(cat cache/* | wc -c) * 3 / 2))
                  kiln list app.cpp -- -DOTHER; ls cache | wc -l)")
            .out == "11\n");
}

}  // namespace test
