#include "environments/states/file_state.hpp"

#include <absl/strings/escaping.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <climits>
#include <future>

#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "platform/files.hpp"

namespace modrail::environments {

std::string IdOfContent(std::string_view content) {
  return Sha1({Concat("blob ", content.size()) + '\0', content});
}

std::optional<std::string> ReadContent(const std::filesystem::path& path) {
  const Descriptor folder = OpenWithoutLinks(path.parent_path());
  const std::string name = path.filename();
  const Descriptor file(
      openat(folder.get(), name.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  if (file.get() < 0) {
    std::string target(PATH_MAX, '\0');
    const ssize_t size = readlinkat(folder.get(), name.c_str(), target.data(), target.size());
    return size < 0 ? std::nullopt : std::optional(target.substr(0, size));
  }
  struct stat status{};
  if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode) ||
      status.st_size > kKeptFileBytesMax)
    return std::nullopt;
  std::string content(status.st_size, '\0');
  for (std::size_t size = 0; size < content.size();) {
    const ssize_t count = read(file.get(), content.data() + size, content.size() - size);
    if (count < 0) return std::nullopt;
    size += count;
    if (count == 0) content.resize(size);
  }
  return content;
}

std::string EscapedPath(const std::string& path) { return absl::CEscape(path); }

std::string UnescapedPath(const std::string& text) {
  std::string bytes;
  return absl::CUnescape(text, &bytes) ? bytes : "";
}

void ForEachInParallel(std::size_t count, const std::function<void(std::size_t)>& work) {
  constexpr std::size_t kThreadsMax = 8;
  constexpr std::size_t kItemsForThread = 64;
  std::atomic<std::size_t> next = 0;
  const auto take = [&] {
    for (std::size_t index = 0; (index = next++) < count;) work(index);
  };
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < std::min(count / kItemsForThread, kThreadsMax) &&
         helpers.size() + 1 < std::thread::hardware_concurrency())
    helpers.push_back(std::async(std::launch::async, take));
  take();
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace modrail::environments
