#include "mods/permissions/question.hpp"

#include "mods/common/claude/mcp.hpp"
#include "mods/common/names.hpp"
#include "mods/common/standard_tools.hpp"
#include "mods/common/workplace.hpp"
#include "rules/footprint.hpp"
#include "rules/tool_names.hpp"

namespace modrail::mods::permissions {
namespace {

struct UpdatesOfPerson {
  std::set<Json> all;
};

bool IsAllowedWith(rules::Policy policy, Host& host, const PermissionRequest& request,
                   const std::vector<std::string>& more) {
  // A rule answers only what the rules have asked.
  if (request.asked_by != kPermissionsMod || !MayBeSpared(host, request)) return false;
  // UpdateOfPerson would make another rule of it than the one that is shown and saved.
  const auto is_unclosed = [](const std::string& rule) {
    return rule.find('(') != std::string::npos && !rule.ends_with(')');
  };
  if (std::ranges::any_of(more, is_unclosed)) return false;
  const std::set<Json>& given = host.session().Shared<UpdatesOfPerson>()->all;
  if (given.empty() && more.empty()) return false;
  for (const Json& update : given) (void)policy.Update(update);
  if (!policy.Update(UpdateOfPerson(more))) return false;
  const bool sees_files = Workplace::Of(host.session())->is_local() || policy.containment;
  const rules::Ruling ruling =
      policy.Judge({request.tool, request.tool_use_id, request.input, false, host.cwd()},
                   sees_files ? rules::FileView::Direct() : rules::FileView(rules::PathFacts()));
  // What lies within a command's reach is not looked at here.
  return ruling.answer.decision == Decision::kAllow && ruling.reaches.empty();
}

Task<std::optional<Result<std::string>>> FileToBeChanged(Host& host,
                                                         const PermissionRequest& request) {
  if (request.tool != "Write" && request.tool != "Edit") co_return std::nullopt;
  environments::AccessFiles<FsRead> read{.cwd = host.cwd()};
  read.event.path = PathOfCall(request.input);
  const auto workplace = Workplace::Of(host.session());
  environments::Environment& where = workplace->For(request.tool, request.input);
  if (&where == workplace->here.get())
    read.log_files.assign(host.session().log_files.begin(), host.session().log_files.end());
  co_return co_await where.Ask(std::move(read));
}

Task<std::map<std::string, std::string>> LinksFollowed(Host& host, const PermissionRequest& request,
                                                       std::filesystem::path home) {
  std::map<std::string, std::string> links;
  if (!rules::NamesPaths(request.tool, request.input, host.cwd(), home)) co_return links;
  const auto workplace = Workplace::Of(host.session());
  const environments::LookAtPaths look{request.tool, request.input, host.cwd(), home};
  const auto facts = co_await workplace->For(request.tool, request.input).Ask(look);
  if (!facts) co_return links;
  const rules::Footprint footprint = rules::FootprintOf(request.tool, request.input, host.cwd(),
                                                        home, rules::FileView(facts.value()));
  for (const rules::Access& access : footprint.accesses) {
    const bool is_device = access.named.native().starts_with("/dev/");
    if (access.own && !is_device && access.real / "" != access.named.lexically_normal() / "")
      links[access.named] = access.real;
  }
  co_return links;
}

}  // namespace

bool NeedsPerson(const PermissionRequest& request) {
  return request.reason.find(kNeedsPerson) != std::string::npos;
}

bool IsForPerson(const Host& host, const PermissionRequest& request) {
  return rules::AsksThePerson(request.tool) && IsStandardTool(host.session(), request.tool);
}

bool MayBeSpared(const Host& host, const PermissionRequest& request) {
  return !NeedsPerson(request) && !IsForPerson(host, request);
}

Json UpdateOfPerson(const std::vector<std::string>& rules) {
  Json entries = Json::array();
  for (const std::string& rule : rules) {
    const std::size_t open = rule.find('(');
    Json& entry = entries.emplace_back(Json{{"toolName", rule.substr(0, open)}});
    if (open != std::string::npos)
      entry["ruleContent"] = rule.substr(open + 1, rule.size() - open - 2);
  }
  return {{"type", "addRules"}, {"behavior", "allow"}, {"rules", entries}, {"by_user", true}};
}

void ShareUpdate(const SessionInfo& session, const Json& update) {
  if (Member(update, "by_user") == true) session.Shared<UpdatesOfPerson>()->all.insert(update);
}

Task<ApprovalChoice> PutQuestion(const ApprovalDialogue::Ask& approver, Host& host,
                                 const rules::Policy& policy, const PermissionRequest& request) {
  const auto workplace = Workplace::Of(host.session());
  const std::optional<AgentIdentity>& agent = host.session().agent;
  auto file = co_await FileToBeChanged(host, request);
  auto links = co_await LinksFollowed(host, request, policy.home);
  const ApprovalQuestion question{.request = request,
                                  .agent_type = agent ? std::optional(agent->type) : std::nullopt,
                                  .root = policy.root,
                                  .cwd = host.cwd(),
                                  .home = policy.home,
                                  .project = host.session().root,
                                  .secrets = host.secrets(),
                                  .file = std::move(file),
                                  .links = std::move(links),
                                  .may_be_always = MayBeSpared(host, request),
                                  .is_allowed_with = [&](const std::vector<std::string>& rules) {
                                    return IsAllowedWith(policy, host, request, rules);
                                  }};
  ApprovalChoice choice = co_await approver(question);
  if (choice.approval == Approval::kNo) co_return choice;
  // At once, for the questions that wait behind this one.
  if (!choice.rules.empty()) ShareUpdate(host.session(), UpdateOfPerson(choice.rules));
  if (choice.save) {
    co_await workplace->environment->BeginOutsideWork(choice.settings_file);
    choice.save();
    co_await workplace->environment->EndOutsideWork();
  }
  co_return choice;
}

}  // namespace modrail::mods::permissions
