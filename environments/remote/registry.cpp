#include "environments/remote/registry.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "modrail/base/clock.hpp"
#include "modrail/base/codec.hpp"
#include "modrail/base/text.hpp"

namespace modrail::environments {
namespace {

constexpr const char* kRecordFile = "record.json";

}  // namespace

Result<PlaceRecord> ReadPlaceRecord(const std::filesystem::path& registry,
                                    const std::string& name) {
  const std::filesystem::path file = registry / name / kRecordFile;
  BOOST_OUTCOME_TRY(const std::string text, ReadFile(file, JsonLimits().bytes_max, {}));
  const auto json = ParseJson(text);
  auto record = json ? FromJson<PlaceRecord>(json.value()) : json.error();
  if (!record)
    return Error{ErrorCode::kIo, Concat(file.native(), " is damaged: ", record.error().message)};
  return record;
}

bool IsHeld(const std::filesystem::path& registry, const std::string& name) {
  const Descriptor folder(open((registry / name).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  return folder.get() >= 0 && flock(folder.get(), LOCK_SH | LOCK_NB) != 0;
}

std::vector<std::string> NamesInRegistry(const std::filesystem::path& registry) {
  std::vector<std::string> names;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(registry, ignored)) {
    if (std::filesystem::exists(entry.path() / kRecordFile, ignored))
      names.push_back(entry.path().filename());
  }
  std::ranges::sort(names);
  return names;
}

Result<Entry> Entry::Hold(const std::filesystem::path& registry, const std::string& name) {
  Entry entry;
  entry.folder_ = registry / name;
  BOOST_OUTCOME_TRY(MakePrivateFolder(entry.folder_));
  entry.lock_ = Descriptor(open(entry.folder_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  // A listing holds it for a moment.
  for (int tries = 0; flock(entry.lock_.get(), LOCK_EX | LOCK_NB) != 0 && tries < 20; ++tries)
    usleep(5000);
  struct stat status{};
  if (flock(entry.lock_.get(), LOCK_EX | LOCK_NB) != 0 || fstat(entry.lock_.get(), &status) != 0 ||
      status.st_nlink == 0)
    return Error{ErrorCode::kBusy, Concat("another process is using ", name)};
  auto record = ReadPlaceRecord(registry, name);
  if (!record && record.error().code != ErrorCode::kNotFound) return record.error();
  if (record) entry.record = std::move(record).value();
  return entry;
}

bool Entry::has_saved_files() const {
  std::error_code ignored;
  return record.saved && std::filesystem::exists(saved_files(), ignored);
}

bool Entry::holds_files() const {
  std::error_code ignored;
  return has_saved_files() ||
         std::ranges::any_of(
             std::filesystem::directory_iterator(folder_, ignored), [&](const auto& each) {
               return each.is_directory(ignored) && !std::filesystem::is_empty(each, ignored);
             });
}

Result<void> Entry::Store() {
  record.updated_ms = Clock::System()->NowMs();
  return ReplaceFile(folder_ / kRecordFile, ToJson(record).dump(2) + "\n", {});
}

Result<void> Entry::Forget() { return RemoveTree(folder_); }

}  // namespace modrail::environments
