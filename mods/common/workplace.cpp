#include "mods/common/workplace.hpp"

#include <algorithm>

#include "mods/common/credentials.hpp"

namespace modrail::mods {

std::filesystem::path Workplace::DirectoryHere(const std::filesystem::path& cwd) const {
  std::error_code ignored;
  const bool shares_files =
      kind == environments::kSandbox || (IsWithin(cwd, project) && layout.root == project);
  return is_local() || (shares_files && std::filesystem::is_directory(cwd, ignored)) ? cwd
                                                                                     : project;
}

environments::Environment& Workplace::For(const std::string& tool, const Json& input) const {
  if (tool == "Bash") return containment && containment->IsLeftBy(input) ? *here : *environment;
  const auto holds = [&](const std::filesystem::path& folder) {
    return IsWithin(PathOfCall(input), folder) &&
           IsWithin(RealPath(PathOfCall(input)), RealPath(folder));
  };
  return tool == "Read" && std::ranges::any_of(memory_folders, holds) ? *here : *environment;
}

environments::Launch Workplace::LaunchOf(const std::string& session_id, Command command,
                                         std::vector<std::string> secrets) const {
  if (!is_local())
    std::erase_if(command.environment,
                  [](const auto& each) { return NamesProviderKey(each.first); });
  return {std::move(command.arguments),
          command.directory,
          std::move(command.environment),
          true,
          {command.not_inherited.begin(), command.not_inherited.end()},
          std::move(secrets),
          session_id,
          runs.contains(session_id) ? runs.at(session_id) : 0};
}

Task<Result<rules::FileView>> Workplace::Look(
    Host& host, const ToolCheck& call, const std::filesystem::path& home,
    const std::function<std::set<std::string>()>& more) const {
  const SessionInfo& session = host.session();
  // The first edition recorded no look, and a backtest records nothing.
  if (session.edition < 2 || (!session.is_recorded && session.performs_effects))
    co_return rules::FileView::Direct();
  if (!rules::NamesPaths(call.tool, call.input, call.cwd, home))
    co_return rules::FileView(rules::PathFacts());
  // A file's content has no bearing, and may be large.
  Json input = Json::object();
  for (const char* key : {"command", "file_path", "notebook_path", "path", "filePath"}) {
    if (call.input.contains(key)) input[key] = call.input[key];
  }
  const auto look = [&]() -> Task<Result<Json>> {
    const std::set<std::string> paths = more();
    BOOST_OUTCOME_CO_TRY(
        const rules::PathFacts facts,
        co_await For(call.tool, call.input)
            .Ask(environments::LookAtPaths{
                call.tool, input, call.cwd, home, {paths.begin(), paths.end()}, RootFor(session)}));
    co_return ToJson(facts);
  };
  BOOST_OUTCOME_CO_TRY(
      const Json seen,
      co_await host.Perform({"paths.look", {{"input", input}, {"cwd", call.cwd}}, true, look}));
  BOOST_OUTCOME_CO_TRY(const rules::PathFacts facts, FromJson<rules::PathFacts>(seen));
  co_return rules::FileView(facts);
}

Task<Result<rules::FileView>> Workplace::Look(Host& host, const ToolCheck& call,
                                              const rules::Policy& policy) const {
  co_return co_await Look(host, call, policy.home, [&] { return policy.PathsToResolve(call.cwd); });
}

rules::Policy Placed(const rules::Policy& policy, const environments::Layout& layout) {
  if (layout.root.empty()) return policy;
  // The local root is only another spelling of the policy's.
  const bool has_moved = layout.kind != environments::kLocal;
  rules::Policy placed =
      has_moved
          ? policy.MovedTo(layout.root,
                           layout.home.empty() ? policy.home : std::filesystem::path(layout.home))
          : policy;
  placed.scratch = layout.scratch;
  return placed;
}

const std::string& PathOfCall(const Json& input) {
  for (const char* key : {"file_path", "notebook_path"}) {
    if (input.contains(key)) return StringMember(input, key);
  }
  return StringMember(input, "path");
}

}  // namespace modrail::mods
