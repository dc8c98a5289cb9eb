#pragma once

// The parser's two halves: words and expansions (words.cpp), and the grammar (grammar.cpp). They
// call each other, since a word may hold commands.

#include <string>
#include <string_view>
#include <vector>

#include "rules/shell/parser.hpp"

namespace modrail::shell {

// Thrown wherever the text is not valid, or bash might read it otherwise than this parser.
struct GiveUp {};

inline void Require(bool holds) {
  if (!holds) throw GiveUp();
}

inline Word UnknownWord() { return {{kUnknown}, "", false, {{Piece::Kind::kOther}}}; }

// The one command whose output is that of all `steps`, if there is such a one.
std::optional<std::size_t> SolePrinter(std::span<const Step> steps);

class Scanner {
 public:
  Scanner(std::string_view source, Script& script, int depth)
      : rest_(source),
        origin_(depth == 0 ? source.data() : nullptr),
        script_(script),
        depth_(depth) {}

  void ParseAll();

 private:
  struct HereDocument {
    std::string delimiter;
    bool expands;
    bool strips_tabs;
    std::shared_ptr<Word> body;
  };

  // Bounds the recursion while it lives.
  class Nesting {
   public:
    explicit Nesting(int& depth) : depth_(depth) { Require(++depth_ <= 100); }
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;
    ~Nesting() { --depth_; }

   private:
    int& depth_;
  };

  bool At(std::string_view text) const { return rest_.starts_with(text); }
  bool Eat(std::string_view text);
  char Take();

  // words.cpp
  bool AtWord() const;
  Word ReadWord();
  void ReadWordPart(Word& word, std::string& unquoted);
  std::string ReadSingleQuoted();
  std::string ReadAnsiQuoted();
  void ReadDoubleQuoted(Word& word, bool until_quote);
  void ReadDollar(Word& word, bool quoted);
  Piece ReadBackticks(bool quoted);
  Piece ReadSubstitution();
  Piece CloseSubstitution(std::size_t first_step);
  Piece ReadParameter(bool quoted);
  void SkipParameterOperand(bool quoted);
  void ReadArithmetic();

  // grammar.cpp
  void Add(SimpleCommand command);
  // Makes one step of all that have been added since there were `first`.
  void Group(Step::Kind kind, std::size_t first, std::string name = {});
  void Feed(std::size_t first_command);
  void SkipBlanks();
  void SkipLines();
  bool AtKeyword(std::string_view keyword) const;
  bool EatKeyword(std::string_view keyword);
  bool AtListEnd() const;
  void ParseList(bool may_be_empty = false);
  void ParseListUntil(std::string_view keyword);
  void ParseBranch(bool may_be_empty = false);
  void ParseAlternatives();
  void ParsePipeline();
  void ParseStages();
  void ParseCommand();
  bool ParseCompound();
  void ParseIf();
  void ParseWhile();
  void ParseFor();
  void ParseFunction();
  void ParseCase();
  void ParseCondition();
  void ParseSimple();
  bool ParseAssignment(const Word& word, SimpleCommand& command);
  bool ParseRedirect(SimpleCommand& command);
  void ReadHereDocument(const HereDocument& document);

  std::string_view rest_;
  const char* origin_;  // Of the whole text, or null if this reads a copy of a part.
  Script& script_;
  int depth_;
  int substitutions_ = 0;  // How many `$(` are open.
  std::vector<HereDocument> pending_;
};

}  // namespace modrail::shell
