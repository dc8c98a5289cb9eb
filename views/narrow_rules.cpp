#include "views/narrow_rules.hpp"

#include <absl/strings/ascii.h>

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "modrail/events/message.hpp"
#include "platform/files.hpp"
#include "rules/path_judge.hpp"
#include "rules/programs.hpp"
#include "rules/shell/wrappers.hpp"
#include "views/hazards.hpp"
#include "views/runners.hpp"

namespace modrail {
namespace {

constexpr std::size_t kSuggestedRuleBytesMax = 160;
constexpr std::size_t kPrefixWordsMax = 4;

std::string WordsAsWritten(shell::Words words) {
  std::string text;
  for (const shell::Word& word : words) text.append(text.empty() ? "" : " ").append(word.raw);
  return text;
}

// Whether a rule would mean just this text. What was masked or erased is no longer what was run.
bool CanStandInRule(const std::string& text) {
  static const RE2 plain(R"([^*$`\\\pC]+)");
  return text.size() <= kSuggestedRuleBytesMax && RE2::FullMatch(text, plain) &&
         text.find(kSecretMask) == std::string::npos && text.find(kErasedMark) == std::string::npos;
}

// How many words name a command none of whose arguments can name code to run or a path to write; 0
// for any other. `git push` has --receive-pack, `make` --eval, `git rev-list` --output, and so on.
std::size_t WordsOfOpenCommand(shell::Words words) {
  static const RE2 open(
      "sleep|seq|tr|basename|dirname|realpath|readlink|uname|df|pgrep|"
      "git (add|commit|ls-tree|merge-base|show-ref|check-ignore|worktree list)|"
      "gh (pr|issue|run|release|repo|workflow|label) (view|list|diff|checks|status|watch)|"
      "docker (ps|images|logs)");
  for (std::size_t count = 1; count <= std::min(words.size(), kPrefixWordsMax); ++count) {
    if (RE2::FullMatch(WordsAsWritten(words.first(count)), open)) return count;
  }
  return 0;
}

// A program by a path is the project's own script, or the system's.
bool LiesInKnownPlace(const std::string& program) {
  static const RE2 of_system("(/usr(/local)?)?/s?bin/[^/]+");
  return RE2::FullMatch(program, of_system) ||
         (program.find_first_of("/~") != 0 && program.find("..") == std::string::npos);
}

// A folder outside the project may be read if it holds neither a home nor the system's secrets.
bool MayOfferToRead(const std::filesystem::path& folder, const std::filesystem::path& root,
                    const std::filesystem::path& home) {
  static const RE2 too_wide(
      R"(/[^/]*|/(home|Users)/[^/]*|/(etc|proc|sys|dev|run|var|private|boot)/.*|.*/(Library|AppData)(/.*)?)");
  return !RE2::FullMatch(folder.native(), too_wide) && !IsWithin(root, folder) &&
         !IsWithin(home, folder);
}

// Nothing that is hidden, as keys and the settings of other programs are, and nothing that a rule
// would take for a pattern.
bool IsPlainPath(const std::string& path) {
  static const RE2 special(R"((^|/)\.|[?\[\]{}!#])");
  return CanStandInRule(path) && !RE2::PartialMatch(path, special) && !IsNamedAsCredential(path);
}

bool MayOfferExactly(shell::Words words, const std::filesystem::path& root) {
  return CanStandInRule(WordsAsWritten(words)) &&
         std::ranges::none_of(words, &shell::Word::pattern) && !NamesGuardedPath(words, root) &&
         !MayShowSecret(words);
}

std::vector<std::string> RulesForEditing(const std::filesystem::path& path) {
  if (!IsPlainPath(path)) return {};
  std::vector<std::string> texts{Concat("Edit(./", path.native(), ")")};
  for (auto folder = path.parent_path(); !folder.empty(); folder = folder.parent_path())
    texts.push_back(Concat("Edit(./", folder.native(), "/**)"));
  return texts;
}

}  // namespace

std::vector<std::string> NarrowRulesForCommand(const shell::SimpleCommand& command,
                                               const std::filesystem::path& root) {
  const shell::Words words = shell::WithoutPlainWrappers(command.words);
  const shell::Words wrappers =
      shell::Words(command.words).first(command.words.size() - words.size());
  // One that only looks is asked about for what it reads, which a rule on it would waive.
  if (words.empty() || std::ranges::count(wrappers, "xargs", &shell::Word::text) != 0 ||
      rules::IsReadOnly({words.begin(), words.end()}) || !LiesInKnownPlace(words[0].text))
    return {};
  const std::size_t fixed = WordsOfOpenCommand(words);
  if (MayDestroy(words) || (fixed == 0 && MayRunGivenCode(words, command.is_fed))) return {};
  std::vector<std::string> texts;
  if (MayOfferExactly(words, root)) texts.push_back(Concat("Bash(", WordsAsWritten(words), ")"));
  if (fixed == 0) return texts;
  static const RE2 option("--?[a-zA-Z][a-zA-Z-]*");
  if (words.size() > fixed && RE2::FullMatch(words[fixed].raw, option))
    texts.push_back(Concat("Bash(", WordsAsWritten(words.first(fixed + 1)), " *)"));
  texts.push_back(Concat("Bash(", WordsAsWritten(words.first(fixed)), " *)"));
  return texts;
}

std::vector<std::string> NarrowRulesForPath(const rules::Access& access,
                                            const std::filesystem::path& root,
                                            const std::filesystem::path& home) {
  const std::filesystem::path& path = access.named;
  // The project of a history that names none is "/".
  if (!root.has_relative_path() || path.empty() || access.doubtful || rules::IsProtected(path))
    return {};
  if (IsWithin(path, root))
    return access.writes() ? RulesForEditing(path.lexically_relative(root))
                           : std::vector<std::string>();
  if (access.writes() || !IsPlainPath(path) || !MayOfferToRead(path, root, home)) return {};
  std::vector<std::string> texts{Concat("Read(/", path.native(), ")")};
  if (path.has_filename() && MayOfferToRead(path.parent_path(), root, home))
    texts.push_back(Concat("Read(/", path.parent_path().native(), "/**)"));
  return texts;
}

std::vector<std::string> NarrowRulesForTool(const std::string& tool, const Json& input) {
  static const RE2 public_host(R"((?i)^https?://((?:[a-z0-9-]+\.)+[a-z]{2,})(?:[/?#]|$))");
  static const RE2 private_host(R"(.*\.(localhost|local|internal))");
  static const RE2 plain_name(R"([\w-]+)");
  if (tool == "WebFetch") {
    std::string host;
    if (!RE2::PartialMatch(StringMember(input, "url"), public_host, &host)) return {};
    absl::AsciiStrToLower(&host);
    if (RE2::FullMatch(host, private_host)) return {};
    return {Concat("WebFetch(domain:", host, ")")};
  }
  // A name such as mcp__github stands for all of a server's tools.
  const bool names_server = tool.starts_with("mcp__") && tool.find("__", 5) == std::string::npos;
  if (!RE2::FullMatch(tool, plain_name) || names_server || ToolMayRunGivenCode(tool, input))
    return {};
  if (tool.starts_with("mcp__") && !IsHarmlessMcpTool(tool, input)) return {};
  return {tool};
}

}  // namespace modrail
