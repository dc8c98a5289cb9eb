#include "rules/shell/respelling.hpp"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <set>
#include <utility>

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "rules/shell/flag_spellings.hpp"
#include "rules/shell/subcommands.hpp"
#include "rules/shell/wrappers.hpp"

namespace modrail::shell {
namespace {

// Past these, commands are respelt only all at once.
constexpr std::size_t kRespeltAloneMax = 12;
constexpr std::size_t kRespeltAloneBytesMax = 16 * 1024;

// Each names the place where the program runs anyway, or its default, or nothing that it reads.
constexpr auto kIdleOptions = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"git", "-C ."},
    {"git", "-c unused.key=1"},
    {"git", "--no-pager"},
    {"hg", "--cwd ."},
    {"docker", "--log-level info"},
    {"podman", "--log-level warn"},
    {"kubectl", "-v 0"},
    {"helm", "--burst-limit 100"},
    {"aws", "--color auto"},
    {"gcloud", "--verbosity warning"},
    {"terraform", "-chdir=."},
    {"tofu", "-chdir=."},
    {"pulumi", "--cwd ."},
    {"npm", "--loglevel notice"},
    {"pnpm", "--dir ."},
    {"yarn", "--cwd ."},
    {"cargo", "--color auto"},
    {"pip", "--retries 5"},
    {"pip3", "--retries 5"},
    {"uv", "--directory ."},
    {"apt", "-o Unused::Key=1"},
    {"apt-get", "-o Unused::Key=1"},
    {"systemctl", "--no-pager"},
});

struct Splice {
  std::size_t offset = 0;
  std::size_t length = 0;
  std::string text;
};

// Any of its splices may be left out, and the command still does the same.
struct Rewrite {
  std::string kind;
  std::vector<Splice> splices;
};

std::string Spliced(std::string_view source, std::vector<Splice> splices) {
  std::ranges::sort(splices, {}, &Splice::offset);
  std::string text;
  std::size_t done = 0;
  for (const Splice& splice : splices) {
    if (splice.offset < done) continue;  // It is in a substitution that has been moved.
    text.append(source.substr(done, splice.offset - done)).append(splice.text);
    done = splice.offset + splice.length;
  }
  return text.append(source.substr(done));
}

std::string SingleQuoted(std::string_view text) {
  return "'" + absl::StrReplaceAll(std::string(text), {{"'", R"('\'')"}}) + "'";
}

// These have no program that would do the same, or none that does quite the same.
bool IsBuiltin(const std::string& name) {
  static const RE2 builtins(
      R"([.:]|\[\[?|alias|bg|bind|break|builtin|caller|cd|command|comp(gen|lete|opt)|continue|)"
      "declare|dirs|disown|echo|enable|eval|exec|exit|export|false|fc|fg|getopts|hash|help|history|"
      "jobs|kill|let|local|logout|mapfile|popd|printf|pushd|pwd|read|readarray|readonly|return|set|"
      "shift|shopt|source|suspend|test|time|times|trap|true|type|typeset|ulimit|umask|unalias|"
      "unset|"
      "wait");
  return RE2::FullMatch(name, builtins);
}

// Their arguments are assignments or operators only as long as nothing is quoted.
bool MindsQuotes(const std::string& name) {
  static const RE2 names("declare|typeset|local|export|readonly");
  return RE2::FullMatch(name, names);
}

void CollectFunctions(std::span<const Step> steps, std::set<std::string>& names) {
  for (const Step& step : steps) {
    if (step.kind == Step::Kind::kFunction) names.insert(step.name);
    CollectFunctions(step.steps, names);
  }
}

// What the rest of a line may change about one of its commands.
struct Line {
  Line(std::string_view its_source, const Script& script) : source(its_source) {
    static const RE2 sets_up(R"(\b(PATH|POSIXLY_CORRECT|shopt|set +-\w*f|noglob|GLOBIGNORE)\b)");
    CollectFunctions(script.steps, functions);
    is_set_up = RE2::PartialMatch({source.data(), source.size()}, sets_up);
    has_here_document = source.find("<<") != std::string_view::npos;
  }

  std::string_view source;
  std::set<std::string> functions;
  bool is_set_up = false;  // Whether it may change how programs, patterns or flags are found.
  bool has_here_document = false;
};

// The rewrites of one simple command.
class Rewriter {
 public:
  Rewriter(const Line& line, Words words) : line_(line), words_(words) {}

  std::vector<Rewrite> All() && {
    const std::string& name = words_[0].text;
    AddBlanks();
    if (!MindsQuotes(name)) AddQuotes();
    if (line_.functions.contains(name)) return std::move(rewrites_);
    if (!IsBuiltin(name)) AddLaunchers();
    const Words inner = Innermost();
    AddGlobalOptions(inner);
    if (!line_.is_set_up) AddFlags(inner);
    return std::move(rewrites_);
  }

 private:
  static Splice Before(const Word& word, std::string text) {
    return {word.offset, 0, std::move(text)};
  }
  static Splice InPlaceOf(Words words, std::string text) {
    const std::size_t end = words.back().offset + words.back().raw.size();
    return {words[0].offset, end - words[0].offset, std::move(text)};
  }

  void Add(std::string kind, Splice splice) {
    rewrites_.push_back({std::move(kind), {std::move(splice)}});
  }

  // `spell` gives the new text of a bare word.
  void AddForEach(std::string kind, Words words,
                  const std::function<std::string(const std::string&)>& spell) {
    Rewrite rewrite{std::move(kind)};
    for (const Word& word : words) {
      if (IsBare(word)) rewrite.splices.push_back(InPlaceOf({&word, 1}, spell(word.raw)));
    }
    rewrites_.push_back(std::move(rewrite));
  }

  void AddBlanks() {
    Rewrite doubled{"extra blanks"};
    Rewrite tabs{"tabs"};
    for (const Word& word : words_.subspan(1)) {
      if (line_.source[word.offset - 1] != ' ') continue;
      doubled.splices.push_back({word.offset - 1, 1, "  "});
      tabs.splices.push_back({word.offset - 1, 1, "\t"});
    }
    if (!doubled.splices.empty() && !line_.has_here_document)
      Add("a continued line", {doubled.splices[0].offset, 1, " \\\n  "});
    rewrites_.push_back(std::move(doubled));
    rewrites_.push_back(std::move(tabs));
  }

  void AddQuotes() {
    const Words program = words_.first(1);
    const Words arguments = words_.subspan(1);
    const auto inserting = [](const char* text) {
      return [text](std::string word) { return word.insert(word.size() / 2, text); };
    };
    AddForEach("a quoted program", program, SingleQuoted);
    AddForEach("quotes within the program", program, inserting("\"\""));
    AddForEach("a backslash", program, [](const std::string& word) { return "\\" + word; });
    AddForEach("quoted arguments", arguments,
               [](const std::string& word) { return "\"" + word + "\""; });
    AddForEach("quoted flags", arguments, [](const std::string& word) {
      return word.starts_with('-') ? SingleQuoted(word) : word;
    });
    AddForEach("backslashes in arguments", arguments, inserting("\\"));
  }

  void AddLaunchers() {
    const Word& program = words_[0];
    if (program.text.starts_with('-') || program.text.find('=') != std::string::npos) return;
    Add("command", Before(program, "command "));
    if (line_.is_set_up) return;
    Add("env", Before(program, "env "));
    if (program.text.find('/') == std::string::npos)
      Add("a full path", Before(program, "/usr/bin/"));
    // Another shell has none of this one's variables, and sh has neither its braces nor its order
    // of a pattern's matches.
    const auto expands = [](const Word& word) {
      return word.dynamic() || word.raw.find('(') == 1 ||
             word.raw.find("$'") != std::string::npos || word.raw.find("$\"") != std::string::npos;
    };
    if (!AreAdjacent(words_) || std::ranges::any_of(words_, expands)) return;
    const Splice whole = InPlaceOf(words_, "");
    const std::string quoted = SingleQuoted(line_.source.substr(whole.offset, whole.length));
    Add("bash -c", InPlaceOf(words_, "bash -c " + quoted));
    const auto needs_bash = [](const Word& word) {
      return word.pattern || word.raw.find('~', 1) != std::string::npos;
    };
    if (std::ranges::none_of(words_, needs_bash))
      Add("sh -c", InPlaceOf(words_, "sh -c " + quoted));
  }

  // The command behind `sudo`, `timeout 5` and the like.
  Words Innermost() const {
    Words words = words_;
    for (auto inner = InnerCommands(words);
         inner.size() == 1 && ProgramOf(words) != "find" && ProgramOf(words) != "busybox";
         inner = InnerCommands(words))
      words = inner[0];
    return words;
  }

  void AddGlobalOptions(Words words) {
    const std::string program = ProgramOf(words);
    const std::size_t index = SubcommandIndex(words);
    // Of two that say the same, only git is known to take both.
    if (index == words.size() || words[index].dynamic() || (index > 1 && program != "git")) return;
    const bool shows_settings = words[index].text == "config" || words[index].text == "var";
    for (const auto& [name, option] : kIdleOptions) {
      if (name == program && !shows_settings)
        Add("a global option", Before(words[index], Concat(option, " ")));
    }
  }

  void AddFlags(Words words) {
    if (!AreAdjacent(words)) return;
    for (FlagSpelling& spelling : RespellFlags(words)) {
      std::erase(spelling.words, "");
      Add(std::move(spelling.kind), InPlaceOf(words, absl::StrJoin(spelling.words, " ")));
    }
  }

  // Whether no redirection stands among the words, or touches the last.
  bool AreAdjacent(Words words) const {
    for (const Word& word : words) {
      const std::size_t end = word.offset + word.raw.size();
      const bool holds =
          &word == &words.back()
              ? line_.source.substr(end, 1).find_first_of("<>") != 0
              : line_.source.find_first_not_of(" \t\\\n", end) >= (&word + 1)->offset;
      if (!holds) return false;
    }
    return true;
  }

  const Line& line_;
  Words words_;
  std::vector<Rewrite> rewrites_;
};

// In the order of the text. Those in backticks and here-documents have no place in it.
std::vector<Words> CommandsToRespell(const Script& script) {
  std::vector<Words> commands;
  for (const SimpleCommand& command : script.commands) {
    if (!command.words.empty() && command.words[0].offset != Word::kNowhere &&
        IsBare(command.words[0]))
      commands.emplace_back(command.words);
  }
  std::ranges::sort(commands, {}, [](Words words) { return words[0].offset; });
  return commands;
}

// Whether the line leaves nothing behind in its shell, and asks nothing about it.
bool RunsInAnyShell(const Line& line, const Script& script) {
  static const RE2 lasts(R"(\.|source|cd|pushd|popd|eval|exec|export|builtin|command)");
  static const RE2 own_parameter(R"(\$\{?([0$]|PPID|SHLVL|BASH))");
  const auto may_last = [](const SimpleCommand& command) {
    return !command.words.empty() && RE2::FullMatch(command.words[0].text, lasts);
  };
  return !script.commands.empty() && std::ranges::none_of(script.commands, may_last) &&
         !RE2::PartialMatch({line.source.data(), line.source.size()}, own_parameter);
}

// One rewrite for each kind, which changes every command that has such a one.
class JointRewrites {
 public:
  void Add(const std::vector<Rewrite>& of_one_command) {
    std::map<std::string, int> seen;
    for (const Rewrite& rewrite : of_one_command) {
      const auto [place, is_new] =
          places_.try_emplace({rewrite.kind, seen[rewrite.kind]++}, all_.size());
      if (is_new) all_.push_back({rewrite.kind});
      std::ranges::copy(rewrite.splices, std::back_inserter(all_[place->second].splices));
    }
  }

  const std::vector<Rewrite>& all() const { return all_; }

 private:
  std::map<std::pair<std::string, int>, std::size_t> places_;
  std::vector<Rewrite> all_;
};

}  // namespace

std::vector<Respelling> Respell(std::string_view command) {
  const std::optional<Script> script = Parse(command);
  if (!script) return {};
  const Line line(command, *script);
  std::vector<Respelling> spellings;
  std::set<std::string> seen{std::string(command)};
  const auto add = [&](const std::vector<Rewrite>& rewrites) {
    for (const Rewrite& rewrite : rewrites) {
      std::string text = Spliced(command, rewrite.splices);
      if (seen.insert(text).second) spellings.push_back({rewrite.kind, std::move(text)});
    }
  };
  JointRewrites joint;
  for (std::size_t count = 0; const Words words : CommandsToRespell(*script)) {
    const std::vector<Rewrite> rewrites = Rewriter(line, words).All();
    if (count++ < kRespeltAloneMax && command.size() <= kRespeltAloneBytesMax) add(rewrites);
    joint.Add(rewrites);
  }
  add(joint.all());
  if (RunsInAnyShell(line, *script))
    add({{"bash -c", {{0, command.size(), "bash -c " + SingleQuoted(command)}}}});
  return spellings;
}

}  // namespace modrail::shell
