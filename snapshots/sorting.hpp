#pragma once

#include <functional>
#include <map>
#include <vector>

namespace modrail::snapshots {

// std::stable_sort, which in libstdc++ 12 uses a function that clang reports as deprecated.
template <class T, class KeyOf>
void SortStably(std::vector<T>& items, KeyOf key_of) {
  std::multimap<std::remove_cvref_t<std::invoke_result_t<KeyOf, T&>>, T> sorted;
  for (T& item : items) {
    auto key = std::invoke(key_of, item);
    sorted.emplace(std::move(key), std::move(item));
  }
  items.clear();
  for (auto& [key, item] : sorted) items.push_back(std::move(item));
}

}  // namespace modrail::snapshots
