// Holds the shell parser to real bash: whatever bash would run, the parser reported, or it gave up.

#include <absl/strings/str_split.h>

#include <random>
#include <set>

#include "platform/process.hpp"
#include "rules/shell/flow.hpp"
#include "tests/support/await.hpp"
#include "tests/support/scratch.hpp"

namespace modrail::test {
namespace {

// Writes scripts whose programs do not exist, and that name no path outside their directory.
class ScriptWriter {
 public:
  explicit ScriptWriter(int seed) : random_(seed) {}

  std::string Script() {
    static const Strings noise{"'", "\"", "`", "\\", "\n", "\\\n", "#", "$", "(", ")",  "{",
                               "}", ";",  " ", "<",  "-",  "=",    "[", "]", "|", "\t", "E"};
    std::string text = Expand("L", 0);
    for (std::size_t edits = random_() % 4; edits > 0 && !text.empty(); --edits) {
      text.replace(random_() % text.size(), random_() % 2, random_() % 4 == 0 ? "" : Pick(noise));
    }
    return text;
  }

 private:
  const std::string& Pick(const Strings& choices) { return choices[random_() % choices.size()]; }

  // L is a list, C a command, W a word and P a program; N is a new number.
  std::string Expand(const std::string& form, int depth) {
    static const Strings lists{"C",    "C",     "C; C", "C && C", "C || C",  "C | C",
                               "C\nC", "C & C", "! C",  "time C", "C # W\nC"};
    static const Strings commands{"P",
                                  "P W",
                                  "P W W",
                                  "x=W P",
                                  "x=W",
                                  "x=(W W)",
                                  "P >f W",
                                  "2>&1 P",
                                  "P <<<W",
                                  "( L )",
                                  "{ L; }",
                                  "if L; then L; else L; fi",
                                  "for v in W; do L; done",
                                  "while L; do L; break; done",
                                  "case W in (a|W) L;; *) L;; esac",
                                  "fN() { L; }",
                                  "[[ W == W || -n W ]]",
                                  "{ P <<E\nW\nW\nE\n}",
                                  "{ P <<'E'\nW\nE\n}",
                                  "{ P <<-E; P\n\tW\n\tE\n}",
                                  "eval 'P a'",
                                  "command P",
                                  "(( $(P) + 1 ))",
                                  "declare y=W"};
    static const Strings words{"a",
                               "'a; P'",
                               "\"a W\"",
                               "$(L)",
                               "\"$(L)\"",
                               "`P a`",
                               "\"`P \\\"a\\\"`\"",
                               "`P \\`P\\``",
                               "<(L)",
                               "${u:-W}",
                               "\"${u:-W}\"",
                               "${x#W}",
                               "$((1 + $(P)))",
                               "\\$",
                               "\\'",
                               "$'\\''",
                               "$x",
                               "a#W",
                               "WW",
                               "'$(P)'",
                               "\\\n a"};
    static const Strings programs{"pN", "pN", "pN", "'pN'", "p\"N\"", "\\pN", "$'\\x70'N"};
    std::string text;
    for (const char c : form) {
      const bool deep = depth > 4;
      if (c == 'L') {
        text += Expand(deep ? "P" : Pick(lists), depth + 1);
      } else if (c == 'C') {
        text += Expand(deep ? "P" : Pick(commands), depth + 1);
      } else if (c == 'W') {
        text += Expand(deep ? "a" : Pick(words), depth + 1);
      } else {
        text += c == 'P'   ? Expand(Pick(programs), depth)
                : c == 'N' ? std::to_string(++count_ % 1000)
                           : std::string(1, c);
      }
    }
    return text;
  }

  std::mt19937 random_;
  int count_ = 0;
};

class ShellParser : public testing::TestWithParam<int> {
 public:
  // The names of the programs that bash looks for.
  Strings RunInBash(const std::string& script) {
    const std::string prelude = R"sh(PATH=/nowhere FUNCNEST=4
      command_not_found_handle() { printf '%s\0' "$1" >&3; [[ $1 == *[13579] ]]; }; eval "$0"; wait)sh";
    const auto ended =
        Await(loop, RunProcess({{"bash", "--norc", "-c", prelude, script}, scratch.path()},
                               {1s, 1000, {}, true}))
            .value();
    return absl::StrSplit(ended.side, '\0', absl::SkipEmpty());
  }

  Scratch scratch;
  asio::io_context loop;
};

// MODRAIL_TEST_SEEDS asks for a longer search.
int SeedCount() {
  const char* count = std::getenv("MODRAIL_TEST_SEEDS");
  return count == nullptr ? 4 : std::stoi(count);
}

INSTANTIATE_TEST_SUITE_P(Seeds, ShellParser, testing::Range(1, 1 + SeedCount()));

TEST_P(ShellParser, ReportsWhateverBashRunsOrGivesUp) {
  constexpr int kScripts = 1000;
  ScriptWriter writer(GetParam());
  int parsed = 0;
  int programs = 0;
  for (int i = 0; i < kScripts; ++i) {
    const std::string text = writer.Script();
    const auto script = shell::Parse(text);
    const auto commands = script ? shell::Follow(*script, {scratch.path(), "/home"}) : std::nullopt;
    if (!commands) continue;
    ++parsed;
    std::set<std::string> reported;
    for (const auto& command : *commands)
      reported.insert(command.words.empty() ? "" : command.words[0].text);
    for (const std::string& name : RunInBash(text)) {
      ++programs;
      EXPECT_TRUE(reported.contains(name))
          << "seed " << GetParam() << ": bash ran [" << name << "] in:\n"
          << text;
    }
  }
  EXPECT_GT(parsed, kScripts / 3);
  EXPECT_GT(programs, kScripts / 2);
}

}  // namespace
}  // namespace modrail::test
