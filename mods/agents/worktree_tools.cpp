#include "mods/agents/worktree_tools.hpp"

#include <algorithm>

#include <re2/re2.h>

#include "modrail/base/codec.hpp"
#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "mods/agents/git_worktree.hpp"
#include "mods/agents/worktree_fence.hpp"
#include "mods/common/session_modes.hpp"
#include "mods/common/standard_tools.hpp"
#include "mods/common/workplace.hpp"
#include "platform/files.hpp"

namespace modrail::mods::agents {
namespace {

constexpr const char* kEnterWorktreeTool = "EnterWorktree";
constexpr const char* kExitWorktreeTool = "ExitWorktree";
constexpr const char* kVisitKey = "visit";

// The main agent's stay in a worktree. Logs hold this, so its fields are permanent.
struct WorktreeVisit {
  Worktree worktree;
  std::string came_from;
  bool is_own = false;  // Whether this session has made it, and so may remove it.
  MODRAIL_FIELDS(WorktreeVisit, worktree, came_from, is_own)
};

Task<std::optional<WorktreeVisit>> PresentVisit(Host& host) {
  const StateValue noted = (co_await host.GetState(kVisitKey)).value();
  if (noted.value.is_null()) co_return std::nullopt;
  co_return FromJson<WorktreeVisit>(noted.value).value();
}

Result<std::string> NameOfWorktree(const Host& host, const ToolInvocation& call) {
  static const RE2 form(R"(\w[\w.-]*(/\w[\w.-]*)*)");
  constexpr std::size_t kLengthMax = 64;
  std::string name = StringMember(call.input, "name");
  if (name.empty())
    return "work-" + ShortDigest({host.session().id, call.tool_use_id}).substr(0, 8);
  if (name.size() > kLengthMax || !RE2::FullMatch(name, form))
    return Error{ErrorCode::kInvalidArgument,
                 Concat("a name has up to ", kLengthMax,
                        " letters, digits, _, . and -, in parts "
                        "between slashes, none of which begins with . or -")};
  std::ranges::replace(name, '/', '+');
  return name;
}

// The state has those that this session has made and not removed.
std::string KeyOfOwnWorktree(const std::string& path) {
  return "own-worktree/" + ShortDigest({path});
}

Task<Result<WorktreeVisit>> VisitByPath(Host& host, std::string path) {
  std::optional<Worktree> own = co_await NotedWorktree(host, KeyOfOwnWorktree(path));
  if (own && co_await IsFolderThere(host, path))
    co_return WorktreeVisit{.worktree = std::move(*own), .is_own = true};
  BOOST_OUTCOME_CO_TRY(Worktree listed, co_await ListedWorktree(host, std::move(path)));
  co_return WorktreeVisit{std::move(listed)};
}

Task<Result<WorktreeVisit>> VisitByName(Host& host, std::string name) {
  BOOST_OUTCOME_CO_TRY(std::optional<Worktree> worktree, co_await WorktreeFromHooks(host, name));
  if (worktree) co_return WorktreeVisit{.worktree = std::move(*worktree), .is_own = true};
  const std::string usual = PlaceOfWorktree(host, name);
  if (co_await IsFolderThere(host, usual)) co_return co_await VisitByPath(host, usual);
  BOOST_OUTCOME_CO_TRY(Worktree added, co_await AddWorktree(host, name));
  BOOST_OUTCOME_CO_TRY(co_await host.SetState(KeyOfOwnWorktree(usual), ToJson(added)));
  co_return WorktreeVisit{.worktree = std::move(added), .is_own = true};
}

Task<Result<WorktreeVisit>> BeginVisit(Host& host, const ToolInvocation& call) {
  const std::optional<WorktreeVisit> present = co_await PresentVisit(host);
  const std::string& path = StringMember(call.input, "path");
  if (!path.empty() && !StringMember(call.input, "name").empty())
    co_return Error{ErrorCode::kInvalidArgument, "give a name or a path, and not both"};
  if (present && path.empty())
    co_return Error{ErrorCode::kConflict, "you are in one already; call ExitWorktree first"};
  BOOST_OUTCOME_CO_TRY(std::string name, NameOfWorktree(host, call));
  auto finding = path.empty() ? VisitByName(host, std::move(name)) : VisitByPath(host, path);
  BOOST_OUTCOME_CO_TRY(WorktreeVisit visit, co_await std::move(finding));
  visit.came_from = present ? present->came_from : host.cwd().native();
  BOOST_OUTCOME_CO_TRY(co_await host.ChangeDirectory(visit.worktree.path));
  BOOST_OUTCOME_CO_TRY(co_await host.SetState(kVisitKey, ToJson(visit)));
  BOOST_OUTCOME_CO_TRY(co_await FenceIn(host, visit.worktree.path));
  co_return visit;
}

ToolResult ResultOnWorktree(const Worktree& worktree, const std::string& message, Json fields) {
  fields.update({{"worktreePath", worktree.path}, {"message", message}});
  if (!worktree.branch.empty()) fields["worktreeBranch"] = worktree.branch;
  return ToolResult::Success(message, std::move(fields));
}

Task<ToolResult> RunEnterWorktree(Host& host, const ToolInvocation& call) {
  const Result<WorktreeVisit> visit = co_await BeginVisit(host, call);
  if (!visit) co_return ToolResult::Failure("No worktree was entered: " + visit.error().message);
  const Worktree& worktree = visit.value().worktree;
  co_return ResultOnWorktree(
      worktree,
      Concat("You now work in the worktree ", worktree.InWords(), ". Change files only there."),
      Json::object());
}

bool AsksToRemove(const Json& input) { return Member(input, "action") == "remove"; }
bool AsksToDiscard(const Json& input) {
  return AsksToRemove(input) && Member(input, "discard_changes") == true;
}

Task<Result<void>> RemoveVisited(Host& host, WorktreeVisit visit, bool discards) {
  if (!visit.is_own)
    co_return Error{ErrorCode::kRefused, "this session did not make it, so you can only keep it"};
  if (discards) co_return co_await DiscardWorktree(host, visit.worktree);
  if (co_await IsUnused(host, visit.worktree))
    co_return co_await RemoveIfUnused(host, visit.worktree);
  co_return Error{ErrorCode::kRefused,
                  "it may hold work. Keep it, or set discard_changes if the user wants that lost"};
}

Task<ToolResult> RunExitWorktree(Host& host, const ToolInvocation& call) {
  const std::optional<WorktreeVisit> visit = co_await PresentVisit(host);
  if (!visit) co_return ToolResult::Failure("You have entered no worktree.");
  const bool removes = AsksToRemove(call.input);
  if (removes) {
    const Result<void> removed = co_await RemoveVisited(host, *visit, AsksToDiscard(call.input));
    if (!removed)
      co_return ToolResult::Failure("The worktree was not removed, and you are still in it: " +
                                    removed.error().message);
    (co_await host.SetState(KeyOfOwnWorktree(visit->worktree.path), Json())).value();
  }
  (co_await host.ChangeDirectory(visit->came_from)).value();
  (co_await host.SetState(kVisitKey, Json())).value();
  (co_await FenceIn(host, "")).value();
  Json fields{{"action", StringMember(call.input, "action")}, {"originalCwd", visit->came_from}};
  if (removes) fields["removed"] = true;
  co_return ResultOnWorktree(
      visit->worktree,
      Concat("You are back in ", visit->came_from, ". The worktree ",
             removes ? "is removed" : "stays at " + visit->worktree.InWords(), "."),
      std::move(fields));
}

void MakePathWhole(Json& input, const std::filesystem::path& cwd) {
  const std::string& path = StringMember(input, "path");
  if (!path.empty()) input["path"] = (cwd / path / "").lexically_normal().parent_path().native();
}

Task<ToolOffer::Answer> OfferInRepository(Host& host, const ToolOffer& offer,
                                          Next<ToolOffer> next) {
  if (!Workplace::Of(host.session())->is_in_repository) co_return ToolOffer::Answer{false};
  co_return co_await next(offer);
}

// Both tools count as read-only, so that only what the rules do not see otherwise is asked about.
Task<ToolCheck::Answer> CheckWorktreeTool(Host& host, const ToolCheck& call, Next<ToolCheck> next) {
  const std::string mode = SessionModes::Of(host.session());
  if (mode == "plan" && AsksToRemove(call.input))
    co_return ToolCheck::Deny("plan mode removes no worktree");
  const ToolCheck::Answer beneath = co_await next(call);
  if (beneath.decision != Decision::kAllow || mode == "bypassPermissions") co_return beneath;
  if (AsksToDiscard(call.input))
    co_return ToolCheck::Ask("it would remove the worktree with whatever work it holds");
  const std::string& path = StringMember(call.input, "path");
  if (!path.empty() && !IsWithin(path, PlaceOfWorktree(host, "")))
    co_return ToolCheck::Ask("it would move to a folder that is none of the agents' worktrees");
  co_return beneath;
}

void AddWorktreeTool(Registrar& on, Tool tool) {
  tool.read_only = tool.delegates = tool.runs_alone = tool.only_asks_host = true;
  AddStandardTool(on, std::move(tool));
}

}  // namespace

void RegisterWorktreeTools(Registrar& on) {
  AddWorktreeTool(
      on, {.name = kEnterWorktreeTool,
           .description = "Only if the user asks for a git worktree: moves you to a new one, or to "
                          "the one at `path`.",
           .input_schema = ParseSchema(R"json({"type": "object", "properties": {
             "name": {"type": "string"}, "path": {"type": "string"}}})json")
                               .value(),
           .run = RunEnterWorktree,
           .normalize = MakePathWhole});
  AddWorktreeTool(
      on,
      {.name = kExitWorktreeTool,
       .description = "Leaves the worktree that you have entered, and keeps or removes it.",
       .input_schema = ParseSchema(R"json({"type": "object", "required": ["action"], "properties": {
             "action": {"type": "string", "enum": ["keep", "remove"]},
             "discard_changes": {"type": "boolean"}}})json")
                           .value(),
       .run = RunExitWorktree});
  on.Event<ToolOffer>({{"tool", {kEnterWorktreeTool, kExitWorktreeTool}}},
                      IfStandard<ToolOffer>(OfferInRepository));
  on.Event<ToolCheck>({{"tool", {kEnterWorktreeTool, kExitWorktreeTool}}},
                      IfStandard<ToolCheck>(CheckWorktreeTool));
}

}  // namespace modrail::mods::agents
