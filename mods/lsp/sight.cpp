#include "mods/lsp/sight.hpp"

#include "mods/common/workplace.hpp"
#include "platform/files.hpp"
#include "rules/path_judge.hpp"

namespace modrail::mods::lsp {

Task<Result<Sights>> SightsOf(const SessionInfo& session, const rules::Policy& policy,
                              std::string cwd, std::set<std::string> paths) {
  Sights sights;
  if (paths.empty()) co_return sights;
  std::set<std::string> more = policy.PathsToResolve(cwd);
  more.insert(paths.begin(), paths.end());
  const environments::LookAtPaths look{"Read",      {{"file_path", cwd}},       cwd,
                                       policy.home, {more.begin(), more.end()}, policy.root};
  BOOST_OUTCOME_CO_TRY(const rules::PathFacts facts,
                       co_await Workplace::Of(session)->environment->Ask(look));
  const rules::FileView files(facts);
  const rules::PathJudge judge(policy, cwd, files);
  for (const std::string& path : paths) {
    const ToolCheck read{"Read", "", {{"file_path", path}}, true, cwd};
    const Decision decision = policy.Judge(read, files).answer.decision;
    if (decision == Decision::kAllow) {
      sights[path] = Sight::kWhole;
    } else {
      const bool is_ruled_out = decision == Decision::kDeny ||
                                judge.RuledOut(rules::AccessTo(rules::Use::kRead, path, files));
      sights[path] = is_ruled_out ? Sight::kNone : Sight::kName;
    }
  }
  co_return sights;
}

std::string ShortPath(const std::string& path, const std::filesystem::path& cwd) {
  return IsWithin(path, cwd) ? std::filesystem::path(path).lexically_relative(cwd).string() : path;
}

}  // namespace modrail::mods::lsp
