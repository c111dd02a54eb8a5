#include <set>

#include "harness.hpp"

using namespace test;

namespace {

template <class Function>
Words table(unsigned count, Function function) {
  Words words;
  for (unsigned i = 0; i < count; ++i) {
    words.push_back(function(i));
  }
  return words;
}

bool is_junk(std::uint32_t word) {
  return (word & 0x70707070) == 0x70707070;
}

/// Each thread passes its index to the thread `distance` away, with `barrier` in between.
std::string exchange(const std::string& barrier, int distance) {
  return R"(.shared .b32 cells[64];
    mov.u32 r1, cells; mad.lo.u32 r2, tid, 4, r1; st.shared.u32 [r2], tid;)" +
         barrier + "xor.b32 r3, tid, " + std::to_string(distance) + R"(;
    mad.lo.u32 r2, r3, 4, r1; ld.shared.u32 r0, [r2]; st.u32 [mine], r0;)";
}

int wrong_exchanges(const std::string& barrier, int distance) {
  int wrong = 0;
  for (int trial = 0; trial < 64; ++trial) {
    wrong +=
        run(exchange(barrier, distance), 64) != table(64, [=](unsigned i) { return i ^ distance; });
  }
  return wrong;
}

}  // namespace

TEST_CASE("a dropped block barrier gives wrong results") {
  CHECK(wrong_exchanges("bar.sync 0;", 32) == 0);
  CHECK(wrong_exchanges("", 32) > 32);
}

TEST_CASE("a dropped warp barrier gives wrong results") {
  CHECK(wrong_exchanges("bar.warp.sync -1;", 1) == 0);
  CHECK(wrong_exchanges("", 1) > 0);
}

TEST_CASE("fresh memory and registers hold junk") {
  CHECK(is_junk(run("st.u32 [mine], r5;", 1)[0]));
  CHECK(is_junk(run(".shared .b32 s; ld.shared.u32 r0, [s]; st.u32 [mine], r0;", 1)[0]));
  CHECK(is_junk(run(".local .b32 s; ld.local.u32 r0, [s]; st.u32 [mine], r0;", 1)[0]));
  const Context context;
  CUdeviceptr fresh = 0;
  ok(cuMemAlloc_v2(&fresh, 4));
  CHECK(is_junk(download(fresh, 1)[0]));
}

TEST_CASE("blocks and warps all run, in orders that vary") {
  const Context context;
  CUfunction take_ticket = load(kernel_text(R"(
    and.b32 r1, tid, 31; setp.ne.u32 p0, r1, 0; @p0 ret;
    mov.u32 r1, %ctaid.x; shr.u32 r2, tid, 5; mad.lo.u32 r1, r1, 2, r2;
    atom.add.u32 r0, [out+48], 1; mad.wide.u32 d0, r0, 4, out; st.u32 [d0], r1;)"));
  std::set<Words> orders;
  for (int trial = 0; trial < 20; ++trial) {
    const CUdeviceptr out = upload(Words(13));
    ok(launch(take_ticket, out, 64, nullptr, 6));
    const Words order = download(out, 12);
    CHECK(std::set(order.begin(), order.end()).size() == 12);
    orders.insert(order);
  }
  CHECK(orders.size() > 15);
}

TEST_CASE("shuffles keep to their segments") {
  const auto shuffle = [](const std::string& how) {
    return run("shfl.sync." + how + ", -1; st.u32 [mine], r0;", 32);
  };
  CHECK(shuffle("up.b32 r0, tid, 3, 0") == table(32, [](unsigned i) { return i < 3 ? i : i - 3; }));
  CHECK(shuffle("down.b32 r0, tid, 3, 0x181f") ==
        table(32, [](unsigned i) { return i % 8 < 5 ? i + 3 : i; }));
  CHECK(shuffle("bfly.b32 r0, tid, 5, 31") == table(32, [](unsigned i) { return i ^ 5; }));
  CHECK(shuffle("idx.b32 r0, tid, 18, 0x101f") ==
        table(32, [](unsigned i) { return i / 16 * 16 + 2; }));
}

TEST_CASE("a shuffle from a lane that is absent gives junk, not a fault") {
  const Words words = run("shfl.sync.down.b32 r0, tid, 1, 31, -1; st.u32 [mine], r0;", 35);
  CHECK(words[33] == 2 + 32);
  CHECK(is_junk(words[34]));
}

TEST_CASE("lanes meet for a shuffle from different branches") {
  CHECK(run(R"(setp.lt.u32 p0, tid, 16; @p0 bra LOW;
    shfl.sync.bfly.b32 r0, 7, 16, 31, -1; bra DONE;
    LOW: shfl.sync.bfly.b32 r0, 9, 16, 31, -1;
    DONE: st.u32 [mine], r0;)",
            32) == table(32, [](unsigned i) { return i < 16 ? 7 : 9; }));
}

TEST_CASE("votes and reductions cover the live lanes") {
  const auto first = [](const std::string& code) {
    return run("setp.lt.u32 p1, tid, 3;" + code + "; st.u32 [mine], r0;", 40)[0];
  };
  CHECK(first("vote.sync.ballot.b32 r0, !p1, -1") == 0xfffffff8);
  CHECK(first("vote.sync.all.pred p0, p1, -1; selp.u32 r0, 1, 2, p0") == 2);
  CHECK(first("redux.sync.add.u32 r0, tid, -1") == 496);
  CHECK(first("neg.s32 r1, tid; redux.sync.min.s32 r0, r1, -1") == 0U - 31);
  CHECK(first("and.b32 r1, tid, 1; match.any.sync.b32 r0, r1, -1") == 0x55555555);
  CHECK(first("@p1 activemask.b32 r0") == 7);
  CHECK(first("bar.red.popc.u32 r0, 0, !p1") == 37);
}

TEST_CASE("a named barrier joins a producer and a consumer") {
  const Words words = run(R"(.shared .b32 s; setp.lt.u32 p0, tid, 32; @p0 bra CONSUME;
    st.shared.u32 [s], 5; bar.arrive 1, 64; ret;
    CONSUME: bar.sync 1, 64; ld.shared.u32 r0, [s]; st.u32 [mine], r0;)",
                          64);
  CHECK(words == table(64, [](unsigned i) { return i < 32 ? 5 : 0; }));
}

TEST_CASE("an unaligned barrier does not wait for threads that exited") {
  CHECK(run("setp.ge.u32 p0, tid, 5; @p0 exit; barrier.sync 0; st.u32 [mine], 1;", 64) ==
        table(64, [](unsigned i) { return i < 5 ? 1 : 0; }));
}

TEST_CASE("lanes that spin on a lock let its holder run") {
  const Words words =
      run(R"(SPIN: atom.cas.b32 r0, [out], 0, 1; setp.ne.u32 p0, r0, 0; @p0 bra SPIN;
    ld.u32 r1, [out+4]; add.u32 r1, r1, 1; st.u32 [out+4], r1; fence.acq_rel.gpu;
    atom.exch.b32 r0, [out], 0;)",
          40);
  CHECK(words[1] == 40);
}

TEST_CASE("calls, jump tables and module variables work for each lane") {
  const std::string globals =
      ".const .u32 base[2] = {100, 200}; .global .u32 step = 3; "
      ".func (.param .b32 y) scale(.param .b32 x) { .reg .b32 a, b; ld.param.b32 a, [x]; "
      "ld.global.u32 b, [step]; mul.lo.u32 a, a, b; st.param.b32 [y], a; ret; }";
  CHECK(run(R"(.loc 1 2 3
    and.b32 r1, tid, 1; TABLE: .branchtargets EVEN, ODD; brx.idx r1, TABLE;
    EVEN: { .param .b32 a; .param .b32 b; st.param.b32 [a], tid; call (b), scale, (a); ld.param.b32 r0, [b]; }
    bra DONE;
    ODD: .pragma "nounroll"; ld.const.u32 r0, [base+4];
    DONE: st.u32 [mine], r0;)",
            8, globals) == Words{0, 200, 6, 200, 12, 200, 18, 200});
}
