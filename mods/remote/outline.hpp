#pragma once

// One file of a script mod: its tokens, its functions and its imports. It is no parser, and takes
// what it cannot read for nothing.

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "mods/remote/tokens.hpp"

namespace modrail::mods::remote {

// The indexes of some tokens, without `end`.
struct Stretch {
  std::size_t begin = 0;
  std::size_t end = 0;
  auto operator<=>(const Stretch&) const = default;
};

struct ScriptFunction {
  std::string_view name;            // Empty if it has none.
  std::vector<Stretch> parameters;  // Without Python's `self`.
  Stretch whole;                    // From its parameters to the end of its body.
};

class Outline {
 public:
  Outline(std::filesystem::path file, std::string source);
  Outline(const Outline&) = delete;
  Outline& operator=(const Outline&) = delete;

  const std::filesystem::path& file() const { return file_; }
  std::size_t size() const { return tokens_.size(); }
  // Any index will do: outside the file, there is a token that is nothing.
  const Token& operator[](std::size_t index) const;
  const std::vector<ScriptFunction>& functions() const { return functions_; }  // In order.
  // The indexes of the tokens that are this name.
  std::vector<std::size_t> Find(std::string_view name, Stretch within) const;

  // What the commas part within the bracket at `open`.
  std::vector<Stretch> Items(std::size_t open) const;
  // Where a variable that is set at `index` is known.
  Stretch ScopeAt(std::size_t index) const;
  // The files that it imports by a path or, in Python, from beside it or from `top`. It blocks.
  std::vector<std::filesystem::path> Imports(const std::filesystem::path& top) const;

 private:
  std::vector<Stretch> Split(Stretch list) const;
  std::size_t EndOfBody(std::size_t head, std::size_t last_of_head) const;
  std::string_view NameBefore(std::size_t parameters) const;
  void AddFunctionAt(std::size_t index);
  std::vector<std::string> ModulesImportedAt(std::size_t index) const;

  std::filesystem::path file_;
  std::string source_;
  bool is_python_;
  std::vector<Token> tokens_;
  std::vector<ScriptFunction> functions_;
  std::map<std::string_view, std::vector<std::size_t>> names_;
};

}  // namespace modrail::mods::remote
