#include "rules/rule.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>

#include <algorithm>

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "platform/files.hpp"
#include "rules/hosts.hpp"
#include "rules/shell/subcommands.hpp"
#include "rules/tool_names.hpp"

namespace modrail::rules {
namespace {

namespace fs = std::filesystem;
using shell::kUnknown;

Error Invalid(std::string message) { return {ErrorCode::kInvalidArgument, std::move(message)}; }

bool IsWithinInAnyCase(const fs::path& path, const fs::path& folder) {
  const std::string& text = path.native();
  std::size_t size = folder.native().size();
  if (folder.native().ends_with('/')) --size;
  return !text.empty() && absl::StartsWithIgnoreCase(text, {folder.c_str(), size}) &&
         (text.size() == size || text[size] == '/');
}

// Whether some text fits `pattern` and, if `both`, `text` too, where kUnknown is any run of
// characters. Without `both`, a kUnknown in `text` can only be covered by one in `pattern`.
bool Overlaps(std::string_view pattern, std::string_view text, bool both) {
  // Most texts are settled by what comes before the first wildcard.
  while (!pattern.empty() && !text.empty() && pattern[0] != kUnknown && text[0] != kUnknown) {
    if (pattern[0] != text[0]) return false;
    pattern.remove_prefix(1);
    text.remove_prefix(1);
  }
  std::vector<char> row(text.size() + 1);  // Whether the pattern so far can reach each position.
  const auto open = [&](std::size_t j) { return both && j < text.size() && text[j] == kUnknown; };
  row[0] = 1;
  for (std::size_t j = 0; open(j); ++j) row[j + 1] = 1;
  for (const char c : pattern) {
    std::vector<char> next(row.size());
    for (std::size_t j = 0; j < row.size(); ++j) {
      const bool stays = row[j] != 0 && (c == kUnknown || open(j));
      const bool steps = j > 0 && row[j - 1] != 0 && text[j - 1] == c;
      const bool skips = j > 0 && next[j - 1] != 0 && (c == kUnknown || open(j - 1));
      next[j] = static_cast<char>(stays || steps || skips);
    }
    row = std::move(next);
  }
  return row.back() != 0;
}

std::string Starred(std::string_view pattern) {
  std::string text(pattern);
  std::ranges::replace(text, '*', kUnknown);
  return text;
}

// "git push *" is also about a bare "git push".
std::vector<std::string> CommandPatterns(const std::string& pattern) {
  std::vector<std::string> patterns{Starred(pattern)};
  if (pattern.ends_with(" *") && pattern.find('*') == pattern.size() - 1)
    patterns.push_back(pattern.substr(0, pattern.size() - 2));
  return patterns;
}

// With `vanish`, the words that may expand to nothing are left out.
std::string LineOf(shell::Words words, bool vanish) {
  std::string line;
  for (const shell::Word& word : words) {
    if (vanish && word.dynamic() && word.text.find_first_not_of(kUnknown) == std::string::npos)
      continue;
    line.append(&word == words.data() ? "" : " ").append(word.text);
  }
  return line;
}

// Without the folder of the program. Only a word that has an expansion is as it was written.
std::string LineWithExpansions(shell::Words words) {
  std::string line = shell::ProgramOf(words);
  for (const shell::Word& word : words.subspan(1))
    line += " " + (word.raw.find_first_of("$`{") == std::string::npos ? word.text : word.raw);
  return line;
}

// Most rules are about another program, which its first letter tells.
bool MayBeginWith(const std::string& pattern, const shell::Word& program) {
  const char first = pattern[0];
  return first == kUnknown || program.text.empty() || program.dynamic() ||
         program.raw.starts_with(first) || program.text.find(first) != std::string::npos;
}

// A commit's message may speak of an option, or not be known, but it never is one.
std::vector<shell::Word> WithMessagesMasked(shell::Words words) {
  std::vector<shell::Word> masked(words.begin(), words.end());
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (!shell::IsMessage(words, i)) continue;
    std::ranges::replace_if(masked[i].text, [](char c) { return c == '-' || c == kUnknown; }, '_');
    masked[i].raw = masked[i].text;
  }
  return masked;
}

bool FitsDomain(const std::string& pattern, const std::string& url) {
  static const RE2 host_of(
      R"(^[a-zA-Z][a-zA-Z0-9+.-]*://(?:[^/?#\\]*@)?(?:\[([^\]]*)\]|([^/?#:\\]*?))\.?(?:[/?#:\\]|$))");
  std::string address;
  std::string name;
  if (!RE2::PartialMatch(url, host_of, &address, &name)) return false;
  return FitsHost(pattern, address + name) || (!address.empty() && pattern == "[" + address + "]");
}

// "name" covers a skill with any arguments, and so do "name *" and "name:*".
bool FitsSkill(std::string_view pattern, const Json& input) {
  if (pattern.starts_with('/')) pattern.remove_prefix(1);
  const std::string& name = StringMember(input, "skill");
  const bool is_open = pattern.ends_with(" *") || pattern.ends_with(":*");
  return FitsWildcard(pattern, name) ||
         (is_open && FitsWildcard(pattern.substr(0, pattern.size() - 2), name)) ||
         (pattern.find(' ') != std::string_view::npos &&
          FitsWildcard(pattern, Concat(name, " ", StringMember(input, "args"))));
}

bool FitsAgent(const std::string& types, const Json& input) {
  const std::string& type = StringMember(input, "subagent_type");
  return FitsWildcard(types, type) || std::ranges::any_of(SplitRules(types), [&](const auto& each) {
           return types.find(',') != std::string::npos && FitsWildcard(each, type);
         });
}

// How to write what `text` probably meant.
std::string Guess(const std::string& text) {
  static const RE2 loose(R"((\w+)\s*[:( ]\s*(.*?)\)?)");
  std::string tool;
  std::string rest;
  if (!RE2::FullMatch(text, loose, &tool, &rest)) return "Tool or Tool(specifier)";
  return rest == "*" || rest.empty() ? tool : Concat(tool, "(", rest, ")");
}

}  // namespace

std::vector<std::string> SplitRules(std::string_view list) {
  std::vector<std::string> rules(1);
  int open = 0;
  for (const char c : list) {
    open += (c == '(' ? 1 : 0) - (c == ')' ? 1 : 0);
    if (open <= 0 && (c == ',' || absl::ascii_isspace(c))) {
      rules.emplace_back();
    } else {
      rules.back() += c;
    }
  }
  std::erase(rules, "");
  return rules;
}

bool FitsWildcard(std::string_view pattern, std::string_view text) {
  return pattern.find('*') == std::string_view::npos ? pattern == text
                                                     : Overlaps(Starred(pattern), text, false);
}

std::string_view WrittenPathKey(std::string_view tool) {
  // Claude Code had MultiEdit, and its calls come here through `modrail hook` and imports.
  const auto* found =
      std::ranges::find(kBuiltinTools, tool == "MultiEdit" ? "Edit" : tool, &BuiltinTool::name);
  return found == kBuiltinTools.end() ? "" : found->written_key;
}

std::string_view ReadPathKey(std::string_view tool) {
  const auto* found = std::ranges::find(kBuiltinTools, tool, &BuiltinTool::name);
  return found == kBuiltinTools.end() ? "" : found->read_key;
}

Result<Rule> Rule::Parse(std::string text, Stance stance, Anchors anchors, std::string source) {
  BOOST_OUTCOME_TRY(Rule rule,
                    Restore(std::move(text), stance, std::move(anchors), std::move(source)));
  BOOST_OUTCOME_TRY(rule.CheckNotMeantAsAbsolute());
  return rule;
}

Rule Rule::MovedTo(const fs::path& root, const fs::path& home) const {
  if (!is_path()) return *this;
  const fs::path& origin = anchors_.origin;
  const fs::path moved =
      IsWithin(origin, anchors_.root) ? root / origin.lexically_relative(anchors_.root) : origin;
  Rule rule = Restore(text_, stance_, {moved.lexically_normal(), root, home}, source_).value();
  rule.reason_ = reason_;
  return rule;
}

Result<void> Rule::CheckNotMeantAsAbsolute() const {
  if (!is_path() || !specifier_.starts_with('/') || specifier_.starts_with("//")) return Ok();
  const fs::path named = specifier_;
  const auto begins_with = [&](const fs::path& folder) {
    return folder.has_relative_path() && IsWithin(named, folder);
  };
  std::error_code ignored;
  if ((!begins_with(anchors_.home) && !begins_with(anchors_.root)) ||
      fs::exists(base_ / *named.relative_path().begin(), ignored))
    return Ok();
  return Invalid(Concat("is measured from ", base_.string(), "; for an absolute path write ", tool_,
                        "(/", specifier_, ")"));
}

Result<Rule> Rule::Restore(std::string text, Stance stance, Anchors anchors, std::string source) {
  static const RE2 grammar(R"((?s)([\w*.-]+)(\((.*)\))?)");
  Rule rule;
  rule.text_ =
      std::string(absl::StripAsciiWhitespace(absl::StrReplaceAll(text, {{"\u00A0", " "}})));
  rule.source_ = std::move(source);
  rule.stance_ = stance;
  rule.anchors_ = std::move(anchors);
  std::string parentheses;
  if (!RE2::FullMatch(rule.text_, grammar, &rule.tool_, &parentheses, &rule.specifier_) ||
      parentheses == "()") {
    return Invalid("is outside the grammar of rules, and matches nothing; write " +
                   Guess(rule.text_));
  }
  if (rule.tool_ == "Task") rule.tool_ = "Agent";
  // A rule may name an MCP tool as its server does.
  std::ranges::replace(rule.tool_, '.', '_');
  static const RE2 within_server(R"(mcp__[^*]+__.*)");
  if (stance == Stance::kPermits && rule.tool_.find('*') != std::string::npos &&
      !RE2::FullMatch(rule.tool_, within_server)) {
    return Invalid("allows nothing: a wildcard may follow only mcp__SERVER__; name the tool");
  }
  BOOST_OUTCOME_TRY(rule.ReadSpecifier());
  return rule;
}

Result<void> Rule::ReadSpecifier() {
  static const RE2 parameter(R"((?s)\s*([a-z_][A-Za-z_]*)\s*:\s*(.*?)\s*)");
  static const RE2 main_field("command|file_path|path|notebook_path|url");
  static const RE2 bash_parameter("description|timeout|run_in_background");
  if (specifier_.empty() || specifier_ == "*") return Ok();
  const bool named = RE2::FullMatch(specifier_, parameter, &parameter_, &value_);
  const std::string& name = parameter_;
  if (named && RE2::FullMatch(name, main_field) && !(tool_ == "Bash" && value_ == "*")) {
    return Invalid(Concat("matches nothing: leave out \"", name, ":\""));
  }
  const bool takes_path = !WrittenPathKey(tool_).empty() || !ReadPathKey(tool_).empty();
  if (tool_ == "WebFetch" && name == "domain") {
    kind_ = Kind::kDomain;
  } else if (tool_ == "Skill" && name != "skill" && name != "args") {
    kind_ = Kind::kAgent;  // A plugin's skill has a colon in its name.
  } else if (named && stance_ != Stance::kPermits &&
             (tool_ != "Bash" ||
              (RE2::FullMatch(name, bash_parameter) && specifier_ != "timeout:*"))) {
    kind_ = Kind::kParameter;
  } else if (tool_ == "Bash") {
    ReadCommand();
  } else if (tool_ == "Read" || tool_ == "Edit" || (stance_ == Stance::kSelects && takes_path)) {
    return ReadPath();
  } else if (takes_path) {
    return Invalid(Concat("never matches: only Read and Edit take a path; write ",
                          ReadPathKey(tool_).empty() ? "Edit(" : "Read(", specifier_, ")"));
  } else if (tool_.starts_with("mcp__")) {
    return Invalid(
        "never matches: an MCP tool takes no specifier but parameter:value, in deny and ask");
  } else {
    kind_ = tool_ == "Agent" ? Kind::kAgent : Kind::kOther;
  }
  return Ok();
}

// The pattern loses its quotes as the command does, so that both are compared word for word.
void Rule::ReadCommand() {
  kind_ = Kind::kCommand;
  std::string pattern =
      specifier_.ends_with(":*") ? specifier_.substr(0, specifier_.size() - 2) + " *" : specifier_;
  const auto script = shell::Parse(pattern);
  if (script && script->commands.size() == 1 && script->commands[0].redirects.empty() &&
      script->commands[0].assigned.empty() && !pattern.starts_with("time ") &&
      pattern.find_first_of("#<>&;") == std::string::npos) {
    const shell::Words words = script->commands[0].words;
    if (stance_ != Stance::kPermits) flags_ = FlagPattern(words);
    if (std::ranges::none_of(words, &shell::Word::dynamic)) pattern = LineOf(words, false);
  }
  static const RE2 options_after_wildcards(R"([^*]*(\* ?-[^*]+)+\*?)");
  seeks_options_ = stance_ != Stance::kPermits && RE2::FullMatch(pattern, options_after_wildcards);
  commands_ = CommandPatterns(pattern);
}

Result<void> Rule::ReadPath() {
  kind_ = Kind::kPath;
  std::string_view pattern = specifier_;
  const bool restricts = stance_ != Stance::kPermits;
  const auto eat = [&](std::string_view prefix) {
    const bool found = pattern.starts_with(prefix);
    if (found) pattern.remove_prefix(prefix.size());
    return found;
  };
  if (eat("//")) {
    base_ = "/";
  } else if (eat("~/") || (pattern == "~" && eat("~"))) {
    base_ = anchors_.home;
  } else if (eat("/")) {
    base_ = anchors_.origin;
  } else if (pattern.starts_with("$HOME") || pattern.starts_with("${") ||
             pattern.starts_with("$CLAUDE")) {
    return Invalid(
        "never matches: variables are not expanded in rules; write ~/ for home, and / for the "
        "project");
  }
  const bool dotted = eat("./");
  while (pattern.ends_with('/')) pattern.remove_suffix(1);
  const std::size_t slash = pattern.find('/');
  const bool one_segment = slash == std::string_view::npos ||
                           (stance_ == Stance::kRestricts && pattern.substr(slash) == "/**");
  const bool any_depth = base_.empty() && one_segment && (restricts || !dotted) &&
                         !pattern.starts_with("..") && pattern != ".";
  const std::string whole = Concat(any_depth ? "**/" : "", pattern);
  const std::size_t wildcard = whole.find_first_of("*?[{\\");
  const std::size_t fixed =
      wildcard == std::string::npos ? whole.size() : whole.rfind('/', wildcard) + 1;
  fixed_ = whole.substr(0, fixed);
  std::string rest = whole.substr(fixed);
  // "dir/**" covers the folder itself too, so that it cannot be listed or searched.
  if (rest == "**" && fixed > 0) rest.clear();
  if (restricts && rest.ends_with("/**")) rest.resize(rest.size() - 3);
  if (rest.empty()) return Ok();
  // As in .gitignore, what covers a folder covers all within it.
  for (const std::string& each : {rest, rest + "/**"}) {
    BOOST_OUTCOME_TRY(Glob glob, restricts ? Glob::Compile(each, Glob::Braces::kAlternatives,
                                                           Glob::Case::kIgnored)
                                           : Glob::Compile(each, Glob::Braces::kLiteral));
    globs_.push_back(std::move(glob));
  }
  return Ok();
}

bool Rule::NamesTool(std::string_view name) const {
  if (FitsWildcard(tool_, name) || AreOneTool(tool_, name)) return true;
  return tool_.starts_with("mcp__") && tool_.find("__", 5) == std::string::npos &&
         name.starts_with(tool_ + "__");
}

bool Rule::MatchesCall(std::string_view name, const Json& input) const {
  const bool as_edit = is_bare() && tool_ == "Edit" && !WrittenPathKey(name).empty();
  // What restricts a whole server holds for its resources, which the built-in tools fetch.
  if (is_bare() && stance_ != Stance::kPermits && tool_.starts_with("mcp__") &&
      (name == "ReadMcpResourceTool" || name == "ListMcpResourcesTool")) {
    const std::string& server = StringMember(input, "server");
    return !server.empty() && NamesTool(ToolName(server, "-"));
  }
  if (!NamesTool(name) && !as_edit) return false;
  switch (kind_) {
    case Kind::kBare:
      return true;
    case Kind::kParameter: {
      const Json& value = Member(input, parameter_);
      return !value.is_null() && !value.is_structured() &&
             FitsWildcard(value_, value.is_string() ? value.get<std::string>() : value.dump());
    }
    case Kind::kDomain:
      return FitsDomain(value_, StringMember(input, "url"));
    case Kind::kAgent:
      return tool_ == "Skill" ? FitsSkill(specifier_, input) : FitsAgent(specifier_, input);
    default:
      return false;
  }
}

Match Rule::MatchesCommand(shell::Words words) const {
  if (!is_command() || words.empty()) return Match::kNo;
  if (!MayBeginWith(commands_[0], words[0])) return Match::kNo;
  if (stance_ == Stance::kPermits) return MatchesWords(commands_, words);
  const std::vector<shell::Word> masked =
      seeks_options_ ? WithMessagesMasked(words) : std::vector<shell::Word>();
  if (seeks_options_) words = masked;
  Match worst = MatchesWords(commands_, words);
  for (const shell::Reading& reading : shell::WithoutGlobalOptions(words)) {
    worst = std::max(worst, std::min(MatchesWords(commands_, reading.words),
                                     reading.certain ? Match::kYes : Match::kMaybe));
  }
  return worst;
}

Match Rule::MatchesByFlags(shell::Words words) const {
  if (!is_command() || words.empty() || !MayBeginWith(commands_[0], words[0])) return Match::kNo;
  auto rest = flags_.Match(words);
  if (!rest) return Match::kNo;
  for (std::string& pattern : rest->patterns) pattern = Starred(pattern);
  return MatchesWords(rest->patterns, rest->words);
}

Match Rule::MatchesWords(const std::vector<std::string>& patterns, shell::Words words) const {
  std::vector<std::string> lines{LineOf(words, false)};
  const bool dynamic = std::ranges::any_of(words, &shell::Word::dynamic);
  if (dynamic ||
      (stance_ != Stance::kPermits && specifier_.find_first_of("$`{") != std::string::npos)) {
    // A rule may spell an expansion out, as in Bash(echo $HOME).
    std::string& raw = lines.emplace_back();
    for (const shell::Word& word : words) raw.append(raw.empty() ? "" : " ").append(word.raw);
    if (stance_ != Stance::kPermits) lines.push_back(LineWithExpansions(words));
  }
  if (stance_ != Stance::kPermits) lines.push_back(lines[0].substr(words[0].text.rfind('/') + 1));
  const auto any_fits = [&](const std::vector<std::string>& among, bool both) {
    return std::ranges::any_of(patterns, [&](const std::string& pattern) {
      return std::ranges::any_of(
          among, [&](const std::string& line) { return Overlaps(pattern, line, both); });
    });
  };
  if (any_fits(lines, false)) return Match::kYes;
  if (!dynamic) return Match::kNo;
  // Whatever a quoted folder expands to, the program's name stays.
  const std::size_t folder = words[0].dynamic() ? words[0].text.rfind('/') + 1 : 0;
  lines[0].erase(0, folder);
  lines.push_back(LineOf(words, true).erase(0, folder));
  return any_fits(lines, true) ? Match::kMaybe : Match::kNo;
}

bool Rule::MatchesLine(std::string line) const {
  static const RE2 spaced_operator(R"([ \t]*([|&;<>])[ \t]*)");
  if (!is_command() || specifier_.find_first_of("|&;<>=") == std::string::npos) return false;
  RE2::GlobalReplace(&line, spaced_operator, "\\1");
  return std::ranges::any_of(commands_, [&](std::string pattern) {
    RE2::GlobalReplace(&pattern, spaced_operator, "\\1");
    const std::string regex =
        absl::StrReplaceAll(RE2::QuoteMeta(pattern), {{std::string{'\\', kUnknown}, ".*"}});
    return RE2::PartialMatch(
        line, RE2(R"((?s)(^|[|&;({`\n])\s*)" + regex + R"(\s*($|[|&;)`\n]))", RE2::Quiet));
  });
}

std::vector<fs::path> Rule::Bases(const fs::path& cwd) const {
  if (!is_path()) return {};
  std::vector<fs::path> bases{base_.empty() ? anchors_.root : base_};
  if (base_.empty() && stance_ != Stance::kPermits && cwd != anchors_.root) bases.push_back(cwd);
  return bases;
}

void Rule::ListPathsToResolve(const fs::path& cwd, std::set<std::string>& paths) const {
  for (const fs::path& base : Bases(cwd))
    paths.insert(FollowsOwnLinks(base) ? base / fixed_ : base);
}

std::vector<fs::path> Rule::Tops(const fs::path& cwd, const FileView& files) const {
  std::vector<fs::path> tops;
  for (const fs::path& base : Bases(cwd)) {
    const fs::path real =
        FollowsOwnLinks(base) ? files.Real(base / fixed_) : files.Real(base) / fixed_;
    for (const fs::path& each : {base / fixed_, real}) {
      fs::path top = each.lexically_normal();
      if (!top.has_filename()) top = top.parent_path();
      if (std::ranges::count(tops, top) == 0) tops.push_back(std::move(top));
    }
  }
  return tops;
}

bool Rule::MatchesPath(const fs::path& path, const std::vector<fs::path>& tops,
                       const Worktrees& worktrees) const {
  const auto is_beneath = [this](const fs::path& file, const fs::path& top) {
    // Some file systems ignore case, so a restriction must.
    const bool is_within =
        stance_ == Stance::kPermits ? IsWithin(file, top) : IsWithinInAnyCase(file, top);
    if (!is_within) return false;
    std::string_view rest = std::string_view(file.native()).substr(top.native().size());
    if (rest.starts_with('/')) rest.remove_prefix(1);
    return globs_.empty() ||
           std::ranges::any_of(globs_, [&](const Glob& glob) { return glob.Matches(rest); });
  };
  const auto matches = [&](const fs::path& file) {
    return std::ranges::any_of(tops, [&](const fs::path& top) { return is_beneath(file, top); });
  };
  return matches(path) || (stance_ != Stance::kPermits && !tops.empty() &&
                           std::ranges::any_of(worktrees.OriginalsOf(path), matches));
}

}  // namespace modrail::rules
