#pragma once

#include <mutex>

#include "environments/protocol.hpp"

namespace modrail::environments {

// The scanners of one environment. It blocks, and any thread may call it.
class Scans {
 public:
  Result<Scan> Look(const ScanFiles& request, const std::stop_token& stop);

 private:
  struct Known {
    std::string id;
    Scanner scanner;
  };

  std::mutex mutex_;
  std::map<std::string, Known> by_top_;
};

// These block too.
std::vector<FileContent> ContentsOf(const ReadContents& request);
Result<void> Copy(const CopyPaths& request);

}  // namespace modrail::environments
