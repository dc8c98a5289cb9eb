#include "views/logged_call.hpp"

#include <set>

#include "modrail/base/codec.hpp"
#include "rules/shell/flow.hpp"
#include "rules/shell/wrappers.hpp"

namespace modrail {
namespace {

constexpr const char* kUnknownProgram = "(unknown)";

}  // namespace

const std::string* FindInInput(const Json& input, std::string_view text) {
  if (const auto* own = input.get_ptr<const std::string*>())
    return own->find(text) == std::string::npos ? nullptr : own;
  if (!input.is_structured()) return nullptr;
  for (const Json& each : input) {
    if (const std::string* found = FindInInput(each, text)) return found;
  }
  return nullptr;
}

std::vector<std::string> ProgramsOf(const LoggedCall& call) {
  if (call.tool != "Bash") return {};
  const auto script = shell::Parse(StringMember(call.input, "command"));
  if (!script) return {kUnknownProgram};
  std::set<std::string> programs;
  const auto add = [&programs](const auto& commands) {
    for (const auto& command : commands) {
      if (command.words.empty()) continue;
      const std::string program = shell::ProgramOf(command.words);
      const bool is_known = !program.empty() && program.find(shell::kUnknown) == std::string::npos;
      programs.insert(is_known ? program : kUnknownProgram);
    }
  };
  if (const auto invocations = shell::Follow(*script, {call.cwd, "/"})) {
    add(*invocations);
  } else {
    add(script->commands);
    programs.insert(kUnknownProgram);
  }
  return {programs.begin(), programs.end()};
}

Json CallToJson(const LoggedCall& call) {
  Json json = Json::object();
  json["session_id"] = call.session_id;
  json["tool_use_id"] = call.tool_use_id;
  json["tool"] = call.tool;
  json["input"] = call.input;
  json["outcome"] = EnumName(call.outcome);
  json["seq"] = call.seq;
  json["time"] = FormatTime(call.time_ms);
  json["project"] = call.project;
  if (call.may_be_refused) json["may_be_refused"] = true;
  if (!call.refused_by.empty()) json["refused_by"] = call.refused_by;
  if (!call.reason.empty()) json["reason"] = call.reason;
  if (!call.requested_by.empty()) json["requestedBy"] = call.requested_by;
  return json;
}

}  // namespace modrail
