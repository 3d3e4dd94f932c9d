#pragma once

#include <algorithm>
#include <queue>
#include <vector>

#include "base/sample_store.h"
#include "table/disk.h"

namespace lamina::tables {

/// Walks through some of the records in a scratch file, holding a few at a time.
template <class T> class RecordCursor {
 public:
  RecordCursor(const ScratchFile& file, RowRange records, std::int64_t buffer_bytes)
      : file_(&file), unread_(records), most_(std::max<std::int64_t>(buffer_bytes / size, 1)) {
    refill();
  }

  bool is_done() const { return buffer_.empty(); }
  const T& record() const { return buffer_[at_]; }

  void advance() {
    if (++at_ == buffer_.size()) refill();
  }

 private:
  static constexpr std::int64_t size = sizeof(T);

  void refill() {
    const std::int64_t count = std::min(most_, unread_.count);
    buffer_.resize(count);
    file_->read(unread_.first * size, count * size, buffer_.data());
    unread_ = {unread_.first + count, unread_.count - count};
    at_ = 0;
  }

  const ScratchFile* file_;
  RowRange unread_;
  std::int64_t most_;
  std::vector<T> buffer_;
  std::size_t at_ = 0;
};

/// Sorts any number of records in `memory_bytes`: sorted runs go to a scratch file, and are merged from there.
template <class T> class Sorter {
 public:
  explicit Sorter(std::int64_t memory_bytes = 16 << 20) : memory_bytes_(memory_bytes) {
    held_.reserve(memory_bytes / sizeof(T));
  }

  void add(const T& record) {
    held_.push_back(record);
    if (held_.size() == held_.capacity()) spill();
  }

  /// Visits the records in rising order.
  template <class Visit> void drain(Visit visit) && {
    spill();
    held_ = std::vector<T>();
    std::vector<RecordCursor<T>> cursors;
    cursors.reserve(runs_.size());
    const auto is_later = [](const RecordCursor<T>* a, const RecordCursor<T>* b) { return b->record() < a->record(); };
    std::priority_queue<RecordCursor<T>*, std::vector<RecordCursor<T>*>, decltype(is_later)> heads(is_later);
    for (const RowRange& run : runs_) heads.push(&cursors.emplace_back(file_, run, memory_bytes_ / std::ssize(runs_)));
    while (!heads.empty()) {
      RecordCursor<T>* head = heads.top();
      heads.pop();
      visit(head->record());
      head->advance();
      if (!head->is_done()) heads.push(head);
    }
  }

 private:
  void spill() {
    if (held_.empty()) return;
    std::sort(held_.begin(), held_.end());
    runs_.push_back({file_.size() / std::int64_t{sizeof(T)}, std::ssize(held_)});
    for (const T& record : held_) file_.append(&record, sizeof record);
    file_.flush();
    held_.clear();
  }

  std::int64_t memory_bytes_;
  std::vector<T> held_;
  ScratchFile file_;
  std::vector<RowRange> runs_;
};

}  // namespace lamina::tables
