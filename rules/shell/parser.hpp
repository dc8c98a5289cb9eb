#pragma once

// Reads a bash command line far enough to list every simple command that it could run, and in what
// order. Where it cannot be sure of that, it gives up.

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace modrail::shell {

// Stands in a word for a part that is known only when the command runs.
inline constexpr char kUnknown = '\x01';

// A stretch of a word as it was written.
struct Piece {
  enum class Kind {
    kText,
    kVariable,  // `text` is its name, with "[@]" for a whole array, or else an OutputName.
    kNumber,    // Arithmetic, `$$` and the like.
    kOther,     // Any other expansion.
  };
  Kind kind = Kind::kText;
  std::string text;
  bool quoted = false;
  std::string trim;  // As in ${name%.txt}: "%", "%%", "#" or "##", and then a pattern.
};

struct Word {
  static constexpr std::size_t kNowhere = std::string::npos;
  std::string text;      // After quote removal, with kUnknown for each expansion.
  std::string raw;       // As it was written.
  bool pattern = false;  // It has an unquoted `*`, `?` or `[...]`.
  std::vector<Piece> pieces;

  // The rest is set when a word is expanded, which also drops its pieces.

  // A glob for all the paths that it can name, if those are bounded. See expansion.hpp.
  std::optional<std::string> shape;
  bool splits = false;  // What it stands for is split at blanks once more.

  // Where `raw` begins in the parsed text. A word in backticks or a here-document has no such
  // place.
  std::size_t offset = kNowhere;

  bool dynamic() const { return text.find(kUnknown) != std::string::npos; }
};

using Words = std::span<const Word>;

struct Redirect {
  Word target;
  bool writes = false;
};

struct Assignment {
  enum class Kind { kScalar, kArray, kEachInTurn, kOther };
  std::string name;
  Kind kind = Kind::kOther;
  std::vector<Word> values;
};

struct SimpleCommand {
  std::vector<Assignment> assigned;  // Its leading assignments, or a loop's variable.
  std::vector<Word> words;           // None for a bare assignment or redirection.
  std::vector<Redirect> redirects;   // To and from files only.
  std::vector<Assignment> exported;  // The arguments of `export`, which are among its words too.
  // What a here-document or a pipe gives it. Shared, since a document's text comes later.
  std::shared_ptr<Word> input;
  bool is_fed = false;   // Whether its input is another than the script's.
  bool diverts = false;  // Whether a redirection changes what its output has.
};

// How commands follow each other.
struct Step {
  enum class Kind {
    kCommand,
    kSequence,
    kSimple,    // A command, after the substitutions in its words.
    kPipeline,  // Each is a subshell.
    kChain,     // Each runs if the one before has succeeded.
    kBranch,    // They may not run at all.
    kLoop,      // They run any number of times.
    kSubshell,  // What they set is lost afterwards.
    kFunction,  // They run at some other time: when `name` is called, if there is one.
  };
  Kind kind = Kind::kCommand;
  std::size_t command = 0;  // An index into the script's.
  std::vector<Step> steps;
  std::string name;
};

struct Script {
  // From any depth: substitutions, groups, loops, functions, here-documents.
  std::vector<SimpleCommand> commands;
  std::vector<Step> steps;  // They name each command once.
  // Whether it has arithmetic on variables, through which bash may run text that they hold.
  bool evaluates = false;
  // Whether it has any arithmetic, an error in which makes bash skip the rest of that line.
  bool computes = false;
};

std::optional<Script> Parse(std::string_view source);

// The name by which a piece stands for what the script's command of this index prints.
inline std::string OutputName(std::size_t command) { return "(" + std::to_string(command); }

}  // namespace modrail::shell
