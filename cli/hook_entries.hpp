#pragma once

// The entries of a settings file of Claude Code's that run `modrail hook`, whoever wrote them.

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "cli/settings_text.hpp"

namespace modrail::cli {

class HookEntries {
 public:
  // `program` is how this program is written in a command, since it may have another name. A file
  // that is missing counts as empty. One that Claude Code could not read is an error.
  static Result<HookEntries> Read(std::filesystem::path file, std::string program);

  const std::filesystem::path& file() const { return file_; }
  std::set<std::string> Events() const;
  std::set<std::string> Commands() const;
  bool AreSwitchedOff() const { return Member(text_.value(), "disableAllHooks") == true; }

  // Leaves one entry with `command` for each of `events`, and no other.
  void Set(const std::vector<std::string>& events, const std::string& command);
  void Remove(const std::string& command);
  // Says whether the file had to change.
  Result<bool> Save() const;

 private:
  struct Entry {
    std::string event;
    std::size_t group;
    std::size_t index;
    std::string command;
    Json whole_group;
  };

  HookEntries(std::filesystem::path file, std::string program, JsonText text)
      : file_(std::move(file)), program_(std::move(program)), text_(std::move(text)) {}

  // The last comes first, so that removing one moves none that follows it here.
  std::vector<Entry> Find() const;
  void Remove(const Entry& entry);
  void FindOwnersPlaces();

  std::filesystem::path file_;
  std::string program_;
  JsonText text_;
  std::string as_read_ = text_.text();
  // `hooks`, and the events, if they were there and empty before an entry went in. They stay.
  std::set<std::string> owners_places_;
};

}  // namespace modrail::cli
