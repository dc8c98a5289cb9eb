#include "environments/states/scans.hpp"

#include <absl/strings/escaping.h>

#include "rules/policy_form.hpp"

namespace modrail::environments {
namespace {

namespace fs = std::filesystem;

Result<Scanner> MakeScanner(const fs::path& top, const ScanSetup& setup) {
  rules::Policy policy;
  if (!setup.policy.is_null()) {
    BOOST_OUTCOME_TRY(policy, rules::PolicyFrom(setup.policy));
  }
  std::vector<std::string> tracked(setup.tracked.size());
  std::ranges::transform(setup.tracked, tracked.begin(), UnescapedPath);
  return Scanner(top,
                 Exclusions(top, setup.hidden, policy.deny, std::move(tracked),
                            UnescapedPath(setup.ignored_everywhere)),
                 setup.hints);
}

// Build tools go by times, so those are kept.
void CopyAsItIs(const CopyPaths& request, const fs::path& path) {
  const fs::path from = request.from / path;
  const fs::path to = request.to / path;
  std::error_code ignored;
  const fs::file_status status = fs::symlink_status(from, ignored);
  if (fs::is_symlink(status)) {
    fs::path target = fs::read_symlink(from, ignored);
    if (IsWithin(target, request.from))
      target = request.to / target.lexically_relative(request.from);
    return fs::create_symlink(target, to, ignored);
  }
  if (fs::is_regular_file(status)) fs::copy_file(from, to, ignored);
  if (fs::is_directory(status) && fs::create_directory(to, ignored)) {
    for (const auto& entry : fs::directory_iterator(from, ignored)) {
      if (entry.path().filename() != ".git") CopyAsItIs(request, path / entry.path().filename());
    }
  }
  fs::last_write_time(to, fs::last_write_time(from, ignored), ignored);
}

}  // namespace

Result<Scan> Scans::Look(const ScanFiles& request, const std::stop_token& stop) {
  const std::scoped_lock lock(mutex_);
  auto known = by_top_.extract(request.top);
  if (!request.setup && (!known || known.mapped().id != request.since))
    return Error{ErrorCode::kNotFound, "the last scan is not known here"};
  BOOST_OUTCOME_TRY(Scanner scanner, request.setup
                                         ? MakeScanner(RealPath(request.top), *request.setup)
                                         : std::move(known.mapped().scanner));
  BOOST_OUTCOME_TRY(Scan scan, scanner.Look(request.file, request.only_file, stop));
  by_top_.emplace(request.top, Known{request.id, std::move(scanner)});
  return scan;
}

std::vector<FileContent> ContentsOf(const ReadContents& request) {
  const fs::path top = RealPath(request.top);
  std::vector<FileContent> contents;
  for (const std::string& path : request.paths) {
    const auto content = ReadContent(top / UnescapedPath(path));
    contents.push_back({content ? std::optional(absl::Base64Escape(*content)) : std::nullopt});
  }
  return contents;
}

Result<void> Copy(const CopyPaths& request) {
  BOOST_OUTCOME_TRY(RemoveTree(request.to));
  BOOST_OUTCOME_TRY(MakePrivateFolder(request.to));
  for (const std::string& escaped : request.paths) {
    const fs::path path = UnescapedPath(escaped);
    std::error_code ignored;
    fs::create_directories((request.to / path).parent_path(), ignored);
    CopyAsItIs(request, path);
  }
  return Ok();
}

}  // namespace modrail::environments
