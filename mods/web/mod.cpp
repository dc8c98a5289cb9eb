#include "modrail/base/text.hpp"
#include "mods/common/standard_tools.hpp"
#include "mods/web/bounds.hpp"
#include "mods/web/tools.hpp"
#include "mods/web/web.hpp"
#include "rules/tool_names.hpp"

namespace modrail::mods::web {
namespace {

class WebGuard {
 public:
  WebGuard(std::shared_ptr<const Setup> setup, const SessionInfo& session)
      : setup_(std::move(setup)), session_(session) {}

  // An effect, since a replay may be set up for another server. A script never searches.
  Task<Observed> Open(Host& host, const SessionOpen& event, Next<SessionOpen> next) {
    if (!host.model().empty() && !host.model().starts_with("script/")) {
      const auto look = [&]() -> Task<Result<Json>> {
        co_return Json(host.abilities().searches_web);
      };
      can_search_ = (co_await host.Perform({"search.find", nullptr, true, look})).value() == true;
    }
    co_return co_await next(event);
  }

  std::optional<ToolOffer::Answer> Offer(const ToolOffer& offer) const {
    const bool is_useless = setup_->is_cut_off || (offer.tool == "WebSearch" && !can_search_);
    return is_useless && IsStandardTool(session_, offer.tool)
               ? std::optional(ToolOffer::Answer{false})
               : std::nullopt;
  }

  std::optional<std::string> Veto(const ToolCheck& call) const {
    if (!rules::UsesTheWeb(call.tool) || !IsStandardTool(session_, call.tool)) return std::nullopt;
    if (setup_->is_cut_off)
      return R"(the environment has no network. The user can give it one with "environmentOptions": {"network": true})";
    if (call.tool == "WebSearch")
      return can_search_ ? std::nullopt
                         : std::optional<std::string>("this model's provider has no web search");
    const Result<Url> url = Url::Parse(StringMember(call.input, "url"));
    return url ? Bounds(setup_->policy).WhySandboxForbids(url.value()) : url.error().message;
  }

  // The connection is checked in any case. This spares a question whose yes would be in vain.
  Task<ToolCheck::Answer> Check(Host& host, const ToolCheck& call, Next<ToolCheck> next) const {
    const ToolCheck::Answer beneath = co_await next(call);
    const Result<Url> url = Url::Parse(StringMember(call.input, "url"));
    if (!url || beneath.decision == Decision::kDeny) co_return beneath;
    const Bounds bounds(co_await setup_->policy_of(host));
    if (const auto address = EvidentAddress(url.value())) {
      if (auto objection = bounds.WhyNotAt(url.value(), *address, /*is_of_this_machine=*/false))
        co_return ToolCheck::Deny(std::move(*objection));
    }
    if (beneath.decision != Decision::kAllow || !bounds.IsBeyondSandbox(url.value()))
      co_return beneath;
    co_return ToolCheck::Ask(
        Concat("the sandbox does not allow the host ", url.value().place.host));
  }

 private:
  std::shared_ptr<const Setup> setup_;
  const SessionInfo& session_;
  bool can_search_ = false;
};

}  // namespace

Mod MakeMod(Setup setup) {
  return {"builtin-web",
          [setup = std::make_shared<const Setup>(std::move(setup))](Registrar& on, const Json&) {
            if (on.session().edition < 2) return;
            const auto guard = std::make_shared<WebGuard>(setup, on.session());
            AddStandardTool(on, FetchTool(setup));
            AddStandardTool(on, SearchTool());
            on.Veto(std::bind_front(&WebGuard::Veto, guard));
            on.Event<SessionOpen>(std::bind_front(&WebGuard::Open, guard));
            on.Event<ToolOffer>({{"tool", {"WebFetch", "WebSearch"}}},
                                std::bind_front(&WebGuard::Offer, guard));
            on.Event<ToolCheck>({{"tool", "WebFetch"}},
                                IfStandard<ToolCheck>(std::bind_front(&WebGuard::Check, guard)));
          }};
}

}  // namespace modrail::mods::web
