// Tables that give each distinct value a small, dense number.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"

// Gives a struct the equality and the hash that an InternTable needs.
#define HOTLINE_VALUE_TYPE(Type, ...)                    \
  bool operator==(const Type&) const = default;          \
  auto Members() const { return std::tie(__VA_ARGS__); } \
  template <typename H>                                  \
  friend H AbslHashValue(H hash, const Type& self) {     \
    return H::combine(std::move(hash), self.Members());  \
  }

namespace hotline {

// Entry 0 is the value-initialised T, and stands for "none". Entries are never removed. A
// reference to one lasts until the next is added.
template <typename T>
class InternTable {
 public:
  InternTable() { Intern(T{}); }

  uint32_t Intern(const T& value) {
    const auto [entry, is_new] = ids_.try_emplace(value, size());
    if (is_new) values_.push_back(value);
    return entry->second;
  }

  // For a caller that has an index of its own, or knows that the value is new. Intern() does not
  // find such an entry, and only such an entry may be changed.
  uint32_t Append(const T& value) {
    values_.push_back(value);
    return size() - 1;
  }
  T& Change(uint32_t id) { return values_[id]; }

  const T& operator[](uint32_t id) const { return values_[id]; }
  uint32_t size() const { return static_cast<uint32_t>(values_.size()); }

 private:
  std::vector<T> values_;
  absl::flat_hash_map<T, uint32_t> ids_;
};

// Entry 0 is the empty string. Views of the entries last as long as the table. Strings are bytes:
// paths and process names need not be UTF-8.
class StringTable {
 public:
  StringTable() { Intern(""); }
  StringTable(StringTable&&) = default;
  StringTable& operator=(StringTable&&) = default;

  uint32_t Intern(absl::string_view text) {
    if (const auto found = ids_.find(text); found != ids_.end()) return found->second;
    const uint32_t id = size();
    ids_.emplace(strings_.emplace_back(text), id);
    return id;
  }

  absl::string_view operator[](uint32_t id) const { return strings_[id]; }
  uint32_t size() const { return static_cast<uint32_t>(strings_.size()); }

 private:
  std::deque<std::string> strings_;
  absl::flat_hash_map<absl::string_view, uint32_t> ids_;
};

}  // namespace hotline
