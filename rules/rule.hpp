#pragma once

// One permission rule: `Tool` or `Tool(specifier)`.

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "modrail/base/json.hpp"
#include "platform/glob.hpp"
#include "rules/file_view.hpp"
#include "rules/flag_pattern.hpp"
#include "rules/shell/wrappers.hpp"

namespace modrail::rules {

enum class Match { kNo, kMaybe, kYes };  // kMaybe: it depends on what is known only at run time.

// A rule that permits is read narrowly, and one that restricts widely. A hook's `if` selects: it
// is read widely, except that "dir/**" means only that folder.
enum class Stance { kPermits, kRestricts, kSelects };
BOOST_DESCRIBE_ENUM(Stance, kPermits, kRestricts, kSelects)

// What a rule's paths are measured from.
struct Anchors {
  std::filesystem::path origin;  // For "/p": it depends on the file that the rule is in.
  std::filesystem::path root;
  std::filesystem::path home;
};

class Rule {
 public:
  // The error says what is wrong and how to write it instead.
  static Result<Rule> Parse(std::string text, Stance stance, Anchors anchors, std::string source);
  // The same for one that was valid where it was written. It touches no file.
  static Result<Rule> Restore(std::string text, Stance stance, Anchors anchors, std::string source);

  // The rule for the same project at another place, with another home.
  Rule MovedTo(const std::filesystem::path& root, const std::filesystem::path& home) const;

  const std::string& text() const { return text_; }
  const std::string& source() const { return source_; }  // Its file or flag.
  // What the model is told when a deny rule stops a call. It may be empty.
  const std::string& reason() const { return reason_; }
  void set_reason(std::string reason) { reason_ = std::move(reason); }
  const std::string& tool() const { return tool_; }
  const std::string& specifier() const { return specifier_; }
  Stance stance() const { return stance_; }
  const Anchors& anchors() const { return anchors_; }
  // Of a rule such as WebFetch(domain:example.com); empty for any other.
  std::string domain() const { return kind_ == Kind::kDomain ? value_ : ""; }
  // Whether a rule on paths covers only some of what lies beneath its tops.
  bool has_wildcards() const { return !globs_.empty(); }
  bool is_bare() const { return kind_ == Kind::kBare; }
  bool is_command() const { return kind_ == Kind::kCommand; }
  bool is_path() const { return kind_ == Kind::kPath; }
  // Whether its tool takes no such specifier, so that it matches no call.
  bool has_idle_specifier() const { return kind_ == Kind::kOther; }
  bool is_exact_command() const {
    return is_command() && specifier_.find('*') == std::string::npos;
  }

  bool NamesTool(std::string_view name) const;
  // For a rule that is about neither a command nor a path.
  bool MatchesCall(std::string_view name, const Json& input) const;
  // Unless the rule permits, it also sees past a folder and past the program's global options.
  Match MatchesCommand(shell::Words words) const;
  // Whether the command is one that the rule restricts or selects, with its flags in another
  // spelling or order.
  Match MatchesByFlags(shell::Words words) const;
  // For a rule that spells out more than one command's words, as in Bash(curl * | sh). It is
  // compared as text with each stretch of `line` between operators.
  bool MatchesLine(std::string line) const;
  // The folders from which a rule on paths is measured. This follows links, so keep the result.
  std::vector<std::filesystem::path> Tops(const std::filesystem::path& cwd,
                                          const FileView& files = FileView::Direct()) const;
  // Adds the paths whose links Tops follows.
  void ListPathsToResolve(const std::filesystem::path& cwd, std::set<std::string>& paths) const;
  // `path` is absolute, and taken as it is spelled. Unless the rule permits, it also matches the
  // copy of a file in a worktree.
  bool MatchesPath(const std::filesystem::path& path,
                   const std::vector<std::filesystem::path>& tops,
                   const Worktrees& worktrees = {}) const;

 private:
  enum class Kind { kBare, kCommand, kPath, kParameter, kDomain, kAgent, kOther };

  Result<void> ReadSpecifier();
  void ReadCommand();
  Result<void> ReadPath();
  Result<void> CheckNotMeantAsAbsolute() const;
  Match MatchesWords(const std::vector<std::string>& patterns, shell::Words words) const;
  std::vector<std::filesystem::path> Bases(const std::filesystem::path& cwd) const;
  // A link inside what an allow rule names must not widen it; one above it is only a spelling.
  bool FollowsOwnLinks(const std::filesystem::path& base) const {
    return stance_ != Stance::kPermits || base == "/";
  }

  std::string text_;
  std::string source_;
  std::string reason_;
  std::string tool_;
  std::string specifier_;
  Stance stance_ = Stance::kPermits;
  Anchors anchors_;
  Kind kind_ = Kind::kBare;
  std::vector<std::string> commands_;  // Patterns in which kUnknown is the wildcard.
  FlagPattern flags_;
  std::filesystem::path base_;   // Empty for a path that is relative.
  std::filesystem::path fixed_;  // The folders before the first wildcard.
  std::vector<Glob> globs_;      // The rest, if there is any, and all beneath that.
  bool seeks_options_ = false;   // As "git commit * --no-verify*" does.
  std::string parameter_;        // Of "parameter:value", as is the next.
  std::string value_;
};

// Parts "Read, Bash(git log:*) Edit" at the commas and spaces outside parentheses.
std::vector<std::string> SplitRules(std::string_view list);

// Whether `text` fits `pattern`, in which `*` is any run of characters.
bool FitsWildcard(std::string_view pattern, std::string_view text);

// The key of the input that holds the file which the tool writes or reads; empty if there is none.
std::string_view WrittenPathKey(std::string_view tool);
std::string_view ReadPathKey(std::string_view tool);

}  // namespace modrail::rules
