#include "rules/shell/flow.hpp"

#include <algorithm>
#include <deque>
#include <filesystem>
#include <utility>

#include <re2/re2.h>

#include "rules/shell/knowledge.hpp"
#include "rules/shell/output.hpp"
#include "rules/shell/scanner.hpp"
#include "rules/shell/wrappers.hpp"

namespace modrail::shell {
namespace {

constexpr std::size_t kInvocationsMax = 10'000;
constexpr std::size_t kCombinationsMax = 1000;
constexpr std::size_t kDirectoryBytesMax = 4096;
constexpr int kWrappingMax = 16;
// Work is counted in bytes of text, and a word or a variable as this many.
constexpr std::size_t kWorkPerItem = 32;
constexpr std::size_t kWorkMax = 8 * 1024 * 1024;

struct TooMuchWork {};

// A script that is being followed.
struct Frame {
  const Script& script;
  std::optional<std::size_t> source;  // For an inner one: the outermost command that runs it.
  int depth = 0;
  std::map<std::string, Choices> outputs;
};

// One command, with one value for each of its variables.
struct Attempt {
  std::size_t source;
  std::optional<Value> input;
  bool succeeds;                        // Whether to go on as if it had succeeded.
  std::set<std::string>& destinations;  // Where the shell may be afterwards, in that case.
};

void RequireProgram(const Word& word) {
  // Unquoted, even the folder's part may split into words.
  static const RE2 one_word(R"re((?s)".*|\$(HOME|PWD|\{HOME\}|\{PWD\})/[^$`]*)re");
  Require(!word.pattern && ProgramOf({&word, 1}).find(kUnknown) == std::string::npos);
  Require(!word.dynamic() || RE2::FullMatch(word.raw, one_word));
}

// Such a command would eat some of a script that comes on the same input, and change the rest.
bool TakesPartOfInput(const SimpleCommand& command) {
  static const RE2 takes("read|mapfile|readarray|dd|exec");
  static const RE2 option_or_count(R"(-.*|\d+)");
  const Words words = WithoutPlainWrappers(command.words);
  if (command.is_fed || words.empty()) return false;
  if (ProgramOf(words) == "head") return RE2::FullMatch(words.back().text, option_or_count);
  return RE2::FullMatch(ProgramOf(words), takes) && (words[0].text != "exec" || words.size() == 1);
}

// What a builtin does to variables, other than by an assignment that the parser has seen.
void NoteEffects(Words words, Knowledge& known) {
  static const RE2 declares("declare|typeset|local");
  static const RE2 sets("read|mapfile|readarray|getopts|unset|export|let|declare|typeset|local");
  static const RE2 name("([A-Za-z_]\\w*)");
  const std::string& program = words[0].text;
  const Words arguments = words.subspan(1);
  const bool has_option = !arguments.empty() && arguments[0].text.starts_with('-');
  if (program == "source" || program == ".") return known.ForgetAll();
  if (program == "readonly" || (has_option && RE2::FullMatch(program, declares)) ||
      (program == "trap" && words.back().text != "EXIT"))
    known.GoBlind();
  if (!RE2::FullMatch(program, sets) && (!has_option || (program != "printf" && program != "wait")))
    return;
  for (const Word& word : arguments) {
    const std::string head = word.text.substr(0, word.text.find('='));
    if (head.find(kUnknown) != std::string::npos) known.GoBlind();
    re2::StringPiece rest(head);
    if (head.size() > 2 && head[0] == '-') rest.remove_prefix(2);  // As in -vname.
    for (std::string each; RE2::FindAndConsume(&rest, name, &each);) known.Forget(each);
  }
}

void CollectNames(const Word& word, std::set<std::string>& names) {
  if (word.raw.starts_with('~') || word.raw.find("{~") != std::string::npos) names.insert("HOME");
  for (const Piece& piece : word.pieces) {
    if (piece.kind == Piece::Kind::kVariable) names.insert(piece.text);
  }
}

// The words that xargs adds to its command.
std::vector<Word> WordsFromInput(Words options, const std::optional<Value>& input) {
  static const RE2 plain(R"(xargs|-[0r]+|-[nP]\d*|\d+)");
  const auto is_plain = [](const Word& word) { return RE2::FullMatch(word.text, plain); };
  if (!input || !IsDeep(input->front()) || !std::ranges::all_of(options, is_plain))
    return {{{kUnknown}, "$input"}};
  std::vector<Word> words = *input;
  for (Word& word : words) word.splits = std::ranges::count(options, "-0", &Word::text) == 0;
  return words;
}

class Follower {
 public:
  explicit Follower(Start start) : start_(std::move(start)) {}

  std::vector<Invocation> Follow(const Script& script) && {
    Knowledge known{.directories = {start_.directory}};
    known.Set("HOME", {{Literal(start_.home)}});
    visited_ = known.directories;
    RunAll(script.steps, frames_.emplace_back(Frame{script}), known);
    return std::move(invocations_);
  }

 private:
  void Spend(std::size_t items, std::size_t bytes = 0) {
    work_ += items * kWorkPerItem + bytes;
    if (work_ > kWorkMax || invocations_.size() > kInvocationsMax) throw TooMuchWork();
  }

  Knowledge Copy(const Knowledge& known) {
    Spend(known.size());
    return known;
  }

  void RunAll(std::span<const Step> steps, Frame& frame, Knowledge& known, bool succeeds = false) {
    for (const Step& step : steps) Run(step, frame, known, succeeds && &step == &steps.back());
  }

  void Run(const Step& step, Frame& frame, Knowledge& known, bool succeeds) {
    switch (step.kind) {
      case Step::Kind::kCommand:
        return RunCommand(step.command, frame, known, succeeds);
      case Step::Kind::kChain:
        return RunChain(step.steps, frame, known);
      case Step::Kind::kLoop:
        return RunLoop(step.steps, frame, known);
      case Step::Kind::kBranch:
      case Step::Kind::kSubshell:
      case Step::Kind::kFunction:
        return RunAside(step, frame, known);
      default:
        return RunAll(step.steps, frame, known, succeeds);
    }
  }

  void RunAside(const Step& step, Frame& frame, Knowledge& known) {
    Knowledge aside = Copy(known);
    if (step.kind == Step::Kind::kFunction) {
      aside.ForgetAll();
      for (const std::string& directory : visited_) aside.AddDirectory(directory);
      if (!step.name.empty()) functions_[step.name].emplace(&step, &frame);
    }
    RunAll(step.steps, frame, aside);
    if (step.kind == Step::Kind::kBranch) known.Merge(aside);
  }

  // It may end after any member, and a `cd` that fails leaves the shell where it was.
  void RunChain(std::span<const Step> members, Frame& frame, Knowledge& known) {
    std::optional<Knowledge> end;
    for (const Step& member : members) {
      const std::set<std::string> before = known.directories;
      Run(member, frame, known, /*succeeds=*/true);
      if (!end) end = Copy(known);
      end->Merge(Copy(known));
      for (const std::string& directory : before) end->AddDirectory(directory);
    }
    known = std::move(*end);
  }

  void RunLoop(std::span<const Step> body, Frame& frame, Knowledge& known) {
    std::optional<Knowledge> outer = std::exchange(jumped_, std::nullopt);
    const std::size_t first = invocations_.size();
    ++loops_;
    while (true) {
      const std::size_t functions = functions_.size();
      Knowledge round = Copy(known);
      RunAll(body, frame, round);
      if (jumped_) round.Merge(*jumped_);
      if (!known.Widen(round) && functions == functions_.size()) break;
      invocations_.resize(first);
      jumped_.reset();
    }
    if (--loops_ == 0) jumped_.reset();
    if (outer) Jump(*outer);
  }

  void Jump(const Knowledge& known) {
    if (!jumped_) jumped_ = Copy(known);
    jumped_->Merge(Copy(known));
  }

  // A body is followed as a loop is, which takes care of `return`.
  void Call(const std::string& name, Knowledge& known) {
    if (!calling_.insert(name).second) return known.ForgetAll();
    Require(std::ssize(calling_) <= kWrappingMax);
    const auto definitions = functions_.at(name);  // A body may add to them.
    for (const auto& [step, frame] : definitions) RunLoop(step->steps, *frame, known);
    calling_.erase(name);
  }

  Choices ChoicesOf(const std::string& name, const Frame& frame, const Knowledge& known) const {
    if (!start_.works_out && name != "HOME") return nullptr;
    if (name == "PWD" && !known.blind) return Whereabouts(known);
    const auto& table = name.starts_with('(') ? frame.outputs : known.variables;
    const auto found = table.find(name);
    const bool splits_as_usual = !known.blind || name == "HOME" || name.starts_with('(');
    return found == table.end() || !splits_as_usual ? nullptr : found->second;
  }

  static Choices Whereabouts(const Knowledge& known) {
    if (known.directories.contains(Knowledge::kLost)) return nullptr;
    std::vector<Value> values;
    values.reserve(known.directories.size());
    for (const std::string& directory : known.directories) values.push_back({Literal(directory)});
    return std::make_shared<const std::vector<Value>>(std::move(values));
  }

  // Calls `visit` with each combination of the values that the variables of these names may hold.
  void ForEachCombination(const std::set<std::string>& names, const Frame& frame,
                          const Knowledge& known, const std::function<void(const Lookup&)>& visit) {
    std::map<std::string, std::pair<Choices, std::size_t>> strides;
    std::size_t count = 1;
    for (const std::string& name : names) {
      Choices choices = ChoicesOf(name, frame, known);
      if (!choices || count * choices->size() > kCombinationsMax) continue;
      strides[name] = {choices, count};
      count *= choices->size();
    }
    for (std::size_t i = 0; i < count; ++i) {
      visit([&](const std::string& name) -> const Value* {
        const auto found = strides.find(name);
        if (found == strides.end()) return nullptr;
        const auto& [choices, stride] = found->second;
        const Value& value = (*choices)[i / stride % choices->size()];
        Spend(value.size(), value.front().text.size());
        return &value;
      });
    }
  }

  std::vector<Word> Expand(Words written, const Lookup& lookup) {
    std::vector<Word> words;
    for (const Word& word : written) {
      std::vector<Word> expanded = ExpandWord(word, lookup);
      Spend(expanded.size(), expanded.size() * word.raw.size());
      if (start_.works_out) {
        std::ranges::move(expanded, std::back_inserter(words));
        continue;
      }
      Word& kept = words.emplace_back(Word{word.text, word.raw, word.pattern});
      if (expanded.size() == 1 && !expanded[0].dynamic()) kept.shape = expanded[0].shape;
    }
    return words;
  }

  // A loop's variable is set if its body runs at all.
  bool MayKeepEarlierValue(const Assignment& assignment, const Script& script) {
    const Assignment* first =
        first_assignments_.emplace(assignment.name, &assignment).first->second;
    return first != &assignment && (script.computes || script.evaluates) &&
           assignment.kind != Assignment::Kind::kEachInTurn;
  }

  std::vector<Value> ValuesOf(const Assignment& assignment, const Frame& frame,
                              const Knowledge& known) {
    std::set<std::string> names;
    for (const Word& word : assignment.values) CollectNames(word, names);
    std::vector<Value> values;
    if (assignment.kind == Assignment::Kind::kOther || !start_.works_out ||
        MayKeepEarlierValue(assignment, frame.script))
      return values;
    ForEachCombination(names, frame, known, [&](const Lookup& lookup) {
      if (assignment.kind == Assignment::Kind::kScalar)
        return values.push_back(ExpandValue(assignment.values.at(0), lookup));
      if (assignment.kind == Assignment::Kind::kArray) values.emplace_back();
      for (Word& word : Expand(assignment.values, lookup)) {
        if (word.pattern && word.shape) assigned_patterns_.push_back(*word.shape);
        if (assignment.kind == Assignment::Kind::kEachInTurn) values.emplace_back();
        values.back().push_back(AsValue(std::move(word)));
      }
    });
    return values;
  }

  static std::string NameSetBy(const Assignment& assignment) {
    return assignment.name + (assignment.kind == Assignment::Kind::kArray ? "[@]" : "");
  }

  void RunCommand(std::size_t index, Frame& frame, Knowledge& known, bool succeeds) {
    const SimpleCommand& command = frame.script.commands[index];
    for (const Assignment& each : command.assigned) {
      if (command.words.empty()) known.Set(NameSetBy(each), ValuesOf(each, frame, known));
    }
    std::vector<std::vector<Value>> exported;
    exported.reserve(command.exported.size());
    for (const Assignment& each : command.exported)
      exported.push_back(ValuesOf(each, frame, known));
    RunEachWay(index, frame, known, succeeds);
    for (std::size_t i = 0; i < exported.size(); ++i)
      known.Set(NameSetBy(command.exported[i]), std::move(exported[i]));
  }

  void RunEachWay(std::size_t index, Frame& frame, Knowledge& known, bool succeeds) {
    const SimpleCommand& command = frame.script.commands[index];
    std::set<std::string> names;
    for (const Word& word : command.words) CollectNames(word, names);
    for (const Redirect& redirect : command.redirects) CollectNames(redirect.target, names);
    if (command.input) CollectNames(*command.input, names);
    std::set<std::string> destinations;
    std::optional<std::vector<Value>> outputs(std::in_place);
    ForEachCombination(names, frame, known, [&](const Lookup& lookup) {
      Attempt attempt{frame.source.value_or(index), {}, succeeds, destinations};
      if (command.input && start_.works_out) attempt.input = ExpandValue(*command.input, lookup);
      Invocation invocation{Expand(command.words, lookup)};
      for (const Redirect& redirect : command.redirects) {
        for (Word& target : Expand({&redirect.target, 1}, lookup))
          invocation.redirects.push_back({std::move(target), redirect.writes});
      }
      NoteOutput(invocation.words, attempt, known, outputs);
      // A function or `eval` sees the assignments before its name.
      for (const Assignment& each : command.assigned) {
        if (!command.words.empty() && each.name != "IFS") known.Forget(each.name);
      }
      Invoke(std::move(invocation), frame.depth, attempt, known);
    });
    frame.outputs[OutputName(index)] =
        outputs && !command.diverts
            ? std::make_shared<const std::vector<Value>>(*std::move(outputs))
            : nullptr;
    if (succeeds && !destinations.empty() && !destinations.contains(kStays))
      known.directories.clear();
    destinations.erase(kStays);
    for (const std::string& directory : destinations) known.AddDirectory(directory);
    visited_.insert(known.directories.begin(), known.directories.end());
  }

  void NoteOutput(Words words, const Attempt& attempt, const Knowledge& known,
                  std::optional<std::vector<Value>>& outputs) const {
    if (!outputs) return;
    if (words.empty() || functions_.contains(words[0].text)) return outputs.reset();
    if (const Choices places =
            words.size() == 1 && words[0].text == "pwd" ? Whereabouts(known) : nullptr) {
      outputs->insert(outputs->end(), places->begin(), places->end());
    } else if (auto output = OutputOf(words, attempt.input ? &*attempt.input : nullptr);
               output && !(known.blind && words[0].text != "cat")) {
      outputs->push_back(std::move(*output));
    } else {
      outputs.reset();
    }
  }

  void Invoke(Invocation invocation, int depth, const Attempt& attempt, Knowledge& known) {
    Require(depth <= kWrappingMax);
    const std::vector<Word> words = invocation.words;
    invocation.directories.assign(known.directories.begin(), known.directories.end());
    invocation.source = attempt.source;
    invocation.assigned_patterns = std::exchange(assigned_patterns_, {});
    for (const std::string& directory : known.directories) Spend(1, directory.size());
    invocations_.push_back(std::move(invocation));
    const bool is_function = !words.empty() && functions_.contains(words[0].text);
    if (is_function) Call(words[0].text, known);
    if (!NoteMove(words, known, attempt.destinations) || is_function)
      attempt.destinations.insert(kStays);
    if (words.empty()) return;
    RequireProgram(words[0]);
    NoteEffects(words, known);
    if (loops_ > 0 &&
        (words[0].text == "break" || words[0].text == "continue" || words[0].text == "return"))
      Jump(known);
    InvokeInner(words, depth + 1, attempt, known);
  }

  void InvokeInner(Words words, int depth, const Attempt& attempt, Knowledge& known) {
    const bool adds_words = ProgramOf(words) == "xargs";
    for (const Words inner : InnerCommands(words)) {
      Invocation wrapped{{inner.begin(), inner.end()}};
      for (const Word& word : inner) Spend(1, word.text.size());
      Attempt beneath = attempt;
      if (adds_words) {
        std::ranges::move(WordsFromInput({words.begin(), inner.begin()}, attempt.input),
                          std::back_inserter(wrapped.words));
        beneath.input.reset();
      }
      Invoke(std::move(wrapped), depth, beneath, known);
    }
    for (const std::string& text : InnerScripts(words)) RunText(text, words, depth, attempt, known);
    if (!RunsItsInput(words)) return;
    Require(attempt.input && attempt.input->size() == 1 && !attempt.input->front().pattern);
    // Its input must be the one that it runs, and not another descriptor.
    Require(std::ranges::none_of(words, [](const Word& word) {
      return word.text.starts_with("/dev/fd/") && word.text != "/dev/fd/0";
    }));
    const Script& script = RunText(attempt.input->front().text, words, depth, attempt, known);
    Require(std::ranges::none_of(script.commands, TakesPartOfInput));
  }

  const Script& RunText(const std::string& text, Words runner, int depth, const Attempt& attempt,
                        Knowledge& known) {
    Spend(1, text.size());
    std::optional<Script> parsed = Parse(text);
    Require(parsed.has_value());
    const Script& script = scripts_.emplace_back(*std::move(parsed));
    const std::string& program = runner[0].text;
    const bool same_shell = program == "eval" || program == "source" || program == ".";
    Knowledge inner = Copy(known);
    if (!same_shell) inner.ForgetAll();
    RunAll(script.steps, frames_.emplace_back(Frame{script, attempt.source, depth}), inner);
    if (same_shell) known.Merge(inner);
    return script;
  }

  // Says whether the command changes the directory, and adds where to.
  bool NoteMove(Words words, const Knowledge& known, std::set<std::string>& destinations) {
    const bool returns = !words.empty() && (words[0].text == "popd" ||
                                            (words[0].text == "cd" && words.back().text == "-"));
    if (returns && visited_.size() > 1) {
      Spend(visited_.size());
      destinations.insert(visited_.begin(), visited_.end());
      return true;
    }
    const std::optional<Word> target = DestinationOf(words, start_.home);
    if (!target) return false;
    const std::string path = Spelling(target->shape.value_or(""));
    for (const std::string& from : known.directories) {
      const bool unknown = !target->shape || target->pattern || target->dynamic() ||
                           (from.empty() && !path.starts_with('/')) ||
                           from.size() + path.size() > kDirectoryBytesMax;
      Spend(1, path.size() * kWorkPerItem);
      std::string to = unknown ? Knowledge::kLost
                               : (std::filesystem::path(from) / path).lexically_normal().string();
      if (to.size() > 1 && to.ends_with('/')) to.pop_back();
      destinations.insert(std::move(to));
    }
    return true;
  }

  static constexpr const char* kStays = ".";  // Among the destinations: the shell may not move.

  Start start_;
  std::vector<Invocation> invocations_;
  std::deque<Script> scripts_;  // The inner ones, in which functions may be defined.
  std::deque<Frame> frames_;
  std::map<std::string, std::set<std::pair<const Step*, Frame*>>> functions_;
  std::vector<std::string> assigned_patterns_;  // For the next invocation.
  std::map<std::string, const Assignment*> first_assignments_;
  std::set<std::string> calling_;
  std::set<std::string> visited_;
  std::optional<Knowledge> jumped_;  // What holds wherever the innermost loop was left early.
  int loops_ = 0;
  std::size_t work_ = 0;
};

}  // namespace

std::optional<std::vector<Invocation>> Follow(const Script& script, const Start& start) {
  try {
    return Follower(start).Follow(script);
  } catch (const GiveUp&) {
    return std::nullopt;
  } catch (const TooMuchWork&) {
    return start.works_out ? Follow(script, {start.directory, start.home, false}) : std::nullopt;
  }
}

std::optional<Word> DestinationOf(Words words, const std::string& home) {
  if (words.empty() || (words[0].text != "cd" && words[0].text != "pushd")) return std::nullopt;
  const auto operand = std::find_if(words.begin() + 1, words.end(), [](const Word& word) {
    return !word.text.starts_with('-') || word.text == "-";
  });
  if (operand == words.end()) return words[0].text == "cd" ? Literal(home) : Word{{kUnknown}};
  // With -P, ".." is taken after links, and not by name.
  const bool physical =
      operand != words.begin() + 1 && operand->text.find("..") != std::string::npos;
  return physical || operand->text.find_first_of("-+") == 0 ? Word{{kUnknown}} : *operand;
}

}  // namespace modrail::shell
