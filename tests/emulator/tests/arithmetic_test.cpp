#include <algorithm>

#include "harness.hpp"

using namespace test;

namespace {

struct Case {
  std::string code;
  std::uint64_t expected;
};

/// Runs code that leaves its result in one of h0, r0, d0 and p0.
std::uint64_t evaluate(const std::string& code, const char* header) {
  std::string ptx =
      kernel_text("mov.b16 h0, 0; mov.b32 r0, 0; mov.b64 d0, 0; mov.pred p0, 0;\n" + code + R"(;
      cvt.u64.u16 d1, h0; or.b64 d0, d0, d1; cvt.u64.u32 d1, r0; or.b64 d0, d0, d1;
      selp.b64 d1, 1, 0, p0; or.b64 d0, d0, d1; st.global.b64 [out], d0;)");
  ptx.replace(0, ptx.find(".address_size"), header);
  const CUdeviceptr out = upload(Words(2));
  ok(launch(load(ptx), out, 1));
  const Words halves = download(out, 2);
  return std::uint64_t{halves[1]} << 32 | halves[0];
}

void check_all(std::initializer_list<Case> cases,
               const char* header = ".version 8.0 .target sm_80 ") {
  const Context context;
  for (const Case& one : cases) {
    INFO(one.code);
    CHECK(evaluate(one.code, header) == one.expected);
  }
}

}  // namespace

TEST_CASE("integer arithmetic wraps, widens and saturates") {
  check_all({
      {"add.s16 h0, 32767, 1", 0x8000},
      {"add.sat.s32 r0, 0x7fffffff, 1", 0x7fffffff},
      {"sub.sat.s32 r0, -0x7fffffff, 5", 0x80000000},
      {"mul.hi.s32 r0, -2, 3", 0xffffffff},
      {"mul.hi.u32 r0, -2, 3", 2},
      {"mul.hi.u64 d0, -1, -1", 0xfffffffffffffffe},
      {"mul.hi.s64 d0, -1, -1", 0},
      {"mul.wide.s32 d0, -2, 3", 0xfffffffffffffffa},
      {"mul.wide.u16 r0, 0xffff, 0xffff", 0xfffe0001},
      {"mad.lo.s32 r0, 6, 7, -2", 40},
      {"mul24.hi.u32 r0, 0x1800000, 0x800000", 0x40000000},
      {"div.s32 r0, -7, 2", 0xfffffffd},
      {"rem.s32 r0, -7, 2", 0xffffffff},
      {"div.s64 d0, 0x8000000000000000, -1", 0x8000000000000000},
      {"min.s32 r0, -1, 1", 0xffffffff},
      {"min.u32 r0, -1, 1", 1},
      {"abs.s16 h0, -5", 5},
      {"abs.s16 h0, 0x8001", 0x7fff},
      {"abs.s32 r0, 0x7fffffff", 0x7fffffff},
      {"abs.s64 d0, 0x8000000000000001", 0x7fffffffffffffff},
      {"neg.s16 h1, 0x8000; max.s16 h0, h1, 0x8000", 0x8000},
      {"neg.s32 r1, 0x80000000; max.s32 r0, r1, 0x80000000", 0x80000000},
      {"neg.s64 d1, 0x8000000000000000; max.s64 d0, d1, 0x8000000000000000", 0x8000000000000000},
      {"sad.s32 r0, -3, 4, 10", 17},
      {"dp4a.s32.u32 r0, 0xff020304, 0xff010101, 1", 0xffffff0b},
      {"add.cc.u32 r1, -1, 1; addc.cc.u32 r1, -1, 0; addc.u32 r0, 4, 0", 5},
      {"sub.cc.u64 d1, 0, 1; subc.u64 d0, 5, 1", 3},
      {"mad.lo.cc.u32 r1, -1, -1, -1; madc.hi.u32 r0, -1, -1, 0", 0xffffffff},
  });
}

TEST_CASE("abs of the least integer is junk that is never negative") {
  // Each leaves the top of its result at the top of r0.
  for (const std::string code :
       {"abs.s16 h0, 0x8000; mov.b32 r0, {0, h0};", "abs.s32 r0, 0x80000000;",
        "abs.s64 d0, 0x8000000000000000; mov.b64 {_, r0}, d0;"}) {
    INFO(code);
    const Words results = run(code + "st.u32 [mine], r0;", 32);
    const auto [least, largest] = std::ranges::minmax(results);
    CHECK(least != largest);
    CHECK(largest <= 0x7fffffff);
  }
}

TEST_CASE("shifts clamp, and bit fields stop at the end of their value") {
  check_all({
      {"shl.b32 r0, 1, 32", 0},
      {"shl.b64 d0, 1, 64", 0},
      {"shr.u32 r0, -1, 33", 0},
      {"shr.s32 r0, -8, 200", 0xffffffff},
      {"shr.s16 h0, 0x8000, 4", 0xf800},
      {"shf.l.wrap.b32 r0, 0x80000000, 1, 33", 3},
      {"shf.r.clamp.b32 r0, 1, 2, 40", 2},
      {"bfe.u32 r0, 0xabcd, 4, 8", 0xbc},
      {"bfe.s32 r0, 0xabcd, 4, 8", 0xffffffbc},
      {"bfe.s32 r0, 0x80000000, 40, 8", 0xffffffff},
      {"bfe.u32 r0, -1, 28, 8", 15},
      {"bfi.b32 r0, 0xff, 0, 28, 8", 0xf0000000},
      {"prmt.b32 r0, 0x33221100, 0x77665584, 0xc470", 0xff847700},
      {"prmt.b32.f4e r0, 0x33221100, 0x77665544, 1", 0x44332211},
      {"lop3.b32 r0, 0xf0, 0xcc, 0xaa, 0x96", 0x96},
      {"clz.b32 r0, 0", 32},
      {"popc.b64 r0, -1", 64},
      {"brev.b32 r0, 6", 0x60000000},
      {"bfind.s32 r0, -1", 0xffffffff},
      {"bfind.shiftamt.u32 r0, 0x10", 27},
      {"bmsk.clamp.b32 r0, 4, 40", 0xfffffff0},
      {"szext.wrap.s32 r0, 0x80, 8", 0xffffff80},
      {"mov.b64 d0, {1, 2}", 0x200000001},
      {"mov.b32 r1, 0x12345678; mov.b32 {_, h0}, r1", 0x1234},
  });
}

TEST_CASE("float arithmetic rounds, flushes and saturates as asked") {
  check_all({
      {"add.rn.f32 r0, 0f3f800000, 0f33800000", 0x3f800000},
      {"add.rp.f32 r0, 0f3f800000, 0f00000001", 0x3f800001},
      {"sub.rz.f32 r0, 0f3f800000, 0f00000001", 0x3f7fffff},
      {"sub.rm.f32 r0, 1.0, 1.0", 0x80000000},
      {"mul.rz.f32 r0, 0f7f7fffff, 2.0", 0x7f7fffff},
      {"mul.f32 r0, 0f80800000, 0.5", 0x80400000},
      {"mul.ftz.f32 r0, 0f80800000, 0.5", 0x80000000},
      {"add.sat.f32 r0, 0.75, 0.75", 0x3f800000},
      {"add.sat.f32 r0, 0f7fc00000, 0.75", 0},
      {"sub.f32 r0, 0f7f800000, 0f7f800000", 0x7fffffff},
      {"fma.rn.f32 r0, 0f3f800001, 0f3f800001, 0fbf800002", 0x28800000},
      {"div.rn.f32 r0, 1.0, 3.0", 0x3eaaaaab},
      {"div.rz.f32 r0, 1.0, 3.0", 0x3eaaaaaa},
      {"div.approx.f32 r0, 0f7f000000, 0f7f000000", 0},
      {"rcp.rp.f64 d0, 3.0", 0x3fd5555555555556},
      {"rcp.approx.ftz.f64 d0, 3.0", 0x3fd5555500000000},
      {"sqrt.rm.f64 d0, 2.0", 0x3ff6a09e667f3bcc},
      {"ex2.approx.f32 r0, 3.0", 0x41000000},
      {"min.f32 r0, 0f7fc00000, 2.0", 0x40000000},
      {"min.NaN.f32 r0, 0f7fc00000, 2.0", 0x7fffffff},
      {"min.f32 r0, 0.0, -0.0", 0x80000000},
      {"max.f64 d0, 0.0, -0.0", 0},
      {"copysign.f32 r0, -1.0, 2.0", 0xc0000000},
  });
}

TEST_CASE("comparisons tell signs and NaN apart") {
  check_all({
      {"setp.lt.s16 p0, -1, 0", 1},
      {"setp.lo.u32 p0, -1, 0", 0},
      {"setp.ne.f32 p0, 0f7fc00000, 1.0", 0},
      {"setp.neu.f32 p0, 0f7fc00000, 1.0", 1},
      {"setp.eq.ftz.f32 p0, 0f00000001, 0.0", 1},
      {"mov.pred p2, 0; setp.eq.and.s32 p1|p0, 1, 2, !p2", 1},
      {"set.gt.f32.s32 r0, 2, 1", 0x3f800000},
      {"slct.u32.f32 r0, 1, 2, -0.0", 1},
      {"testp.subnormal.f32 p0, 0f00000001", 1},
      {"testp.finite.f64 p0, 0d7ff0000000000000", 0},
  });
}

TEST_CASE("conversions round, saturate and define NaN") {
  check_all({
      {"cvt.s32.s8 r0, 0x80", 0xffffff80},
      {"cvt.s8.u32 r0, 0x180", 0xffffff80},
      {"cvt.sat.u8.s32 r0, -5", 0},
      {"cvt.sat.s16.u32 h0, -5", 0x7fff},
      {"cvt.rni.s32.f32 r0, 2.5", 2},
      {"cvt.rmi.s32.f32 r0, -2.5", 0xfffffffd},
      {"cvt.rzi.s32.f32 r0, 3.0e9", 0x7fffffff},
      {"cvt.rzi.u32.f32 r0, -1.5", 0},
      {"cvt.rzi.u64.f64 d0, 1.0e30", 0xffffffffffffffff},
      {"cvt.rzi.s64.f64 d0, -1.0e30", 0x8000000000000000},
      {"cvt.rzi.s32.f32 r0, 0f7fc00000", 0},
      {"cvt.rzi.s32.f64 r0, 0d7ff8000000000000", 0x80000000},
      {"cvt.rzi.u64.f32 d0, 0f7fc00000", 0x8000000000000000},
      {"cvt.rn.f32.u64 r0, 0x8000008000000001", 0x5f000001},
      {"cvt.rz.f32.u32 r0, -1", 0x4f7fffff},
      {"cvt.rm.f64.s64 d0, 0", 0},
      {"cvt.rp.f32.f64 r0, 0d3ff0000000000001", 0x3f800001},
      {"cvt.rpi.f32.f32 r0, -0.5", 0x80000000},
      {"cvt.ftz.f64.f32 d0, 0f00000001", 0},
  });
}

TEST_CASE("half arithmetic rounds once") {
  const auto with = [](const char* a, const char* b, const char* c, const char* code) {
    return std::string("mov.b16 h1, ") + a + "; mov.b16 h2, " + b + "; mov.b16 h3, " + c +
           "; mov.b32 r1, {h1, h2}; mov.b32 r2, {h2, h3};" + code;
  };
  check_all({
      {with("0x3c00", "0x1000", "0", "add.rn.f16 h0, h1, h2"), 0x3c00},
      {with("0x3c01", "0x1000", "0", "add.f16 h0, h1, h2"), 0x3c02},
      {with("0x7bff", "0x4c00", "0", "add.f16 h0, h1, h2"), 0x7c00},
      {with("0x7c00", "0x7c00", "0", "sub.f16 h0, h1, h2"), 0x7fff},
      {with("0x8400", "0x3800", "0", "mul.f16 h0, h1, h2"), 0x8200},
      {with("0x8400", "0x3800", "0", "mul.ftz.f16 h0, h1, h2"), 0x8000},
      {with("0x3c00", "0x4000", "0xc400", "add.sat.f16x2 r0, r1, r2"), 0x00003c00},
      // The product is a tie, which an addend too small for a double must still break.
      {with("0x3fc0", "0x3f81", "0x8001", "fma.rn.bf16 h0, h1, h2, h3"), 0x3fc1},
      {with("0x3fc0", "0x3f81", "0", "fma.rn.bf16 h0, h1, h2, h3"), 0x3fc2},
      {with("0xbc00", "0x4000", "0x3c00", "fma.rn.relu.f16x2 r0, r1, r2, r1"), 0x44000000},
      {with("0x3f80", "0xc000", "0", "neg.bf16x2 r0, r1"), 0x4000bf80},
      {with("0xbc00", "0", "0", "abs.f16 h0, h1"), 0x3c00},
      {with("0x7e00", "0x4000", "0x3c00", "min.f16x2 r0, r1, r2"), 0x3c004000},
      {with("0x7fc0", "0x4000", "0x3f80", "max.NaN.bf16x2 r0, r1, r2"), 0x40007fff},
      {with("0x4200", "0", "0", "ex2.approx.f16 h0, h1"), 0x4800},
      {with("0x7e00", "0x4000", "0", "setp.ltu.f16 p0, h1, h2"), 1},
      {with("0x3c00", "0x4000", "0x4200", "setp.lt.f16x2 p1|p0, r1, r2"), 1},
      {with("0x4400", "0x4000", "0x4200", "set.lt.f16x2.f16x2 r0, r1, r2"), 0x3c000000},
      {with("0x3c00", "0x4000", "0x3c00", "set.lt.u32.f16x2 r0, r1, r2"), 0x0000ffff},
      {with("1", "0x3c00", "0x4000", "st.b32 [out], r1; red.add.noftz.f16x2 [out], r1;") +
           "atom.global.add.noftz.f16 h1, [out+2], h3; ld.b32 r0, [out]",
       0x44000002},
  });
}

TEST_CASE("conversions to and from narrow floats round once") {
  check_all(
      {
          {"cvt.rn.f16.f64 h0, 0d3ff0020000000001", 0x3c01},
          {"cvt.rn.f16.f32 h0, 65520.0", 0x7c00},
          {"cvt.rz.f16.f32 h0, 1.0e9", 0x7bff},
          {"cvt.rp.f16.f32 h0, -1.0e9", 0xfbff},
          {"cvt.rm.f16.f32 h0, -1.0e-30", 0x8001},
          {"cvt.rn.satfinite.f16.f32 h0, 0fff800000", 0xfbff},
          {"cvt.rn.f16.s32 h0, -2049", 0xe800},
          {"cvt.rn.bf16.f32 h0, 0f3f818000", 0x3f82},
          {"cvt.rn.relu.bf16x2.f32 r0, 2.0, -1.0", 0x40000000},
          {"cvt.rn.f16x2.f32 r0, 0fffc00000, 1.0", 0x7fff3c00},
          {"cvt.rna.tf32.f32 r0, 0f3f801000", 0x3f802000},
          {"mov.b16 h1, 0x0001; cvt.f32.f16 r0, h1", 0x33800000},
          {"mov.b16 h1, 0x8001; cvt.f32.bf16 r0, h1", 0x80010000},
          {"mov.b16 h1, 0xc100; cvt.rmi.f16.f16 h0, h1", 0xc200},
          {"mov.b16 h1, 0x7c00; cvt.rzi.s16.f16 h0, h1", 0x7fff},
      },
      ".version 8.1 .target sm_80 ");
}

TEST_CASE("later targets convert bytes and bf16, and mix precisions", "[.sm_100]") {
  check_all(
      {
          {"cvt.rn.satfinite.e4m3x2.f32 h0, 1.0e9, -0.001953125", 0x7e81},
          {"cvt.rn.satfinite.e4m3x2.f32 h0, 0f7fc00000, 1.0625", 0x7f38},
          {"cvt.rn.satfinite.relu.e5m2x2.f32 h0, 0f7f800000, -1.0", 0x7b00},
          {"mov.b32 r1, 0x3c00c000; cvt.rn.satfinite.e4m3x2.f16x2 h0, r1", 0x38c0},
          {"mov.b16 h1, 0x7e7f; cvt.rn.f16x2.e4m3x2 r0, h1", 0x5f007fff},
          {"mov.b16 h1, 0x7c01; cvt.rn.f16x2.e5m2x2 r0, h1", 0x7c000100},
          {"cvt.rn.tf32.f32 r0, 0f3f801000", 0x3f800000},
          {"cvt.rn.bf16.u64 h0, 0x8080000000000001", 0x5f01},
          {"mov.b16 h1, 0x3c04; cvt.rp.bf16.f16 h0, h1", 0x3f81},
          {"mov.b16 h1, 0x3f80; add.rn.bf16 h0, h1, h1", 0x4000},
          {"mov.b16 h1, 0x4000; fma.rn.f32.f16 r0, h1, h1, 1.0", 0x40a00000},
          {"mov.b16 h1, 0x4000; sub.f32.bf16 r0, h1, 3.0", 0xbf800000},
          {"elect.sync _|p0, 1", 1},
      },
      ".version 8.8 .target sm_100 ");
}

TEST_CASE("atomics return the old value and store the new") {
  check_all({
      {"st.u32 [out], 7; atom.inc.u32 r1, [out], 7; atom.dec.u32 r1, [out], 9; ld.u32 r0, [out]",
       9},
      {"st.u32 [out], 7; atom.acq_rel.gpu.cas.b32 r1, [out], 7, 8; atom.cas.b32 r0, [out], 7, 9",
       8},
      {"red.global.min.s32 [out], -3; red.max.u32 [out], 5; ld.acquire.sys.u32 r0, [out]",
       0xfffffffd},
      {"red.global.add.f32 [out], 0f00000001; ld.volatile.u32 r0, [out]", 0},
      {".shared .b32 s; st.shared.b32 [s], 0; red.shared.add.f32 [s], 0f00000001; ld.b32 r0, [s]",
       1},
      {"st.global.v2.u8 [out], {1, 0x80}; ld.global.nc.s8 r0, [out+1]", 0xffffff80},
  });
}

TEST_CASE("packed forms work on each half", "[.sm_100]") {
  check_all(
      {
          {"mov.b32 r1, 0x0001ffff; add.u16x2 r0, r1, r1", 0x0002fffe},
          {"mov.b32 r1, 0x0001ffff; mov.b32 r2, 0xffff0002; min.s16x2 r0, r1, r2", 0xffffffff},
          {"mov.b32 r1, 0x0001ffff; max.s16x2.relu r0, r1, r1", 0x00010000},
          {"mov.b64 d1, {0f3f800000, 0f40000000}; fma.rn.f32x2 d0, d1, d1, d1", 0x40c0000040000000},
          {".local .align 32 .b64 s[3]; cvta.local.u64 d1, s; st.u64 [d1+8], 5;"
           "st.v4.b64 [d1], {1, _, 3, _}; ld.v4.b64 {_, d2, d3, _}, [d1]; add.u64 d0, d2, d3",
           8},
          {"max.f32 r0, 1.0, 0f7fc00000, 2.0", 0x40000000},
          {"max.xorsign.abs.f32 r0, 1.0, -2.0", 0xc0000000},
      },
      ".version 8.8 .target sm_100 ");
}
