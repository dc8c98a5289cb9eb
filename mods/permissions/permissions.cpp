#include "mods/permissions/permissions.hpp"

#include <re2/re2.h>

#include "modrail/base/codec.hpp"
#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "modrail/events/secrets.hpp"
#include "mods/common/put_off_questions.hpp"
#include "mods/common/session_modes.hpp"
#include "mods/common/standard_tools.hpp"
#include "mods/common/workplace.hpp"
#include "mods/permissions/question.hpp"
#include "rules/tool_names.hpp"

namespace modrail::mods::permissions {
namespace {

// What "always" holds for: the same command, file or host, or else the same tool.
std::string AlwaysKey(const Host& host, const PermissionRequest& request) {
  std::string subject =
      request.tool == "Bash" ? StringMember(request.input, "command") : PathOfCall(request.input);
  static const RE2 authority("://([^/?#]*)");
  if (request.tool == "WebFetch" && IsStandardTool(host.session(), request.tool))
    RE2::PartialMatch(StringMember(request.input, "url"), authority, &subject);
  // A yes to a contained command is none to more.
  for (const char* key : {rules::kLeaveSandboxKey, rules::kMoreHostsKey}) {
    if (request.tool == "Bash" && request.input.contains(key))
      subject += Concat("\n", key, DumpJson(request.input[key]));
  }
  return "always:" +
         Sha256({request.tool, "\n", request.asked_by, "\n", MaskSecrets(subject, host.secrets())});
}

// Whoever has loaded a mod lets it run any program, and so also call a server.
bool IsMadeByMcpCall(const ToolCheck& call) { return call.by_mcp_call == true && !call.hook; }

Json UpdateOfMode(rules::Mode mode) { return {{"type", "setMode"}, {"mode", NameOf(mode)}}; }

Json RecordOfChoice(const ApprovalChoice& choice) {
  Json answer{{"user", ToJson(choice.approval)}};
  if (choice.approval == Approval::kNo) {
    if (!choice.reason.empty()) answer["reason"] = choice.reason;
    return answer;
  }
  if (!choice.rules.empty()) answer["update"] = UpdateOfPerson(choice.rules);
  if (choice.accepts_edits) answer["update"] = UpdateOfMode(rules::Mode::kAcceptEdits);
  if (choice.updated_input) answer["updated_input"] = *choice.updated_input;
  return answer;
}

std::string WhyUnjudged(const Error& error) {
  return "its paths could not be looked up: " + error.message;
}

Task<rules::Policy> WithCommandLimits(rules::Policy policy, Host& host) {
  if (policy.denied_by_command.empty()) co_return policy;
  const StateValue entries = (co_await host.GetState(kGrantsKey, kCommandsMod)).value();
  for (const auto& [entry, rules] : policy.denied_by_command) {
    if (std::count(entries.value.begin(), entries.value.end(), entry) != 0)
      policy.deny.insert(policy.deny.end(), rules.begin(), rules.end());
  }
  co_return policy;
}

class Guard {
 public:
  Guard(const SessionInfo& session, rules::Policy policy, std::vector<rules::Rule> saved,
        ApprovalDialogue::Ask approver)
      : policy_(std::move(policy)),
        saved_(std::move(saved)),
        approver_(std::move(approver)),
        workplace_(Workplace::Of(session)),
        looks_by_effect_(session.edition >= 2 &&
                         (session.is_recorded || !session.performs_effects)) {}

  // It cannot wait for a look at the files, so it goes by the call's text, and LookOnceMore does
  // the rest.
  std::optional<std::string> Veto(const ToolCheck& call) const {
    return policy_.Forbids(
        call, looks_by_effect_ ? rules::FileView(rules::PathFacts()) : rules::FileView::Direct());
  }

  // A link may have changed while the call waited for an approval, or a mod may have skipped Check.
  Task<ToolOutcome> LookOnceMore(Host& host, const ToolRun& run, Next<ToolRun> next) const {
    if (!looks_twice_) co_return co_await next(run);
    const ToolCheck call{run.tool, run.tool_use_id, run.input, false, host.cwd()};
    const auto files = co_await workplace_->Look(host, call, policy_);
    if (!files) co_return ToolRun::Deny(WhyUnjudged(files.error()));
    if (auto reason = policy_.Forbids(call, files.value()))
      co_return ToolRun::Deny(std::move(*reason));
    co_return co_await next(run);
  }

  // The change follows from the tool's recorded result, so a crash cannot part the two.
  Task<ToolOutcome> FollowPlanTool(Host& host, const ToolRun& run, Next<ToolRun> next) {
    ToolOutcome outcome = co_await next(run);
    const bool enters = run.tool == rules::kEnterPlanTool;
    if (outcome.ok() && IsStandardTool(host.session(), run.tool) &&
        enters != (policy_.mode == rules::Mode::kPlan))
      co_await Update(host, std::vector(1, UpdateOfMode(enters ? rules::Mode::kPlan
                                                               : policy_.mode_after_plan)));
    co_return outcome;
  }

  std::optional<ToolOffer::Answer> Offer(const ToolOffer& offer) const {
    const bool hidden = std::ranges::any_of(policy_.deny, [&](const rules::Rule& rule) {
      return rule.is_bare() && rule.MatchesCall(offer.tool, {});
    });
    return hidden ? std::optional(ToolOffer::Answer{false}) : std::nullopt;
  }

  // A mod may have changed the type since the Agent call was judged, or made no such call.
  std::optional<AgentSpawn::Answer> Spawn(const AgentSpawn& spawn) const {
    if (spawn.origin == kHooksMod) return std::nullopt;
    Json input{{"subagent_type", spawn.subagent_type}};
    if (spawn.model) input["model"] = *spawn.model;
    const auto reason = policy_.Forbids({"Agent", spawn.tool_use_id, input, true, policy_.root});
    return reason ? std::optional(AgentSpawn::Deny(*reason)) : std::nullopt;
  }

  Task<Observed> Open(Host& host, const SessionOpen& event, Next<SessionOpen> next) {
    // An effect, so that a replay asks where the run did.
    const auto look = [this]() -> Task<Result<Json>> {
      Json found{{"found", approver_ != nullptr}};
      if (DeniesPaths()) found["looks_twice"] = true;
      for (const rules::Rule& rule : saved_) found["saved"].push_back(rule.text());
      co_return found;
    };
    const Json given = (co_await host.Perform({"approver.find", nullptr, true, look})).value();
    // A log of 0.1 has the bare answer, and no record of what its commands could reach.
    can_ask_ = (given.is_object() ? given["found"] : given) == true;
    policy_.judges_reads = given.is_object() || host.session().performs_effects;
    if (!policy_.judges_reads) policy_.KeepToFirstEdition();
    if (host.session().edition < 2) policy_.session_id = host.session().id;
    policy_.log_files = host.session().log_files;
    policy_.replaced_tools = ReplacedTools(host.session());
    updates_ = (co_await host.GetState(kUpdatesKey)).value().value;
    looks_twice_ = looks_by_effect_ && Member(given, "looks_twice") == true;
    DropRulesSavedSince(Member(given, "saved"));
    for (const Json& update : updates_) {
      (void)Apply(update);
      ShareUpdate(host.session(), update);
    }
    if (!host.session().agent) host.session().Shared<SessionModes>()->is_attended = can_ask_;
    PublishMode(host.session());
    const Observed answer = co_await next(event);
    policy_ = Placed(policy_, workplace_->layout);
    co_return answer;
  }

  Task<ToolCheck::Answer> Check(Host& host, const ToolCheck& call, Next<ToolCheck> next) {
    ToolCheck judged = call;
    // Whoever configured a hook that calls a tool has approved that call.
    if (call.requested_by == kHooksMod || IsMadeByMcpCall(call)) judged.hook = Decision::kAllow;
    std::optional<rules::Policy> limited;
    if (!policy_.denied_by_command.empty() && policy_.judges_reads && call.tool == "Bash")
      limited = co_await WithCommandLimits(policy_, host);
    const rules::Policy& policy = limited ? *limited : policy_;
    ToolCheck::Answer verdict = co_await Settle(host, policy, judged);
    if (verdict.decision == Decision::kAsk) {
      const rules::Policy granted = co_await WithCommandGrants(policy, host);
      if (granted.allow.size() > policy.allow.size())
        verdict = co_await Settle(host, granted, judged);
    }
    if (verdict.decision == Decision::kDeny) co_return verdict;
    // Beneath are a hook's ask, and whatever other mods have to say.
    const ToolCheck::Answer beneath = co_await next(call);
    if (beneath.decision != Decision::kAllow ||
        (verdict.decision == Decision::kAllow && !verdict.reason))
      verdict = beneath;
    if (policy_.mode == rules::Mode::kDontAsk && verdict.decision != Decision::kAllow &&
        verdict.decision != Decision::kDeny) {
      co_return ToolCheck::Deny(Concat("it needs approval (",
                                       verdict.reason.value_or("a hook asked"),
                                       "), and the mode is dontAsk"));
    }
    co_return verdict;
  }

  Task<PermissionRequest::Answer> Request(Host& host, const PermissionRequest& request,
                                          Next<PermissionRequest> next) {
    using Stage = PutOffQuestions::Stage;
    const std::optional<Stage> stage = PutOffQuestions::StageOf(host, request.tool_use_id);
    if (stage == Stage::kPerson) co_return co_await EndSecondPass(host, request);
    PermissionRequest::Answer answer = co_await next(request);
    // A hook that allows everything has answered no question, and read no plan.
    const bool is_for_person = IsForPerson(host, request);
    if (answer.allow == true && (NeedsPerson(request) || (is_for_person && !answer.updated_input)))
      answer = {.halt = answer.halt};
    if (answer.allow == true) co_await Update(host, answer.updated_permissions);
    if (answer.allow == true && answer.updated_input && !is_for_person) {
      // What was approved is not what was asked about, so ask rules get another look.
      const ToolCheck changed{request.tool, request.tool_use_id, *answer.updated_input,
                              false,        host.cwd(),          Decision::kAllow};
      const ToolCheck::Answer verdict = co_await Settle(host, policy_, changed);
      if (verdict.decision == Decision::kAsk && *answer.updated_input != request.input) {
        co_return PermissionRequest::Deny("a hook changed the input, and then " +
                                          verdict.reason.value_or(""));
      }
    }
    if (answer.allow || answer.halt) co_return answer;
    if (!stage) co_return co_await AskPerson(host, request);
    PutOffQuestions::Set(host.session(), request.tool_use_id, Stage::kUnsettled);
    co_return answer;
  }

 private:
  bool DeniesPaths() const { return std::ranges::any_of(policy_.deny, &rules::Rule::is_path); }

  void PublishMode(const SessionInfo& session) const {
    if (session.edition >= 2 && !policy_.rules_alone)
      session.Shared<SessionModes>()->by_session[session.id] = NameOf(policy_.mode);
  }

  void DropRulesSavedSince(const Json& saved_then) {
    for (const rules::Rule& saved : saved_) {
      if (std::count(saved_then.begin(), saved_then.end(), saved.text()) != 0) continue;
      std::erase_if(policy_.allow, [&](const rules::Rule& rule) {
        return rule.text() == saved.text() && rule.source() == saved.source();
      });
    }
  }

  Result<void> Apply(const Json& update) {
    const bool denied_paths = DeniesPaths();
    Result<void> applied = policy_.Update(update);
    if (looks_by_effect_ && !denied_paths && DeniesPaths()) looks_twice_ = true;
    return applied;
  }

  // Links change, and so does what lies within a command's reach, so each look is an effect.
  Task<ToolCheck::Answer> Settle(Host& host, const rules::Policy& policy,
                                 const ToolCheck& call) const {
    const auto files = co_await workplace_->Look(host, call, policy);
    if (!files) co_return ToolCheck::Deny(WhyUnjudged(files.error()));
    const rules::Ruling ruling = policy.Judge(call, files.value());
    if (!ruling.vouched_path.empty())
      workplace_->vouched[Concat(host.session().id, "/", call.tool_use_id)] = {
          PathOfCall(call.input), ruling.vouched_path};
    if (ruling.reaches.empty()) co_return ruling.answer;
    const auto look = [&]() -> Task<Result<Json>> {
      const environments::LookWithinReach asked{{std::make_shared<const rules::Policy>(policy)},
                                                call};
      const auto objection = co_await workplace_->For(call.tool, call.input).Ask(asked);
      co_return objection ? ToJson(objection.value()) : Json(WhyUnjudged(objection.error()));
    };
    const Json request{{"input", call.input}, {"cwd", call.cwd}};
    const Json objection = (co_await host.Perform({"reach.look", request, true, look})).value();
    co_return objection.is_string() ? ToolCheck::Ask(objection) : ruling.answer;
  }

  // The policy, with the tools that the running slash command allows.
  Task<rules::Policy> WithCommandGrants(rules::Policy granted, Host& host) const {
    const StateValue grants = (co_await host.GetState(kGrantsKey, kCommandsMod)).value();
    for (const Json& text : grants.value) {
      auto rule =
          rules::Rule::Parse(text, rules::Stance::kPermits,
                             {policy_.root, policy_.root, policy_.home}, "the slash command");
      if (rule && !policy_.rules_locked) granted.allow.push_back(std::move(rule).value());
    }
    co_return granted;
  }

  Task<> Update(Host& host, const std::vector<Json>& updates) {
    for (Json update : updates) {
      if (StringMember(update, "type") == "setMode" && host.session().edition >= 2)
        update["under"] = policy_.mode_choice;
      if (const auto applied = Apply(update); applied) {
        updates_.push_back(update);
      } else {
        host.ReportFailure(PermissionRequest::kName,
                           "a hook's updatedPermissions is ignored: " + applied.error().message,
                           false);
      }
    }
    PublishMode(host.session());
    if (!updates.empty()) (co_await host.SetState(kUpdatesKey, updates_)).value();
  }

  Task<PermissionRequest::Answer> EndSecondPass(Host& host, const PermissionRequest& request) {
    const auto granted = PutOffQuestions::GrantedWith(host.session(), request.tool_use_id);
    if (granted.empty()) co_return co_await AskPerson(host, request);
    co_await Update(host, granted);
    co_return PermissionRequest::Allow();
  }

  Task<PermissionRequest::Answer> AskPerson(Host& host, const PermissionRequest& request) {
    const std::string always = AlwaysKey(host, request);
    if ((co_await host.GetState(always)).value().value == true && MayBeSpared(host, request))
      co_return PermissionRequest::Allow();
    if (policy_.denies_asks || policy_.mode == rules::Mode::kDontAsk) {
      co_return PermissionRequest::Deny(
          Concat("it needs approval (", request.reason, "), and there is nobody to ask",
                 request.reason == rules::kNoRule
                     ? ". The user can add an allow rule, or choose a --permission-mode"
                     : ""));
    }
    if (!can_ask_) co_return PermissionRequest::Answer();
    const auto ask = [&]() -> Task<Result<Json>> {
      co_return RecordOfChoice(co_await PutQuestion(approver_, host, policy_, request));
    };
    const Json given = (co_await host.Perform({"approval", ToJson(request), true, ask})).value();
    // A log of 0.1 has the bare word, and its later records name this mod in the user's place.
    const Approval approval = FromJson<Approval>(given.is_object() ? given["user"] : given).value();
    if (approval == Approval::kAlways) (co_await host.SetState(always, true)).value();
    if (const Json& update = Member(given, "update"); update.is_object())
      co_await Update(host, std::vector(1, update));
    const std::string& reason = StringMember(given, "reason");
    PermissionRequest::Answer answer =
        approval == Approval::kNo
            ? PermissionRequest::Deny(Concat(kUserSaidNo, reason.empty() ? "" : ": ", reason))
            : PermissionRequest::Allow();
    if (given.is_object()) answer.by_user = true;
    if (given.contains("updated_input")) answer.updated_input = given["updated_input"];
    co_return answer;
  }

  rules::Policy policy_;
  std::vector<rules::Rule> saved_;
  ApprovalDialogue::Ask approver_;
  std::shared_ptr<Workplace> workplace_;
  bool looks_by_effect_;
  bool looks_twice_ =
      false;  // As recorded, so that a replay under other rules asks for the same effects.
  bool can_ask_ = false;
  Json updates_;
};

}  // namespace

Task<rules::Policy> PolicyInForce(rules::Policy policy, Host& host) {
  const StateValue updates = (co_await host.GetState(kUpdatesKey, kPermissionsMod)).value();
  for (const Json& update : updates.value) (void)policy.Update(update);
  co_return co_await WithCommandLimits(Placed(policy, Workplace::Of(host.session())->layout), host);
}

Mod MakeMod(rules::Policy policy, std::vector<rules::Rule> saved, ApprovalDialogue::Ask approver) {
  return {kPermissionsMod, [policy = std::move(policy), saved = std::move(saved),
                            approver = std::move(approver)](Registrar& on, const Json&) {
            const auto guard = std::make_shared<Guard>(on.session(), policy, saved, approver);
            on.Veto(std::bind_front(&Guard::Veto, guard));
            on.Event<ToolOffer>(std::bind_front(&Guard::Offer, guard));
            on.Event<AgentSpawn>(std::bind_front(&Guard::Spawn, guard));
            on.Event<SessionOpen>(std::bind_front(&Guard::Open, guard));
            on.Event<ToolCheck>(std::bind_front(&Guard::Check, guard));
            on.Event<PermissionRequest>(std::bind_front(&Guard::Request, guard));
            on.Event<ToolRun>(std::bind_front(&Guard::LookOnceMore, guard));
            on.Event<ToolRun>({{"tool", {rules::kEnterPlanTool, rules::kExitPlanTool}}},
                              std::bind_front(&Guard::FollowPlanTool, guard));
          }};
}

}  // namespace modrail::mods::permissions
