#pragma once

// The names of tools, as rules and matchers spell them.

#include <array>
#include <string>
#include <string_view>

#include "modrail/base/json.hpp"

namespace modrail::rules {

inline constexpr const char* kQuestionTool = "AskUserQuestion";
inline constexpr const char* kEnterPlanTool = "EnterPlanMode";
inline constexpr const char* kExitPlanTool = "ExitPlanMode";

// By its input too, since a mod's own tool may have taken the name.
inline bool IsQuestionCall(std::string_view tool, const Json& input) {
  const Json& questions = Member(input, "questions");
  return tool == kQuestionTool && questions.is_array() && !questions.empty();
}

// Whether asking is what the tool is for, so that no rule, mode or "always" can spare the question.
inline bool AsksThePerson(std::string_view tool) {
  return tool == kQuestionTool || tool == kExitPlanTool;
}

// These change nothing here, but send what they are given away. So they need a permission.
inline bool UsesTheWeb(std::string_view tool) { return tool == "WebFetch" || tool == "WebSearch"; }

// The built-in tools, for the checks of what users write, and for the rules on files.
struct BuiltinTool {
  std::string_view name;
  std::string_view read_key;  // The members of its input that name a path, if any.
  std::string_view written_key;
};
inline constexpr auto kBuiltinTools =
    std::to_array<BuiltinTool>({{"Agent"},
                                {"SendMessage"},
                                {"ListAgents"},
                                {"TaskStop"},
                                {"ReadResult"},
                                {"Skill"},
                                {"ToolSearch"},
                                {"ListMcpResourcesTool"},
                                {"ReadMcpResourceTool"},
                                {"WebFetch"},
                                {"WebSearch"},
                                {"TodoWrite"},
                                {"TaskCreate"},
                                {"TaskUpdate"},
                                {"TaskGet"},
                                {"TaskList"},
                                {kQuestionTool},
                                {kEnterPlanTool},
                                {kExitPlanTool},
                                {"EnterWorktree"},
                                {"ExitWorktree"},
                                {"NotebookEdit", "", "notebook_path"},
                                {"Bash"},
                                {"Monitor"},
                                {"Read", "file_path"},
                                {"Write", "", "file_path"},
                                {"Edit", "", "file_path"},
                                {"LSP", "filePath"},
                                {"Glob", "path"},
                                {"Grep", "path"}});

inline constexpr std::size_t kFittedNameLengthMax = 64;

// "mcp__SERVER__TOOL", whole, in the characters that a tool's name may have.
std::string ToolName(const std::string& server, const std::string& tool);
// `name`, within what model providers take for one.
std::string FittedName(std::string name);
// `name` within `length_max`, with a digest of `of` at its end.
std::string WithDigest(const std::string& name, const std::string& of, std::size_t length_max);
// Whether one of the names is the other, fitted. A rule or a matcher may have either.
bool AreOneTool(std::string_view left, std::string_view right);

}  // namespace modrail::rules
