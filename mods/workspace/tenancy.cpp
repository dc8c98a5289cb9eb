// The environment's life within one opening of a session.

#include <unistd.h>

#include "modrail/base/text.hpp"
#include "mods/common/prompt_parts.hpp"
#include "mods/workspace/tools.hpp"
#include "rules/git_files.hpp"

namespace modrail::mods::workspace {
namespace {

using environments::Layout;

constexpr const char* kRunIsOpenKey = "run_is_open";

std::string InWords(const Layout& layout) {
  if (layout.scratch.empty()) return layout.description;
  return Concat(layout.description, layout.description.empty() ? "" : " ",
                "Keep temporary files in your scratch folder, ", layout.scratch,
                ", which needs no approval. Commands have it as $MODRAIL_SCRATCH.");
}

class Tenancy {
 public:
  explicit Tenancy(const SessionInfo& session) : workplace_(Workplace::Of(session)) {}

  Task<Observed> Open(Host& host, const SessionOpen& event, Next<SessionOpen> next) {
    const auto describe = [this]() -> Task<Result<Json>> {
      const environments::Environment& environment = *workplace_->environment;
      Json described = ToJson(environment.Describe());
      if (environment.StartsAfresh()) described["starts_afresh"] = true;
      // Over SSH the folder here speaks for the one there.
      const std::string root = described["kind"] == "ssh" ? workplace_->project.native()
                                                          : StringMember(described, "root");
      if (!rules::RepositoryTop(root).empty()) described["is_in_repository"] = true;
      co_return described;
    };
    const Json described =
        (co_await host.Perform({"environment.open", nullptr, true, describe})).value();
    const Layout& layout = workplace_->layout = FromJson<Layout>(described).value();
    starts_afresh_ = described.contains("starts_afresh");
    workplace_->is_in_repository = described.contains("is_in_repository");
    const Json stored = (co_await host.GetState(kLayoutKey)).value().value;
    has_changed_ = stored != ToJson(layout);
    const std::string& kind = StringMember(stored, "kind");
    has_other_files_ = !kind.empty() && kind != layout.kind && kind != environments::kLocal &&
                       kind != environments::kSandbox;
    if (has_changed_) (co_await host.SetState(kLayoutKey, ToJson(layout))).value();
    if (layout.root !=
        (stored.is_null() ? host.session().root.native() : StringMember(stored, "root")))
      (co_await host.ChangeDirectory(layout.root)).value();
    co_return co_await next(event);
  }

  Task<> Describe(Host&, const std::string&, PromptParts& parts) const {
    if (std::string text = InWords(workplace_->layout); !text.empty())
      parts.sections.push_back({"environment", std::move(text)});
    co_return;
  }

  // The system prompt stays as it was first composed.
  Task<Briefing> TellOfChange(Host&, const SessionStart& event, Next<SessionStart> next) const {
    Briefing briefing = co_await next(event);
    const Layout& layout = workplace_->layout;
    if (has_changed_ && !layout.scratch.empty()) {
      briefing.context.push_back(Concat(
          "From here on the project is in ", layout.root, ". ",
          workplace_->is_local() ? "The tools run on the user's machine. " : "", InWords(layout)));
    }
    if (has_other_files_)
      briefing.context.emplace_back(
          "Your earlier changes were made in another environment, and may be missing here.");
    if (starts_afresh_)
      briefing.context.emplace_back(
          "The environment starts from a fresh copy of the project, without any earlier change of "
          "yours.");
    co_return briefing;
  }

  // It is state, since an opening may find a run that a crash has left open, or none.
  template <class E>
  static Task<typename E::Answer> NoteRun(Host& host, const E& event, Next<E> next) {
    (void)co_await host.SetState(kRunIsOpenKey, std::is_same_v<E, TurnStart>);
    co_return co_await next(event);
  }

  Task<Observed> Close(Host& host, const SessionClose& event, Next<SessionClose> next) const {
    if (event.goes_on == true) co_return co_await next(event);
    const Observed answer = co_await next(event);
    const bool is_run_over = (co_await host.GetState(kRunIsOpenKey)).value().value != true;
    const auto close = [&]() -> Task<Result<Json>> {
      BOOST_OUTCOME_CO_TRY(const auto notices,
                           co_await workplace_->environment->Close(is_run_over));
      co_return Json(notices);
    };
    const Result<Json> notices = co_await host.Perform({"environment.close", nullptr, true, close});
    for (const Json& notice : notices ? notices.value() : Json::array({notices.error().message}))
      (void)co_await host.Log(notice, Severity::kWarning);
    co_return answer;
  }

  // A session that made no use of its scratch folder leaves none.
  void Leave() const {
    workplace_->environment->Drop();
    if (!has_scratch_here()) return;
    const std::filesystem::path scratch = workplace_->environment->Describe().scratch;
    if (rmdir(scratch.c_str()) == 0) rmdir(scratch.parent_path().c_str());
  }

 private:
  bool has_scratch_here() const {
    return !workplace_->layout.root.empty() &&
           (workplace_->is_local() || workplace_->kind == environments::kSandbox);
  }

  std::shared_ptr<Workplace> workplace_;
  bool has_changed_ = false;
  bool has_other_files_ = false;
  bool starts_afresh_ = false;
};

}  // namespace

void RegisterTenancy(Registrar& on) {
  const auto tenancy = std::make_shared<Tenancy>(on.session());
  on.Event<SessionOpen>(std::bind_front(&Tenancy::Open, tenancy));
  OnAssembly(on, std::bind_front(&Tenancy::Describe, tenancy));
  if (on.session().agent) return;
  on.Event<SessionStart>({{"source", "resume"}}, std::bind_front(&Tenancy::TellOfChange, tenancy));
  on.Keep(std::shared_ptr<void>(nullptr, [tenancy](void*) { tenancy->Leave(); }));
  if (Workplace::Of(on.session())->is_local()) return;
  on.Event<TurnStart>(Tenancy::NoteRun<TurnStart>);
  on.Event<TurnComplete>(Tenancy::NoteRun<TurnComplete>);
  on.Event<SessionClose>(std::bind_front(&Tenancy::Close, tenancy));
}

}  // namespace modrail::mods::workspace
