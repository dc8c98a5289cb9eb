#include "mods/remote/call_options.hpp"

#include "modrail/base/text.hpp"

namespace modrail::mods::remote {
namespace {

using OptionNames = std::vector<std::string_view>;

// The calls that act, each with the options that it may go without: those of Claude Code's that
// only add something, and those that authors bring along from Node.js and from `fetch`.
const std::map<std::string_view, OptionNames>& HarmlessOptions() {
  static const OptionNames of_programs{"timeout", "timeout_ms",   "encoding", "max_buffer",
                                       "shell",   "windows_hide", "stdin",    "stdio",
                                       "check",   "reject"};
  static const std::map<std::string_view, OptionNames> options{
      {FsWrite::kName, {"encoding", "recursive", "mkdir", "create_dirs", "atomic"}},
      {FsRemove::kName, {"force"}},
      {FsRename::kName, {}},
      {FsCopy::kName, {}},
      {ProcessRun::kName, of_programs},
      {ProcessSpawn::kName, of_programs},
      {HttpFetch::kName, {"timeout", "compress", "cache", "keepalive", "credentials", "priority"}},
      {McpCall::kName, {"timeout", "timeout_ms"}},
      {AgentRegister::kName,
       {"skills", "mcp_servers", "initial_prompt", "memory", "auto_compact_window", "color",
        "background", "omit_claude_md", "when_to_use"}},
      {SessionSend::kName, {"summary"}},
      {EnvSet::kName, {}},
      {StateSet::kName, {}},
      {StoreSet::kName, {}},
      {StoreDelete::kName, {}}};
  return options;
}

bool MayGoWithout(std::string_view event, const std::string& option) {
  const auto harmless = HarmlessOptions().find(event);
  return harmless == HarmlessOptions().end() || std::ranges::count(harmless->second, option) != 0;
}

}  // namespace

const EventDescription* FindHostEvent(std::string_view name) {
  static const auto events = [] {
    std::map<std::string_view, const EventDescription*> by_name;
    for (const EventDescription& each : DescribeEvents()) {
      if (each.of_the_host) by_name[each.name] = &each;
    }
    return by_name;
  }();
  const auto found = events.find(name);
  return found == events.end() ? nullptr : found->second;
}

Result<void> DropUnknownOptions(const Surroundings& surroundings, std::string_view event,
                                Json& fields) {
  const EventDescription* known = FindHostEvent(event);
  if (known == nullptr || !fields.is_object()) return Ok();
  for (auto option = fields.begin(); option != fields.end();) {
    if (std::ranges::count(known->field_names, option.key()) != 0) {
      ++option;
      continue;
    }
    const Json as_written = InCamelCase(Json{{option.key(), true}});
    const std::string lack = Concat("$.", event, " has no option \"",
                                    Abbreviate(as_written.begin().key(), 100), "\" in modrail");
    if (!option->is_null() && !MayGoWithout(event, option.key()))
      return Error{ErrorCode::kInvalidArgument, lack + ", and is not made without it"};
    if (!option->is_null() && surroundings.warn) surroundings.warn(lack + ", so it is ignored");
    option = fields.erase(option);
  }
  return Ok();
}

}  // namespace modrail::mods::remote
