#pragma once

// A configuration file, and a place within one that problems can be reported at.

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "modrail/mods/configuration.hpp"
#include "mods/common/options.hpp"
#include "mods/common/spelling.hpp"

namespace modrail::mods::config {

namespace fs = std::filesystem;

// From the lowest rank to the highest.
enum class Layer { kUser, kProject, kFlag, kManaged };

// As mods know it, such as "projectSettings".
inline const char* SourceNameOf(Layer layer) {
  return std::array{"userSettings", "projectSettings", "flagSettings", "policySettings"}.at(
      static_cast<std::size_t>(layer));
}

struct Source {
  std::string file;
  Json json;
  Layer layer = Layer::kUser;
  fs::path origin;          // What "/p" means in its rules.
  bool is_claudes = false;  // A file of Claude Code's, where "model" is none of ours.
};

// Reads JSON with comments. Gives nothing for a missing file, unless it is `required`, and for one
// that cannot be read, which is an error since it might hold guards.
std::optional<Json> ReadJsonFile(const fs::path& file, bool required,
                                 std::vector<Problem>& problems);
// The same for an argument that is a file's name or JSON text; `flag` names the latter.
std::optional<Source> ReadArgument(const std::string& argument, const std::string& flag,
                                   const fs::path& root, std::vector<Problem>& problems);

// A value in a file. One that is absent is null; one of the wrong type is reported when it is read.
class Node {
 public:
  Node(const Json& json, std::string file, std::vector<Problem>& problems)
      : json_(&json), file_(std::move(file)), problems_(&problems) {}

  // Problems at and beneath this node are errors if `guard`, and otherwise warnings.
  Node AsGuard(bool guard = true) const;
  Node operator[](const std::string& key) const;
  std::vector<Node> Elements() const;
  std::vector<std::pair<std::string, Node>> Members() const;
  std::optional<std::string> String() const;
  std::optional<bool> Boolean() const;
  std::optional<double> Number() const;
  std::vector<std::string> Strings() const;
  // An object of strings; numbers and booleans are taken as their text.
  Variables Texts() const;

  void Report(std::string message) const;
  void Warn(std::string message) const { AsGuard(false).Report(std::move(message)); }

  explicit operator bool() const { return !json_->is_null(); }
  const Json& json() const { return *json_; }
  const std::string& file() const { return file_; }
  const std::string& path() const { return path_; }
  std::size_t problem_count() const { return problems_->size(); }

 private:
  bool Is(bool holds, const char* expected) const;

  const Json* json_;
  std::string file_;
  std::string path_;
  bool guard_ = false;
  std::vector<Problem>* problems_;
};

// Replaces each ${NAME} and ${NAME:-default}. One that is not set stays, and is noted in `unset`.
std::string Expand(const std::string& text, const Variables& variables, bool from_environment,
                   std::vector<std::string>* unset = nullptr);

}  // namespace modrail::mods::config
