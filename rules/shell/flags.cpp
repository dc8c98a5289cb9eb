#include "rules/shell/flags.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include <re2/re2.h>

#include "rules/shell/subcommands.hpp"
#include "rules/shell/wrappers.hpp"

namespace modrail::shell {
namespace {

using Takes = FlagMeaning::Takes;

// A flag is its names, and then "=" if it takes a value, "?" if one may be joined to it, "!" if its
// order counts, or ">" and the letters that it is short for. Each of these programs takes joined
// flags, and flags behind its operands.
constexpr auto kFlagLists = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"rm",
     "r,R,recursive f,force! i! I! d,dir v,verbose no-preserve-root! preserve-root? "
     "one-file-system interactive?"},
    {"cp",
     "r,R,recursive f,force! i,interactive! n,no-clobber! a,archive! p v,verbose u l,link "
     "s,symbolic-link L,dereference! P,no-dereference! t,target-directory= T,no-target-directory "
     "S,suffix="},
    {"mv",
     "f,force! i,interactive! n,no-clobber! v,verbose u t,target-directory= T,no-target-directory "
     "S,suffix="},
    {"ln",
     "s,symbolic f,force! i,interactive! n,no-dereference r,relative v,verbose "
     "t,target-directory= T,no-target-directory S,suffix="},
    {"mkdir", "p,parents v,verbose m,mode="},
    {"chmod", "R,recursive v,verbose! c,changes! f,silent,quiet reference="},
    {"chown", "R,recursive v,verbose! c,changes! f,silent,quiet h,no-dereference reference= from="},
    {"sed",
     "i,in-place? n,quiet,silent E,r,regexp-extended e,expression= f,file= s,separate z,null-data "
     "u,unbuffered l,line-length="},
    {"git push",
     "f,force force-with-lease? force-if-includes d,delete n,dry-run u,set-upstream q,quiet! "
     "v,verbose! o,push-option= all mirror tags follow-tags prune atomic no-verify! verify! repo= "
     "receive-pack,exec="},
    {"git commit",
     "a,all m,message= F,file= n,no-verify! verify! q,quiet v,verbose s,signoff e,edit! no-edit! "
     "amend allow-empty allow-empty-message C,reuse-message= c,reedit-message= t,template= "
     "S,gpg-sign? no-gpg-sign u,untracked-files? o,only i,include p,patch author= date= fixup= "
     "squash= trailer= cleanup= dry-run"},
    {"git add",
     "A,all u,update f,force n,dry-run v,verbose p,patch N,intent-to-add i,interactive chmod="},
    {"git rm", "r f,force n,dry-run q,quiet cached ignore-unmatch"},
    {"git reset", "hard! soft! mixed! merge! keep! q,quiet p,patch"},
    {"git clean", "f,force d x X n,dry-run q,quiet i,interactive e,exclude="},
    {"git checkout", "f,force b= B= q,quiet m,merge p,patch d,detach orphan= ours! theirs!"},
    {"git switch", "f,force c,create= C,force-create= d,detach q,quiet m,merge discard-changes"},
    {"git restore", "S,staged W,worktree s,source= q,quiet p,patch ours! theirs!"},
    {"git branch",
     "d,delete f,force D>df m,move M>mf c,copy C>cf a,all! r,remotes! l,list q,quiet v,verbose "
     "u,set-upstream-to= show-current"},
    {"git tag", "a,annotate d,delete f,force l,list s,sign m,message= F,file= u,local-user="},
    {"git merge",
     "m,message= F,file= s,strategy= X,strategy-option= q,quiet! v,verbose! ff! no-ff! ff-only! "
     "squash no-commit e,edit! no-edit! no-verify abort continue"},
    {"git rebase",
     "i,interactive f,force-rebase q,quiet! v,verbose! x,exec= s,strategy= X,strategy-option= "
     "onto= root autosquash autostash no-verify abort continue skip"},
    {"curl",
     "s,silent S,show-error f,fail L,location k,insecure v,verbose i,include I,head G,get "
     "O,remote-name o,output= X,request= H,header= d,data= data-raw= data-binary= "
     "data-urlencode= json= F,form= T,upload-file= u,user= A,user-agent= b,cookie= m,max-time= "
     "w,write-out= x,proxy= url="},
});

FlagMeaning MeaningFrom(std::string text) {
  FlagMeaning meaning;
  const std::size_t mark = std::min(text.find_first_of("=?!>"), text.size());
  const std::string marks = text.substr(mark);
  text.resize(mark);
  const std::vector<std::string> names = absl::StrSplit(text, ',');
  for (const std::string& name : names)
    meaning.names.push_back((name.size() == 1 ? "-" : "--") + name);
  if (marks == "=") meaning.takes = Takes::kValue;
  if (marks == "?") meaning.takes = Takes::kJoinedValue;
  if (marks.starts_with('>')) meaning.stands_for = marks.substr(1);
  meaning.is_ordered = marks == "!";
  return meaning;
}

FlagTable FlagTableOf(const std::string& command) {
  static const auto tables = [] {
    std::map<std::string, std::vector<FlagMeaning>> all;
    for (const auto& [name, list] : kFlagLists) {
      const std::vector<std::string> flags = absl::StrSplit(std::string(list), ' ');
      std::ranges::transform(flags, std::back_inserter(all[std::string(name)]), MeaningFrom);
    }
    return all;
  }();
  const auto found = tables.find(command);
  return found == tables.end() ? FlagTable() : found->second;
}

// A long name may be cut short, as long as it is the start of only one.
const FlagMeaning* FindMeaning(FlagTable table, const std::string& name) {
  const FlagMeaning* begun = nullptr;
  int count = 0;
  for (const FlagMeaning& each : table) {
    if (std::ranges::count(each.names, name) != 0) return &each;
    if (name.size() < 3 || !each.names.back().starts_with(name)) continue;
    begun = &each;
    ++count;
  }
  return count == 1 ? begun : nullptr;
}

// As in `find -name` and `terraform -auto-approve`.
bool HasWordsBehindOneDash(const std::string& program) {
  static const RE2 programs(
      R"(find|go|terraform|tofu|java|javac|openssl|ffmpeg|cc|gcc|g\+\+|clang(\+\+)?|test|\[\[?)");
  return RE2::FullMatch(program, programs);
}

class ArgumentReader {
 public:
  ArgumentReader(Words words, Arguments start, bool splits)
      : words_(words), read_(std::move(start)), splits_(splits) {}

  Arguments From(std::size_t first) && {
    for (at_ = first; at_ < words_.size(); ++at_) {
      const std::string& text = words_[at_].text;
      if (read_.has_end_of_flags || text.size() < 2 || text[0] != '-' ||
          (read_.table.empty() && IsMessage(words_, at_))) {
        read_.operands.push_back(at_);
      } else if (text == "--") {
        read_.has_end_of_flags = true;
      } else if (text[1] == '-' || !splits_ || !IsLetter(text[1])) {
        ReadWhole(text);
      } else {
        ReadJoined(text);
      }
    }
    return std::move(read_);
  }

 private:
  // Without a table, whatever follows the letters is taken for a value.
  bool IsLetter(char c) const { return absl::ascii_isalpha(c) || !read_.table.empty(); }

  Flag& Add(std::string name) {
    const FlagMeaning* meaning = FindMeaning(read_.table, name);
    return read_.flags.emplace_back(Flag{std::move(name), meaning, at_});
  }

  void TakeNextWord(Flag& flag) {
    if (flag.meaning == nullptr || flag.meaning->takes != Takes::kValue || at_ + 1 == words_.size())
      return;
    flag.value = words_[++at_].text;
    flag.takes_next_word = true;
  }

  void ReadWhole(const std::string& text) {
    const std::size_t equals = text.find('=');
    Flag& flag = Add(text.substr(0, equals));
    if (equals == std::string::npos) return TakeNextWord(flag);
    flag.value = text.substr(equals + 1);
  }

  void ReadJoined(const std::string& text) {
    for (std::size_t i = 1; i < text.size() && IsLetter(text[i]); ++i) {
      Flag& flag = Add({'-', text[i]});
      if (flag.meaning == nullptr || flag.meaning->takes == Takes::kNothing) continue;
      if (i + 1 == text.size()) return TakeNextWord(flag);
      flag.value = text.substr(i + 1);
      return;
    }
  }

  Words words_;
  Arguments read_;
  bool splits_;
  std::size_t at_ = 0;
};

}  // namespace

Arguments ReadArguments(Words words) {
  if (words.empty()) return {};
  const std::string program = ProgramOf(words);
  const std::size_t index = SubcommandIndex(words);
  const std::size_t subcommand = index < words.size() ? index : 0;
  const FlagTable table =
      FlagTableOf(subcommand == 0 ? program : program + " " + words[subcommand].text);
  return ArgumentReader(words, {subcommand, table}, !HasWordsBehindOneDash(program))
      .From(subcommand + 1);
}

Arguments ReadArgumentsBy(FlagTable table, Words words) {
  return ArgumentReader(words, {0, table}, true).From(0);
}

std::vector<Flag> FlagsInEffect(const Arguments& arguments) {
  std::vector<Flag> flags = arguments.flags;
  const auto has = [&](const Flag& wanted) {
    return std::ranges::count(flags, wanted.meaning, &Flag::meaning) != 0;
  };
  for (const FlagMeaning& meaning : arguments.table) {
    if (meaning.stands_for.empty()) continue;
    const Flag whole{meaning.names[0], &meaning};
    std::vector<Flag> parts;
    for (const char letter : meaning.stands_for)
      parts.push_back({{'-', letter}, FindMeaning(arguments.table, {'-', letter})});
    if (has(whole)) {
      flags.insert(flags.end(), parts.begin(), parts.end());
    } else if (std::ranges::all_of(parts, has)) {
      flags.push_back(whole);
    }
  }
  return flags;
}

std::span<const std::string> NamesOf(const Flag& flag) {
  if (flag.meaning == nullptr) return {&flag.name, 1};
  return flag.meaning->names;
}

}  // namespace modrail::shell
