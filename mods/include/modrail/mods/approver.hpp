#pragma once

// How a person is asked whether a call may run. Calls that run together may ask at the same time.
// The functions are called on the runner's executor, which they must not block.

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "modrail/base/task.hpp"
#include "modrail/events/classic.hpp"

namespace modrail::mods {

enum class Approval { kNo, kYes, kAlways };
BOOST_DESCRIBE_ENUM(Approval, kNo, kYes, kAlways)

using Approver = std::function<Task<Approval>(const PermissionRequest&)>;

// It is valid until it has been answered.
struct ApprovalQuestion {
  PermissionRequest request;
  std::optional<std::string> agent_type;  // If the call is a subagent's.
  // As the tools see them.
  std::filesystem::path root;
  std::filesystem::path cwd;
  std::filesystem::path home;
  std::filesystem::path project;  // The root on this machine, where the settings are.
  std::vector<std::string> secrets;
  // For a Write or an Edit, what the file holds now: kNotFound if there is none.
  std::optional<Result<std::string>> file;
  // The paths that the call opens through a symbolic link, each with where that leads.
  std::map<std::string, std::string> links;
  bool may_be_always = true;
  // Whether the call would need no approval with these allow rules, beside those that the person
  // has given so far.
  std::function<bool(const std::vector<std::string>& rules)> is_allowed_with;
};

struct ApprovalChoice {
  Approval approval = Approval::kNo;
  std::string reason;  // What the model is told with a no.
  // With a yes, allow rules for the rest of the session, and for its subagents.
  std::vector<std::string> rules;
  // If it is set, `save` is called to write this file. A sandbox would otherwise undo that, as it
  // does any change that appears in the settings.
  std::filesystem::path settings_file;
  std::function<void()> save;
  // With a yes, the input that the call runs with. That of AskUserQuestion has its `answers`.
  std::optional<Json> updated_input;
  bool accepts_edits = false;  // With a yes to ExitPlanMode: the mode becomes acceptEdits.
};

// An Approver that is told more, and may answer with more.
struct ApprovalDialogue {
  using Ask = std::function<Task<ApprovalChoice>(const ApprovalQuestion&)>;
  explicit ApprovalDialogue(Ask function) : ask(std::move(function)) {}
  Ask ask;  // It may be null.
};

}  // namespace modrail::mods
