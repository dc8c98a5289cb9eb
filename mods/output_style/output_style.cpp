#include "mods/output_style/output_style.hpp"

#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "modrail/events/secrets.hpp"

namespace modrail::mods::output_style {
namespace {

constexpr const char* kChosenKey = "chosen";

class Stylist {
 public:
  explicit Stylist(Setup setup) : setup_(std::move(setup)) {}

  // A session that is resumed with another style needs another system prompt.
  Task<Observed> Open(Host& host, const SessionOpen& event, Next<SessionOpen> next) {
    const auto read = [this]() -> Task<Result<Json>> { co_return ToJson(setup_); };
    const Json chosen = (co_await host.Perform({"style.read", nullptr, true, read})).value();
    setup_ = FromJson<Setup>(chosen).value();
    const std::string digest = ShortDigest({MaskSecrets(DumpJson(chosen), host.secrets())});
    const Json before = (co_await host.GetState(kChosenKey)).value().value;
    if (before != digest) {
      (co_await host.Request(UiInvalidate{.event = std::string(PromptAssemble::kName)})).value();
      (co_await host.SetState(kChosenKey, digest)).value();
    }
    co_return co_await next(event);
  }

  Task<PromptParts> Assemble(Host&, const PromptAssemble& event, Next<PromptAssemble> next) const {
    PromptParts parts = co_await next(event);
    if (!setup_.language.empty())
      parts.sections.push_back(
          {"language", Concat("Write to the user in this language: ", setup_.language,
                              ". Leave code and names as they are.")});
    if (setup_.name.empty()) co_return parts;
    parts.output_style = OutputStyle{setup_.name, setup_.keeps_coding_instructions};
    std::erase_if(parts.sections, [&](const PromptSection& section) {
      return section.id == "doing_tasks" && !setup_.keeps_coding_instructions;
    });
    parts.sections.push_back(
        {"output_style", Concat("The user has chosen the output style ", setup_.name,
                                ". Keep to it in every answer:\n\n", setup_.text)});
    co_return parts;
  }

 private:
  Setup setup_;
};

}  // namespace

Mod MakeMod(Setup setup) {
  return {"builtin-output-styles", [setup = std::move(setup)](Registrar& on, const Json&) {
            if (on.session().agent || on.session().edition < 2) return;
            const auto stylist = std::make_shared<Stylist>(setup);
            on.Event<SessionOpen>(std::bind_front(&Stylist::Open, stylist));
            on.Event<PromptAssemble>(std::bind_front(&Stylist::Assemble, stylist));
          }};
}

}  // namespace modrail::mods::output_style
