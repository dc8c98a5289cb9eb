#include "mods/workspace/workspace.hpp"

#include "modrail/base/text.hpp"
#include "modrail/mods/builtin.hpp"
#include "mods/workspace/tools.hpp"

namespace modrail::mods {
namespace workspace {
namespace {

// A subagent's session finds the workplace as its parent's has it.
void Furnish(const Setup& setup, const SessionInfo& session) {
  const auto workplace = Workplace::Of(session);
  if (setup.furnish && session.edition >= 2 && workplace->project.empty())
    setup.furnish(session, *workplace);
}

void RegisterAll(const Setup& setup, Registrar& on, const Json& given) {
  const SessionInfo& session = on.session();
  Furnish(setup, session);
  const auto attempts = Attempts::Register(on);
  RegisterBash(on, ReadOptions<Options>(given), attempts);
  RegisterFileTools(on, setup.policy_of, attempts);
  if (setup.furnish && session.edition >= 2) RegisterTenancy(on);
}

// Containment that cannot be had keeps the session from opening.
Task<Result<RegisterFunction>> CheckEnvironment(const Setup& setup, const SessionInfo& session,
                                                const Json&) {
  Furnish(setup, session);
  if (session.agent) co_return RegisterFunction();
  const Result<void> checked = co_await Workplace::Of(session)->environment->Check();
  if (checked) co_return RegisterFunction();
  co_return Error{ErrorCode::kMiswired,
                  Concat("the environment ", setup.environment,
                         " cannot be had, so nothing was run: ", checked.error().message)};
}

}  // namespace

Json ObjectSchema(std::string_view properties, std::vector<std::string> required) {
  // To parse them at each opening would take a tenth of a backtest of short sessions.
  thread_local std::map<std::string, Json, std::less<>> parsed;
  if (!parsed.contains(properties))
    parsed.emplace(
        properties,
        ParseSchema(Concat(R"({"type": "object", "properties": )", properties, "}")).value());
  Json schema = parsed.find(properties)->second;
  schema.update({{"required", std::move(required)}, {"additionalProperties", false}});
  return schema;
}

Mod MakeMod(Json options, Setup setup) {
  Mod mod{kWorkspaceMod, std::bind_front(RegisterAll, setup), std::move(options)};
  if (setup.environment != environments::kLocal)
    mod.load = std::bind_front(CheckEnvironment, std::move(setup));
  return mod;
}

}  // namespace workspace

Mod Workspace(Json options) { return workspace::MakeMod(std::move(options), {}); }

}  // namespace modrail::mods
