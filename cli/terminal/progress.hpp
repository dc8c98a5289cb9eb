#pragma once

#include <cstdint>

namespace modrail::cli {

// Shows on stderr how far long work has got, if that is a terminal, and wipes itself at the end.
class ProgressBar {
 public:
  explicit ProgressBar(std::int64_t total);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void Show(std::int64_t done);

 private:
  std::int64_t total_;
  int percent_ = -1;
  bool is_shown_;
};

}  // namespace modrail::cli
