#include "mods/common/standard_tools.hpp"

namespace modrail::mods {
namespace {

// Those that were added, whether they have given way or not.
struct StandardTools {
  std::set<std::string> names;
};

}  // namespace

void AddStandardTool(Registrar& on, Tool tool) {
  on.session().Shared<StandardTools>()->names.insert(tool.name);
  tool.gives_way = true;
  on.Tool(std::move(tool));
}

bool IsStandardTool(const SessionInfo& session, const std::string& name) {
  const std::optional<ToolStanding> tool = session.roster->FindTool(name);
  return tool && tool->gives_way && session.Shared<StandardTools>()->names.contains(name);
}

std::set<std::string> ReplacedTools(const SessionInfo& session) {
  std::set<std::string> names = session.Shared<StandardTools>()->names;
  std::erase_if(names, [&](const std::string& name) {
    const std::optional<ToolStanding> tool = session.roster->FindTool(name);
    return !tool || tool->gives_way;
  });
  return names;
}

}  // namespace modrail::mods
