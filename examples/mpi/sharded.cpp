// A sum and a matrix product, each shared out among MPI ranks, with the same bits on any number.
//
//     mpiexec -n 4 example_mpi [DEVICE...]
//
// The ranks of a machine take the named devices in turn. MPI_Allreduce adds in an order that
// depends on the number of ranks, so it is not used. The work is cut into parts that do not depend
// on it, MPI only moves each part's result, and Kiln adds those in its one order.

#include <mpi.h>

#include <cmath>
#include <cstdio>
#include <kiln/kernels.hpp>
using namespace kiln;

namespace {

/// The library sums a run in chunks of this length, and then sums those. So with these as the
/// parts, the result is also that of one `kernels::sum` of the whole.
constexpr Index chunk = 4096;
constexpr Index chunks = 50;
/// The product's K is cut into parts, as in a tensor-parallel layer.
constexpr Index rows = 16, columns = 48, part_depth = 64, k_parts = 8;

/// Element i of the input numbered `input`. The magnitudes are far apart, so that order shows.
f32 element(u64 input, u64 i) {
  u64 bits = (4 * i + input + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 29) * 0xbf58476d1ce4e5b9;
  return std::ldexp(f32(i32(bits >> 32)), int(bits >> 24 & 15) - 38);
}

/// This process's share of some parts.
class Shard {
 public:
  Shard(Device device, Index parts) : device_(device) {
    int ranks = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (int rank = 0; rank <= ranks; ++rank)
      firsts_.push_back(parts * rank / ranks);
  }

  Index count() const { return firsts_[rank_ + 1] - firsts_[rank_]; }

  /// Its parts of an input, each a matrix.
  Tensor<f32> load(u64 input, Index height, Index width) const {
    std::vector<f32> values(count() * height * width);
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = element(input, firsts_[rank_] * height * width + i);
    return {device_.upload(values), {count(), height, width}};
  }

  /// The sum of every rank's results. Each part has one of `size` elements.
  std::vector<f32> total(const Buffer<f32>& results, Index size) const {
    std::vector<int> counts, offsets;
    for (size_t rank = 0; rank + 1 < firsts_.size(); ++rank) {
      offsets.push_back(int(firsts_[rank] * size));
      counts.push_back(int((firsts_[rank + 1] - firsts_[rank]) * size));
    }
    std::vector<f32> all(firsts_.back() * size);
    MPI_Allgatherv(results.read().data(), counts[rank_], MPI_FLOAT, all.data(), counts.data(),
                   offsets.data(), MPI_FLOAT, MPI_COMM_WORLD);
    const Tensor sum(device_.empty<f32>(size), {size});
    kernels::sum(device_, Tensor(device_.upload(all), {firsts_.back(), size}), 0, sum);
    return sum.read();
  }

 private:
  Device device_;
  int rank_ = 0;
  /// The first part of each rank, and then the number of all.
  std::vector<Index> firsts_;
};

std::vector<f32> sharded_sum(const Device& device) {
  const Shard shard(device, chunks);
  const auto sums = device.empty<f32>(shard.count());
  kernels::sum(device, shard.load(0, 1, chunk), -1, Tensor(sums, {shard.count(), 1}));
  return shard.total(sums, 1);
}

std::vector<f32> sharded_product(const Device& device) {
  // So that a part's bits do not depend on how many others are in the batch.
  const Reproducible reproducible;
  const Shard shard(device, k_parts);
  const auto products = device.empty<f32>(shard.count() * rows * columns);
  kernels::matmul(device, shard.load(1, rows, part_depth), shard.load(2, part_depth, columns),
                  Tensor(products, {shard.count(), rows, columns}));
  return shard.total(products, rows * columns);
}

Device open_device(std::span<char*> names) {
  MPI_Comm machine = MPI_COMM_NULL;
  int rank = 0;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  MPI_Comm_rank(machine, &rank);
  MPI_Comm_free(&machine);
  return names.empty() ? Device::open() : Device::open(names[rank % names.size()]);
}

void show(const char* name, const std::vector<f32>& values) {
  std::printf("%s:", name);
  for (const f32 value : values)
    std::printf(" %.9g", value);
  std::printf("\n");
}

}  // namespace

int main(int count, char** words) {
  // Kiln has threads, and none of them calls MPI.
  int threading = 0;
  MPI_Init_thread(&count, &words, MPI_THREAD_FUNNELED, &threading);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  try {
    const Device device = open_device({words + 1, words + count});
    const std::vector<f32> sum = sharded_sum(device);
    const std::vector<f32> product = sharded_product(device);
    if (rank == 0) {
      show("sum", sum);
      show("product", product);
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "rank %d: %s\n", rank, error.what());
    // Without MPI_Finalize, this ends every rank. MPI_Abort could do so before the message is out.
    return 1;
  }
  MPI_Finalize();
}
