#include "rules/git_files.hpp"

#include <absl/strings/str_split.h>

#include <algorithm>
#include <set>

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "platform/process.hpp"

namespace modrail::rules {
namespace {

namespace fs = std::filesystem;
using GitWords = std::vector<std::string>;

constexpr std::chrono::seconds kGitTimeout{10};
constexpr std::size_t kGitOutputBytesMax = 16 * 1024 * 1024;

// Fails with kInvalidArgument if git refuses the words.
Task<Result<std::string>> AskGit(fs::path directory, GitWords words, std::string input = {}) {
  words.insert(words.begin(), {"git", "--no-optional-locks", "-c", "diff.relative=false", "-c",
                               "log.showSignature=false"});
  BOOST_OUTCOME_CO_TRY(ProcessResult ended,
                       co_await RunProcess({std::move(words), std::move(directory)},
                                           {kGitTimeout, kGitOutputBytesMax, std::move(input)}));
  if (ended.timed_out || ended.output_is_cut)
    co_return Error{ErrorCode::kTooLarge, "there are too many"};
  if (ended.status != 0) co_return Error{ErrorCode::kInvalidArgument, Abbreviate(ended.side, 200)};
  co_return std::move(ended.output);
}

GitWords Listing(const std::string& subcommand, std::initializer_list<GitWords> arguments) {
  GitWords words{subcommand, "--name-only", "--no-renames", "-z"};
  if (subcommand != "diff") words.emplace_back("--format=");
  for (const GitWords& each : arguments) words.insert(words.end(), each.begin(), each.end());
  return words;
}

// Parts REVISION:PATH, :PATH and :STAGE:PATH. Any other operand has no path.
std::pair<std::string, std::string> RevisionAndPath(const std::string& operand) {
  static const RE2 form(R"((?s)(?::[0-3]|((?:[^:{]|\{[^}]*\})+)|):(.+))", RE2::Latin1);
  static const RE2 has_magic("(?s):[(!^/].*", RE2::Latin1);
  std::pair<std::string, std::string> parts;
  if (RE2::FullMatch(operand, has_magic) ||
      !RE2::FullMatch(operand, form, &parts.first, &parts.second))
    return {operand, ""};
  return parts;
}

// A tree or a blob that is named by its id could be of any path.
Task<Result<void>> RequireCommits(const GitCall& call, const fs::path& directory) {
  static const RE2 range(R"(\.\.\.?)");
  static const RE2 marks(R"((?m)^\^|\^[!@]$)");
  static const RE2 nameless("(?m)^(blob|tree)$");
  std::string lines;
  for (const std::string& operand : call.operands) lines += RevisionAndPath(operand).first + "\n";
  RE2::GlobalReplace(&lines, range, "\n");
  RE2::GlobalReplace(&lines, marks, "");
  std::string peeled;
  for (const auto line : absl::StrSplit(lines, '\n', absl::SkipEmpty())) {
    if (line[0] != ':' && line[0] != '/') peeled.append(line.data(), line.size()).append("^{}\n");
  }
  if (peeled.empty()) co_return Ok();
  BOOST_OUTCOME_CO_TRY(
      const std::string types,
      co_await AskGit(directory, {"cat-file", "--batch-check=%(objecttype)"}, std::move(peeled)));
  if (!RE2::PartialMatch(types, nameless)) co_return Ok();
  co_return Error{ErrorCode::kRefused, "it names a file or a folder by its id"};
}

// The commands that list every file which any commit, the index or a `git add` could bring.
std::vector<GitWords> WidestListings(const GitCall& call) {
  const bool keeps_paths = !call.has_unknown_option && call.paths.size() > 1 &&
                           std::ranges::count(call.selection, "--follow") == 0;
  const GitWords paths = keeps_paths ? call.paths : GitWords{"--", ":/"};
  GitWords present{"ls-files", "-z", "--full-name", "--cached", "--others", "--exclude-standard"};
  present.insert(present.end(), paths.begin(), paths.end());
  return {present, Listing("log", {{"--all", "--reflog", "-m", "--full-history"}, paths})};
}

// `revisions` are the call's operands, but for those that name a file within one.
std::vector<GitWords> ExactListings(const GitCall& call, const GitWords& revisions) {
  if (call.subcommand == "status") return {Listing("diff", {}), Listing("diff", {{"--cached"}})};
  return {Listing(call.subcommand, {call.selection, revisions, call.paths})};
}

Task<Result<void>> Collect(std::vector<GitWords> listings, const fs::path& directory,
                           std::set<std::string>& names) {
  for (GitWords& listing : listings) {
    BOOST_OUTCOME_CO_TRY(const std::string output, co_await AskGit(directory, std::move(listing)));
    BOOST_OUTCOME_CO_TRY(co_await RunBlocking([&]() -> Result<void> {
      for (const auto name : absl::StrSplit(output, '\0', absl::SkipEmpty())) {
        names.emplace(name);
        names.emplace(name.substr(name.rfind('\n') + 1));  // A tag's message may come before it.
      }
      return Ok();
    }));
  }
  co_return Ok();
}

}  // namespace

fs::path RepositoryTop(const fs::path& directory) {
  std::error_code ignored;
  if (!fs::is_directory(directory, ignored)) return {};
  for (fs::path top = RealPath(directory);; top = top.parent_path()) {
    if (fs::exists(top / ".git", ignored)) return top;
    if (!top.has_relative_path()) return {};
  }
}

Task<Result<GitWords>> FilesPrintedBy(GitCall call, fs::path directory, fs::path top,
                                      bool may_change_first) {
  if (call.subcommand != "log") {
    BOOST_OUTCOME_CO_TRY(co_await RequireCommits(call, directory));
  }
  std::set<std::string> names;
  GitWords revisions;
  for (const std::string& operand : call.operands) {
    const std::string path = RevisionAndPath(operand).second;
    const bool is_from_here = path.starts_with("./") || path.starts_with("../");
    if (path.empty()) {
      revisions.push_back(operand);
      continue;
    }
    const fs::path name = is_from_here ? RealPath(directory) / path : top / path;
    names.insert(name);
    // The names in a difference of two folders are measured from those.
    if (call.subcommand != "show") call.has_unknown_option = true;
  }
  const bool only_names_files = call.subcommand == "show" && revisions.empty() && !names.empty();
  if (!call.prints_changes || only_names_files) co_return GitWords(names.begin(), names.end());
  bool is_exact = !call.has_unknown_option && !may_change_first;
  if (is_exact) {
    const Result<void> listed = co_await Collect(ExactListings(call, revisions), directory, names);
    // Words that git refuses here may still mean something among those that were left out.
    if (!listed && listed.error().code != ErrorCode::kInvalidArgument) co_return listed.error();
    is_exact = listed.has_value();
  }
  if (!is_exact) {
    BOOST_OUTCOME_CO_TRY(co_await Collect(WidestListings(call), directory, names));
  }
  co_return GitWords(names.begin(), names.end());
}

}  // namespace modrail::rules
