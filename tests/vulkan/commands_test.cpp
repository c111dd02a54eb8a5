// The commands that reach Vulkan. The Khronos layer cannot see what a kernel does with a device
// address, so the barriers between launches are checked here.

#include <algorithm>

#include "vulkan/spy.hpp"

namespace test {
namespace {

using Notes = std::vector<std::string>;

/// Its gate keeps all work unfinished, since a hazard with finished work needs no barrier.
struct Noted : Spy {
  Noted() {
    for (const auto& buffer : {x, y, z}) {
      stream.fill(buffer, 1U);
    }
    mix(stream, y, x, 0);
    device.wait();
    gate.emplace(stream);
    notes.clear();
    vk.vkCmdDispatch = [](auto commands, auto... cubes) {
      notes.emplace_back("launch");
      real.vkCmdDispatch(commands, cubes...);
    };
    vk.vkCmdCopyBuffer = [](auto commands, auto... rest) {
      notes.emplace_back("copy");
      real.vkCmdCopyBuffer(commands, rest...);
    };
    vk.vkCmdExecuteCommands = [](auto commands, auto... rest) {
      notes.emplace_back("replay");
      real.vkCmdExecuteCommands(commands, rest...);
    };
    vk.vkCmdPipelineBarrier2 = [](VkCommandBuffer commands, const VkDependencyInfo* info) {
      if (info->pMemoryBarriers->dstStageMask != VK_PIPELINE_STAGE_2_HOST_BIT) {
        notes.emplace_back("barrier");
        last_barrier = *info->pMemoryBarriers;
      }
      real.vkCmdPipelineBarrier2(commands, info);
    };
  }

  inline static Notes notes;
  inline static VkMemoryBarrier2 last_barrier;
  Buffer<u32> x = device.empty<u32>(64);
  Buffer<u32> y = device.empty<u32>(64);
  Buffer<u32> z = device.empty<u32>(64);
  std::optional<Gate> gate;
};

TEST_CASE_METHOD(Noted, "independent launches and copies have no barrier between them") {
  mix(stream, y.slice(0, 32), x, 0);
  mix(stream, y.slice(32, 32), x, 0);
  stream.copy(z, x);
  CHECK(notes == Notes{"launch", "launch", "copy"});
}

TEST_CASE_METHOD(Noted, "each kind of hazard has one barrier, which covers kernels and copies") {
  mix(stream, y, x, 0);
  SECTION("read after write") {
    mix(stream, z, y, 0);
  }
  SECTION("write after read") {
    mix(stream, x, z, 0);
  }
  SECTION("write after write") {
    pick(stream, y, z, 0);
  }
  CHECK(notes == Notes{"launch", "barrier", "launch"});
  constexpr auto both =
      VK_PIPELINE_STAGE_2_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_2_ALL_TRANSFER_BIT;
  CHECK(last_barrier.srcStageMask == both);
  CHECK(last_barrier.dstStageMask == both);
  CHECK(last_barrier.srcAccessMask == VK_ACCESS_2_MEMORY_WRITE_BIT);
  CHECK(last_barrier.dstAccessMask == (VK_ACCESS_2_MEMORY_READ_BIT | VK_ACCESS_2_MEMORY_WRITE_BIT));
}

TEST_CASE_METHOD(Noted, "a hazard with a copy has a barrier, and one barrier serves several") {
  stream.copy(y, x);
  stream.copy(z, x);
  mix(stream, y, x, 0);
  mix(stream, z, x, 0);
  CHECK(notes == Notes{"copy", "copy", "barrier", "launch", "launch"});
}

TEST_CASE_METHOD(Noted, "a sequence is recorded once with its barriers, and replayed whole") {
  const Sequence sequence = stream.record([&] {
    mix(stream, y, x, 0);
    mix(stream, z, x, 0);
    mix(stream, z, y, 0);
  });
  // The first barrier follows the clearing of the sequence's fault record.
  CHECK(std::exchange(notes, {}) == Notes{"barrier", "launch", "launch", "barrier", "launch"});
  stream.replay(sequence);
  stream.replay(sequence);
  CHECK(std::ranges::count(notes, "launch") == 0);
  CHECK(std::ranges::count(notes, "replay") == 2);
  gate.reset();
  // y goes from 4 to 13 and 40; z from 1 to 4, 25, 76 and 268.
  CHECK(z.read() == std::vector<u32>(64, 268));
}

TEST_CASE_METHOD(Spy, "a burst of launches shares submissions") {
  static std::atomic<int> submissions;
  const auto y = device.upload(counting(8));
  mix(stream, y, y, 0);
  device.wait();
  vk.vkQueueSubmit2 = [](auto... all) {
    ++submissions;
    return real.vkQueueSubmit2(all...);
  };
  // A batch also closes on a timer, so a slow machine may need several tries.
  constexpr int launches = 8;
  int fewest = launches;
  for (int attempt = 0; attempt < 200 && fewest == launches; ++attempt) {
    submissions = 0;
    for (int i = 0; i < launches; ++i) {
      mix(stream, y, y, 0);
    }
    device.wait();
    fewest = std::min<int>(fewest, submissions);
  }
  CHECK(fewest < launches);
}

TEST_CASE_METHOD(Spy, "a missing barrier makes the Khronos layer speak", "[.planted]") {
  const auto x = device.upload(counting(64));
  const auto y = device.empty<u32>(64);
  const auto z = device.empty<u32>(64);
  const auto copy_twice = [&] {
    Gate gate(stream);
    stream.copy(y, x);
    stream.copy(z, y);
    gate.open();
    stream.wait();
  };
  CHECK_NOTHROW(copy_twice());
  vk.vkCmdPipelineBarrier2 = [](VkCommandBuffer, const VkDependencyInfo*) {};
  CHECK_THROWS_WITH(copy_twice(),
                    says("the validation layer says: [SYNC-HAZARD-READ-AFTER-WRITE]"));
}

}  // namespace
}  // namespace test
