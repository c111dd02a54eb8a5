#include "core/address_space.hpp"

#include <bit>

#include "core/failure.hpp"

namespace emulator {
namespace {

constexpr std::uint64_t gap = std::uint64_t{1} << 24;
constexpr std::size_t pinned_alignment = 256;

void spread(std::byte* to, std::uint64_t address, std::uint64_t pattern, std::size_t bytes) {
  const std::uint64_t word = std::rotr(pattern, static_cast<int>(address % 8 * 8));
  std::size_t done = 0;
  for (; done + 8 <= bytes; done += 8) {
    std::memcpy(to + done, &word, 8);
  }
  std::memcpy(to + done, &word, bytes - done);
}

}  // namespace

std::shared_ptr<Allocation> Allocation::on_device(std::uint64_t base, std::size_t size, Owner owner,
                                                  Random& random) {
  auto block = std::make_shared<Allocation>();
  block->base_ = base;
  block->size_ = size;
  block->owner_ = owner;
  block->pages_.resize((size + page_size - 1) / page_size);
  const std::uint64_t junk = random.junk();
  for (Page& page : block->pages_) {
    page.pattern = junk;
  }
  return block;
}

std::shared_ptr<Allocation> Allocation::on_host(std::size_t size, Owner owner, Random& random) {
  auto block = std::make_shared<Allocation>();
  block->pinned_ = std::make_unique_for_overwrite<std::byte[]>(size + pinned_alignment);
  const auto start = reinterpret_cast<std::uint64_t>(block->pinned_.get());
  block->base_ = (start + pinned_alignment - 1) / pinned_alignment * pinned_alignment;
  block->size_ = size;
  block->owner_ = owner;
  block->fill(block->base_, random.junk(), size);
  return block;
}

std::byte* Allocation::materialise(std::size_t page) {
  const std::size_t bytes = std::min(page_size, size_ - page * page_size);
  pages_[page].data = std::make_unique_for_overwrite<std::byte[]>(bytes);
  spread(pages_[page].data.get(), base_, pages_[page].pattern, bytes);
  return pages_[page].data.get();
}

std::size_t Allocation::run_length(std::uint64_t address, std::size_t bytes) const {
  return is_pinned() ? bytes : std::min(bytes, page_size - (address - base_) % page_size);
}

const Allocation::Page* Allocation::untouched_page(std::uint64_t address) const {
  if (is_pinned()) {
    return nullptr;
  }
  const Page& page = pages_[(address - base_) / page_size];
  return page.data ? nullptr : &page;
}

void Allocation::read(std::uint64_t address, std::byte* to, std::size_t bytes) const {
  for (std::size_t done = 0, run = 0; done < bytes; done += run) {
    const std::uint64_t from = address + done;
    run = run_length(from, bytes - done);
    if (is_pinned()) {
      std::memcpy(to + done, reinterpret_cast<const std::byte*>(from), run);
    } else if (const Page* page = untouched_page(from)) {
      spread(to + done, from, page->pattern, run);
    } else {
      const std::size_t offset = from - base_;
      std::memcpy(to + done, pages_[offset / page_size].data.get() + offset % page_size, run);
    }
  }
}

void Allocation::write(std::uint64_t address, const std::byte* from, std::size_t bytes) {
  for (std::size_t done = 0, run = 0; done < bytes; done += run) {
    run = run_length(address + done, bytes - done);
    std::memcpy(at(address + done), from + done, run);
  }
}

void Allocation::fill(std::uint64_t address, std::uint64_t pattern, std::size_t bytes) {
  for (std::size_t done = 0, run = 0; done < bytes; done += run) {
    const std::uint64_t to = address + done;
    run = run_length(to, bytes - done);
    if (!is_pinned() && run == page_size) {
      pages_[(to - base_) / page_size] = {nullptr, pattern};
    } else {
      spread(at(to), to, pattern, run);
    }
  }
}

void Allocation::copy(std::uint64_t address, const Allocation& source, std::uint64_t from,
                      std::size_t bytes) {
  for (std::size_t done = 0, run = 0; done < bytes; done += run) {
    run = run_length(address + done, std::min(page_size, bytes - done));
    const Page* page = source.untouched_page(from + done);
    const Page* last = source.untouched_page(from + done + run - 1);
    if (page != nullptr && last != nullptr && page->pattern == last->pattern) {
      const int shift = static_cast<int>((address - from) % 8 * 8);
      fill(address + done, std::rotl(page->pattern, shift), run);
    } else {
      source.read(from + done, at(address + done), run);
    }
  }
}

Allocation& AddressSpace::allocate(std::size_t size, std::size_t alignment, Owner owner,
                                   Random& random) {
  const std::uint64_t base = next_ + alignment;
  next_ += (size / gap + 2) * gap;
  return *(blocks_[base] = Allocation::on_device(base, size, owner, random));
}

Allocation& AddressSpace::allocate_pinned(std::size_t size, Owner owner, Random& random) {
  const auto block = Allocation::on_host(size, owner, random);
  return *(blocks_[block->base()] = block);
}

void AddressSpace::release_all(Owner owner) {
  std::erase_if(blocks_, [&](const auto& entry) { return entry.second->owner() == owner; });
}

std::shared_ptr<Allocation> AddressSpace::find(std::uint64_t address) const {
  const auto after = blocks_.upper_bound(address);
  if (after == blocks_.begin() || !std::prev(after)->second->holds(address, 1)) {
    return nullptr;
  }
  return std::prev(after)->second;
}

std::string AddressSpace::describe(std::uint64_t address) const {
  auto after = blocks_.upper_bound(address + gap / 4);
  if (after != blocks_.begin()) {
    const Allocation& near = *(--after)->second;
    if (address < near.base() + near.size() + gap / 4) {
      return join(
          {"offset ", address - near.base(), " of an allocation of ", near.size(), " bytes"});
    }
  }
  return address >= first_device_address && address < next_ ? "freed or stray device memory"
                                                            : "in no allocation";
}

}  // namespace emulator
