#include "mods/plan_mode/plan_mode.hpp"

#include "modrail/base/text.hpp"
#include "mods/common/session_modes.hpp"
#include "mods/common/standard_tools.hpp"
#include "rules/tool_names.hpp"

namespace modrail::mods::plan_mode {
namespace {

using rules::kEnterPlanTool;
using rules::kExitPlanTool;

constexpr const char* kWhatPlanModeIs =
    "The session is in plan mode: you may read and search, and nothing can be changed. ";

bool IsPlanning(const Host& host) { return SessionModes::Of(host.session()) == "plan"; }

// An effect, since a call that has ended the mode is checked again after a crash.
Task<bool> WasPlanning(Host& host) {
  const auto look = [&]() -> Task<Result<Json>> { co_return Json(IsPlanning(host)); };
  const Result<Json> found = co_await host.Perform({"mode.look", nullptr, true, look});
  co_return found ? found.value() == true : IsPlanning(host);
}

class Planner {
 public:
  explicit Planner(Setup setup) : setup_(setup) {}

  // An unattended run is not led into a mode that only a person can end. The offer does not follow
  // the mode otherwise, since each change of the tools costs the provider's cache.
  Task<ToolOffer::Answer> Offer(Host& host, const ToolOffer& offer, Next<ToolOffer> next) const {
    const bool is_wanted =
        host.session().Shared<SessionModes>()->is_attended ||
        (offer.tool == kExitPlanTool && (setup_.starts_in_plan_mode || IsPlanning(host)));
    if (!setup_.may_approve || !is_wanted) co_return ToolOffer::Answer{false};
    co_return co_await next(offer);
  }

  Task<PromptSubmit::Answer> Remind(Host& host, const PromptSubmit& prompt,
                                    Next<PromptSubmit> next) const {
    PromptSubmit::Answer answer = co_await next(prompt);
    if (answer.text && IsPlanning(host)) answer.context.push_back(Advice());
    co_return answer;
  }

  // A hook that allows every call has approved no plan. One that hands the input back has.
  Task<PreToolUse::Answer> Note(Host&, const PreToolUse& call, Next<PreToolUse> next) {
    const PreToolUse::Answer answer = co_await next(call);
    proposals_[call.tool_use_id] = {StringMember(call.input, "plan"),
                                    answer.decision == Decision::kAllow && answer.updated_input};
    co_return answer;
  }

  Task<ToolCheck::Answer> Check(Host& host, const ToolCheck& call, Next<ToolCheck> next) {
    if (!co_await WasPlanning(host))
      co_return ToolCheck::Deny("the session is not in plan mode, so go on with the work");
    const ToolCheck::Answer beneath = co_await next(call);
    if (beneath.decision != Decision::kAllow || proposals_[call.tool_use_id].is_approved)
      co_return beneath;
    co_return ToolCheck::Ask("a plan needs the user's approval");
  }

  Task<ToolResult> Enter(Host&, const ToolInvocation&) const {
    co_return ToolResult::Success(Advice(), {{"message", Advice()}});
  }

  Task<ToolResult> Exit(Host&, const ToolInvocation& call) {
    const std::string& plan = StringMember(call.input, "plan");
    const auto proposal = proposals_.extract(call.tool_use_id);
    const bool is_edited = proposal && proposal.mapped().plan != plan;
    co_return ToolResult::Success(
        Concat("The plan is approved, and plan mode has ended. Carry it out",
               is_edited ? " as it was edited:\n\n" + plan : "."),
        {{"plan", plan}, {"isAgent", false}});
  }

 private:
  struct Proposal {
    std::string plan;  // As the model wrote it.
    bool is_approved = false;
  };

  std::string Advice() const {
    return Concat(kWhatPlanModeIs,
                  setup_.may_approve
                      ? "If the task takes changes, work out a plan, and give it to ExitPlanMode."
                      : "If the task takes changes, answer with a plan.");
  }

  Setup setup_;
  std::map<std::string, Proposal> proposals_;  // By call.
};

void RegisterPlanner(Setup setup, Registrar& on, const Json&) {
  if (on.session().edition < 2 || on.session().agent) return;
  const auto planner = std::make_shared<Planner>(setup);
  AddStandardTool(
      on, {.name = kEnterPlanTool,
           .description = "Keeps you to reading until the user approves a plan. For large changes "
                          "whose approach is open.",
           .input_schema = {{"type", "object"}, {"properties", Json::object()}},
           .read_only = true,
           .run = std::bind_front(&Planner::Enter, planner)});
  AddStandardTool(
      on, {.name = kExitPlanTool,
           .description =
               "Shows the user your whole plan, in Markdown. If they approve it, plan mode ends.",
           .input_schema = {{"type", "object"},
                            {"properties", {{"plan", {{"type", "string"}, {"minLength", 1}}}}},
                            {"required", Json::array({"plan"})}},
           .read_only = true,
           .run = std::bind_front(&Planner::Exit, planner)});
  on.Event<ToolOffer>({{"tool", {kEnterPlanTool, kExitPlanTool}}},
                      IfStandard<ToolOffer>(std::bind_front(&Planner::Offer, planner)));
  on.Event<PromptSubmit>(std::bind_front(&Planner::Remind, planner));
  on.Event<PreToolUse>({{"tool", kExitPlanTool}},
                       IfStandard<PreToolUse>(std::bind_front(&Planner::Note, planner)));
  on.Event<ToolCheck>({{"tool", kExitPlanTool}},
                      IfStandard<ToolCheck>(std::bind_front(&Planner::Check, planner)));
}

}  // namespace

Mod MakeMod(Setup setup) { return {"builtin-plan-mode", std::bind_front(RegisterPlanner, setup)}; }

}  // namespace modrail::mods::plan_mode
