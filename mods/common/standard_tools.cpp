#include "mods/common/standard_tools.hpp"

#include <map>

namespace modrail::mods {
namespace {

using ToolWork = decltype(Tool::run);

// By session and name. Only the tool keeps its work alive, and the session drops one that gives
// way.
struct StandardTools {
  std::map<std::string, std::map<std::string, std::weak_ptr<ToolWork>>> works;
};

auto& WorksOf(const SessionInfo& session) {
  return session.Shared<StandardTools>()->works[session.id];
}

}  // namespace

void AddStandardTool(Registrar& on, Tool tool) {
  const auto work = std::make_shared<ToolWork>(std::move(tool.run));
  WorksOf(on.session())[tool.name] = work;
  tool.run = [work](Host& host, const ToolInvocation& call) { return (*work)(host, call); };
  tool.gives_way = true;
  on.Tool(std::move(tool));
}

bool IsStandardTool(const SessionInfo& session, const std::string& name) {
  const auto& works = WorksOf(session);
  return works.contains(name) && !works.at(name).expired();
}

std::set<std::string> ReplacedTools(const SessionInfo& session) {
  std::set<std::string> names;
  for (const auto& [name, work] : WorksOf(session)) {
    if (work.expired()) names.insert(name);
  }
  return names;
}

}  // namespace modrail::mods
