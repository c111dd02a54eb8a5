#pragma once

#include <array>
#include <unordered_map>

#include "ir/function.hpp"

namespace kiln::ir::interpreter {

/// A sparse array of pages, with a small cache of the last ones that were looked up.
template <class Page>
class PageTable {
 public:
  PageTable() = default;
  // The cache points into the pages.
  PageTable(const PageTable&) = delete;
  PageTable& operator=(const PageTable&) = delete;

  /// Null if the page has not been made.
  Page* find(u64 number) {
    Recent& recent = recent_for(number);
    if (recent.number != number) {
      const auto found = pages_.find(number);
      recent = {number, found != pages_.end() ? &found->second : nullptr};
    }
    return recent.page;
  }

  Page& find_or_make(u64 number) {
    Recent& recent = recent_for(number);
    if (recent.number != number || recent.page == nullptr) {
      recent = {number, &pages_[number]};
    }
    return *recent.page;
  }

  /// Moves here, without copying, the pages of `other` that this table lacks. It keeps the rest.
  void take_missing(PageTable& other) {
    if (!other.empty()) {
      for (auto page = other.pages_.begin(); page != other.pages_.end();) {
        const auto next = std::next(page);
        if (!pages_.contains(page->first)) {
          pages_.insert(other.pages_.extract(page));
        }
        page = next;
      }
      recents_ = {};
      other.recents_ = {};
    }
  }

  void clear() {
    pages_.clear();
    recents_ = {};
  }

  bool empty() const { return pages_.empty(); }
  /// By their numbers.
  const std::unordered_map<u64, Page>& pages() const { return pages_; }

 private:
  struct Recent {
    u64 number = ~u64{0};
    Page* page = nullptr;
  };

  /// By Fibonacci hashing, since buffers tend to lie a power of two apart.
  Recent& recent_for(u64 number) { return recents_[number * 0x9e3779b97f4a7c15 >> 60]; }

  std::unordered_map<u64, Page> pages_;
  std::array<Recent, 16> recents_;
};

}  // namespace kiln::ir::interpreter
