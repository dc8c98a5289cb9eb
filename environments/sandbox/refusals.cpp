#include "environments/sandbox/refusals.hpp"

#include <set>

#include <re2/re2.h>

#include "environments/files/text_edit.hpp"
#include "platform/files.hpp"

namespace modrail::environments {
namespace {

constexpr std::size_t kComplaintsReadMax = 20;
constexpr std::size_t kExplanationsMax = 5;

// Programs put a path in quotes, or between colons, or leave it bare.
std::vector<std::string> PathsIn(std::string_view line) {
  static const RE2 quoted(R"re(['"‘`]([^'"’`]+)['"’`])re");
  static const RE2 between_colons(R"((?:^|: )([^:]+))");
  static const RE2 bare(R"re(([^\s'"‘’`:,()]*[/.][^\s'"‘’`:,()]+))re");
  std::vector<std::string> paths;
  for (const RE2* form : {&quoted, &between_colons, &bare}) {
    re2::StringPiece rest = re2::StringPiece(line.data(), line.size()).substr(0, 1000);
    for (std::string path; RE2::FindAndConsume(&rest, *form, &path);) paths.push_back(path);
  }
  return paths;
}

std::optional<std::string> ExplainLine(std::string_view line, const std::filesystem::path& cwd,
                                       const RefusalOfPath& refusal_of) {
  static const RE2 of_writing(
      R"((?i)read-only file system|resource busy|EROFS|EBUSY|directory.*\.mcp\.json|\.mcp\.json.*directory)");
  const bool writes = RE2::PartialMatch({line.data(), line.size()}, of_writing);
  for (const std::string& path : PathsIn(line)) {
    // The name of the program that complains is no path that it wrote.
    if (line.starts_with(path + ":") && writes) continue;
    if (auto refusal = refusal_of(RealPath(cwd / path), writes)) return refusal;
  }
  if (writes)
    return "The sandbox keeps all read-only but the working directories, the scratch folder and "
           "/tmp, and protects some files there.";
  return std::nullopt;
}

}  // namespace

std::vector<std::string> ExplainComplaints(std::string_view output,
                                           const std::filesystem::path& cwd,
                                           const RefusalOfPath& refusal_of) {
  static const RE2 of_files(
      "(?i)read-only file system|resource busy|permission denied|no such file|is a "
      "directory|EROFS|EBUSY|EACCES");
  static const RE2 of_network(
      "(?i)network is unreachable|could not resolve host|failure in name "
      "resolution|EAI_AGAIN|ENETUNREACH");
  static const RE2 of_sockets(
      "(?is)sock.*(operation not permitted|EPERM)|(operation not permitted|EPERM).*sock");
  static const RE2 of_git("unable to index file|cannot hash");
  const re2::StringPiece whole(output.data(), output.size());
  std::set<std::string> notes;
  std::size_t complaints = 0;
  for (const std::string_view line :
       RE2::PartialMatch(whole, of_files) ? SplitLines(output) : std::vector<std::string_view>()) {
    if (!RE2::PartialMatch({line.data(), line.size()}, of_files)) continue;
    if (++complaints > kComplaintsReadMax || notes.size() == kExplanationsMax) break;
    if (auto note = ExplainLine(line, cwd, refusal_of)) notes.insert(std::move(*note));
  }
  if (RE2::PartialMatch(whole, of_network))
    notes.insert(
        "The sandbox has no network and no name server of its own. Programs reach allowed hosts "
        "through the proxy in $HTTPS_PROXY or $ALL_PROXY.");
  if (!notes.empty() && RE2::PartialMatch(whole, of_git))
    notes.insert(
        "Git cannot read a hidden file. Leave it out with ':!PATH' or, if it is tracked, run git "
        "update-index --assume-unchanged PATH.");
  if (RE2::PartialMatch(whole, of_sockets))
    notes.insert("The sandbox refuses Unix sockets, unless its settings allow them.");
  return {notes.begin(), notes.end()};
}

}  // namespace modrail::environments
