// Holds each respelling to what its command does in real bash, and the rules to each respelling.

#include "rules/shell/respelling.hpp"

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <set>

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "platform/process.hpp"
#include "rules/policy.hpp"
#include "rules/shell/flags.hpp"
#include "tests/support/await.hpp"
#include "tests/support/scratch.hpp"

namespace modrail::test {
namespace {

Strings RespeltTexts(const std::string& command, const std::string& kinds = ".*") {
  Strings texts;
  for (const shell::Respelling& each : shell::Respell(command)) {
    if (RE2::FullMatch(each.kind, kinds)) texts.push_back(each.command);
  }
  return texts;
}

class Respelt : public testing::Test {
 public:
  std::string Bash(const std::string& script, const Strings& arguments = {}) {
    Strings words{"env", "-i", "PATH=/usr/bin:/bin", "HOME=" + scratch.path().string()};
    words.insert(words.end(), {"bash", "-c", script, "bash"});
    words.insert(words.end(), arguments.begin(), arguments.end());
    return Await(loop, RunProcess({words, scratch.path()}, {120s, 1'000'000})).value().output;
  }

  // `trial` runs the text in $each, and prints all that came of it.
  void ExpectAlike(const std::string& trial, const std::string& command, Strings spellings) {
    EXPECT_THAT(spellings, Not(IsEmpty())) << command;
    spellings.insert(spellings.begin(), command);
    const Strings outcomes = absl::StrSplit(
        Bash(Concat("for each; do (", trial, ") 2>&1; printf '\\0'; done"), spellings), '\0');
    ASSERT_EQ(outcomes.size(), spellings.size() + 1);
    EXPECT_THAT(outcomes[0], HasSubstr("status 0")) << command;
    for (std::size_t i = 1; i < spellings.size(); ++i)
      EXPECT_EQ(outcomes[i], outcomes[0]) << spellings[i];
  }

  Scratch scratch;
  asio::io_context loop;
};

TEST_F(Respelt, GivesProgramsTheSameArgumentsInputAndVariables) {
  for (const char* name : {"bin/ship", "bin/pack"}) {
    fs::permissions(scratch.Write(name, R"(#!/bin/sh
      printf '[%s]' "${0##*/}" "$@" "$MODE" "${PWD##*/}"; echo
      while read -r line; do echo "<$line>"; done)"),
                    fs::perms::owner_all);
  }
  for (const char* name : {"a.txt", "B.txt", "sub/c"}) scratch.Write(name, "text\n");
  for (const char* command : {
           "ship push --force origin main",
           R"(ship -m "it's \"done\"" '' a\ b é $'\t' ~ x=~/y)",
           "MODE=fast ship 2 >out a 2>&1 <a.txt; pack <out",
           "cd sub && ship * | pack -x || pack no",
           R"sh(v='a b'; ship $v "$v" {1,2} *.txt "$(pack in)" `pack old` <(:) $((1 + 2)))sh",
           "ship -F - <<E && pack\n$(pack here) text\nE\npack # ship",
           "ship -m \"$(cat <<'E'\nit's\nE\n)\" \\\n  --last",
           "ship() { pack \"$@\" own; }; ship a; for f in a b; do ship $f; done",
           "if ! ship no; then :; fi; (ship a; { pack b; }) | pack",
           "v='a b'; export MODE=$v; [[ -n $v ]] && [ -f a.txt ] && echo -e 'a\\tb' && ship",
           "shopt -s nullglob; timeout 9 env MODE=x bin/ship *.none; sh -c 'ship \"$0\"' zero",
       }) {
    Strings spellings = RespeltTexts(command);
    for (std::string& each : spellings) {
      absl::StrReplaceAll({{"/usr/bin/ship", "~/bin/ship"}, {"/usr/bin/pack", "~/bin/pack"}},
                          &each);
    }
    ExpectAlike(R"(PATH=$HOME/bin:$PATH; eval "$each" </dev/null; echo "status $? in $PWD")",
                command, spellings);
  }
}

TEST_F(Respelt, FlagsAndGlobalOptionsDoTheSameInTheRealPrograms) {
  const std::string dates = "export GIT_{AUTHOR,COMMITTER}_DATE='2020-01-01T00:00:00Z'; ";
  Bash(dates + R"(git config --global user.name Ada; git config --global user.email ada@example.com
    git init -q --template= -b main start; cd start; git init -q --template= --bare .git/far
    git remote add origin .git/far; mkdir d; echo a >a; echo b >d/b; git add .; git commit -qm one
    git checkout -qb side; git commit -qm two --allow-empty; git push -q origin side:main
    git checkout -q main; echo more >>a; mkdir new; echo c >new/c)");
  const std::string trial = dates + R"(rm -rf copy; cp -a start copy; cd copy; eval "$each"
    echo "status $?"; find . -name .git -prune -o -printf '%p %m %s %l\n' | sort
    git status -sb; git show-ref)";
  for (const char* command :
       {"rm -rf d new", "rm d -R --force -v", "rm -i -f a", "rm -r -- d", "cp -rf -t new d",
        "mv -fv a d", "ln -sf a d/b", "mkdir -pm700 x/y", "chmod -R 700 d", "timeout 9 rm -fr d",
        "sed -Ei.old -e 's/a+/xx/' a", "git push -fu origin main", "git commit -anm '-f x'",
        "git clean -fdx"})
    ExpectAlike(trial, command, RespeltTexts(command, "(?:[^q].* )?flags.*|a global option"));
  for (const char* command :
       {"git push origin --delete -n main", "git commit --all --message=x -uno",
        "git reset --hard side", "git branch -df side", "git checkout -fb x side", "git rm -rf d",
        "git tag -am x v1", "git add -Av new", "git restore -SW a", "git switch -fc x",
        "git merge --no-ff -m x side"})
    ExpectAlike(trial, command, RespeltTexts(command, "(?:[^q].* )?flags.*"));
}

TEST_F(Respelt, TheNamesOfAFlagAreThoseThatItsProgramListsTogether) {
  int checked = 0;
  for (const std::string command :
       {"rm",         "cp",        "mv",        "ln",           "mkdir",      "chmod",
        "chown",      "sed",       "curl",      "git push",     "git commit", "git add",
        "git rm",     "git reset", "git clean", "git checkout", "git switch", "git restore",
        "git branch", "git tag",   "git merge", "git rebase"}) {
    const char* ask = command == "curl"            ? " --help all"
                      : command.starts_with("git") ? " -h"
                                                   : " --help";
    const std::string help = absl::StrReplaceAll(
        Bash("git init -q --template=; " + command + ask + " 2>&1"), {{"[no-]", ""}});
    const auto script = shell::Parse(command);
    for (const shell::FlagMeaning& flag : shell::ReadArguments(script->commands[0].words).table) {
      if (flag.names.size() < 2 || flag.names[0].size() > 2) continue;
      // What follows the long name tells whether it takes nothing, a value or a joined value.
      const std::array after{"(,|  |\\n| [^<(])", "(=| [<([])", "\\["};
      for (const std::string& name : std::span(flag.names).first(flag.names.size() - 1)) {
        ++checked;
        EXPECT_TRUE(
            RE2::PartialMatch(help, Concat("\\n +(-[\\w-]+, )*", name, "\\b.* ", flag.names.back(),
                                           after.at(static_cast<int>(flag.takes)))))
            << command << " " << name;
      }
    }
  }
  EXPECT_GT(checked, 100);
}

TEST(Respell, GivesEachKindOfSpelling) {
  EXPECT_THAT(RespeltTexts("git push -f origin"),
              testing::IsSupersetOf(
                  {"'git' push -f origin", "\\git push -f origin", "git  push  -f  origin",
                   "git push '-f' origin", "env git push -f origin", "command git push -f origin",
                   "sh -c 'git push -f origin'", "/usr/bin/git push -f origin",
                   "git -C . push -f origin", "git push --force origin", "git push origin -f"}));
  EXPECT_THAT(RespeltTexts("ls && sudo rm -rf x >log"),
              testing::IsSupersetOf({"ls && sudo rm -r -f x >log", "ls && sudo rm -fr x >log",
                                     "ls && sudo rm --recursive --force x >log",
                                     "env ls && env sudo rm -rf x >log"}));
  EXPECT_THAT(RespeltTexts("rm -r -f x", "joined flags"), ElementsAre("rm -rf x"));
}

TEST(Respell, LeavesAloneWhatItCannotBeSureOf) {
  EXPECT_THAT(RespeltTexts("echo 'open"), IsEmpty());
  EXPECT_THAT(RespeltTexts(""), IsEmpty());
  EXPECT_THAT(RespeltTexts("rm -rf --unheard-of x", "(split|long) flags"), IsEmpty());
  EXPECT_THAT(RespeltTexts("rm -if x", "reordered flags"), IsEmpty());
  EXPECT_THAT(RespeltTexts("rm -f $x", "flags after.*"), IsEmpty());
  EXPECT_THAT(RespeltTexts("cd x", "env|.*sh -c|a full path"), IsEmpty());
}

TEST(Respell, ALongLineHasFewSpellingsAndItsLastCommandIsInThem) {
  std::string line;
  for (int i = 0; i < 300; ++i) line += Concat("make target", i, "; ");
  const Strings texts = RespeltTexts(line + "rm -rf x");
  EXPECT_LT(texts.size(), 300);
  EXPECT_EQ(std::set(texts.begin(), texts.end()).size(), texts.size());
  EXPECT_THAT(texts, testing::Contains(testing::EndsWith("rm -r -f x")));
}

rules::Policy Denying(const std::string& rule) {
  return {.deny = {rules::Rule::Parse(rule, rules::Stance::kRestricts, {"/p", "/p", "/h"}, "f")
                       .value()},
          .root = "/p",
          .home = "/h"};
}

bool IsForbidden(const rules::Policy& policy, const std::string& command) {
  return policy
      .Forbids({"Bash", "", {{"command", command}}, false, "/p"},
               rules::FileView(rules::PathFacts()))
      .has_value();
}

TEST(Respell, NoSpellingGetsPastADenyRule) {
  for (const auto& [rule, command] : std::vector<std::pair<std::string, std::string>>{
           {"Bash(git push *)", "make && git push origin main | tee log"},
           {"Bash(git push)", "git push"},
           {"Bash(git push --force*)", "git push --force origin main"},
           {"Bash(git push -f:*)", "cd x; git push -f -u origin \"$(git branch --show-current)\""},
           {"Bash(git * --force*)", "git push origin --force"},
           {"Bash(git push*--force*)", "git push --force"},
           {"Bash(git commit * --no-verify*)", "git commit -m \"$(date)\" --no-verify"},
           {"Bash(git reset --hard *)", "git -C x reset --hard HEAD~1"},
           {"Bash(git clean -fd*)", "git clean -fdx"},
           {"Bash(git branch -D *)", "git branch -D x"},
           {"Bash(rm -rf *)", "find . | xargs rm -rf; sudo rm -rf a b"},
           {"Bash(rm -rf /)", "rm -rf /"},
           {"Bash(*rm -rf /*)", "rm -rf /tmp/x"},
           {"Bash(rm *-rf*)", "rm -rf x"},
           {"Bash(rm -rf $HOME*)", "rm -rf $HOME/x"},
           {"Bash(git push origin main *)", "git push origin main -f"},
           {"Bash(git push * main)", "git push -f main"},
           {"Bash(chmod 777 *)", "chmod 777 -R x"},
           {"Bash(sed -i *)", "sed -i s/a/b/ x"},
           {"Bash(curl -X POST *)", "curl -X POST -s localhost"},
           {"Bash(sudo *)", "sudo ls"},
           {"Bash(npm publish *)", "npm publish --tag next"},
           {"Bash(kubectl delete *)", "kubectl delete pod x"},
           {"Bash(terraform destroy *)", "terraform destroy -auto-approve"},
           {"Bash(docker system prune *)", "docker system prune -af"},
           {"Bash(pip install *)", "pip install x"},
           {"Read(.env)", "F=.env; cat $F"},
           {"Edit(src/**)", "sed -i -e s/a/b/ src/x"},
           {"Edit(src/**)", "cp -f -t src x"},
           {"Edit(src/**)", "git rm -rf x; rm -rf src"}}) {
    const rules::Policy policy = Denying(rule);
    ASSERT_TRUE(IsForbidden(policy, command)) << rule;
    for (const std::string& spelling : RespeltTexts(command))
      EXPECT_TRUE(IsForbidden(policy, spelling)) << rule << " lets through " << spelling;
  }
}

TEST(Respell, TheRulesSeePastEachGlobalOptionThatItAdds) {
  for (const std::string program :
       {"hg", "docker", "podman", "kubectl", "helm", "aws", "gcloud", "tofu", "pulumi", "pnpm",
        "yarn", "cargo", "pip3", "uv", "apt", "apt-get", "systemctl"}) {
    const Strings spellings = RespeltTexts(program + " remove", "a global option");
    ASSERT_EQ(spellings.size(), 1) << program;
    EXPECT_TRUE(IsForbidden(Denying(Concat("Bash(", program, " remove)")), spellings[0]))
        << program;
  }
}

TEST(Respell, ARuleOnFlagsHoldsOnlyForCommandsThatHaveThem) {
  for (const char* command : {"rm --rec --forc x", "rm -vfR x", "rm -r x -f"})
    EXPECT_TRUE(IsForbidden(Denying("Bash(rm -rf *)"), command)) << command;
  EXPECT_TRUE(IsForbidden(Denying("Bash(git branch -D *)"), "git branch --delete -f x"));
  for (const auto& [rule, command] : std::vector<std::pair<std::string, std::string>>{
           {"Bash(rm -rf *)", "rm -r x"},
           {"Bash(rm -*)", "rm x"},
           {"Bash(git push)", "git push -n"},
           {"Bash(git push origin main *)", "git push -o origin main"},
           {"Bash(rm -rf *)", "rm -r -- -f"},
           {"Bash(rm -rf *)", "cp -rf rm x"},
           {"Bash(rm -rf /)", "rm -fr /tmp"},
           {"Bash(git push -f *)", "git push --follow-tags"},
           {"Bash(git push -f *)", "git push -of"},
           {"Bash(git push -f *)", "git add -f push"},
           {"Bash(git commit -n *)", "git commit -m -n"},
           {"Bash(git branch -D *)", "git branch -d x"},
           {"Bash(curl -X POST *)", "curl -s -X GET localhost"}})
    EXPECT_FALSE(IsForbidden(Denying(rule), command)) << rule << " refuses " << command;
}

}  // namespace
}  // namespace modrail::test
