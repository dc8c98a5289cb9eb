#include "mods/output_style/output_style.hpp"

#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "modrail/events/secrets.hpp"

namespace modrail::mods::output_style {
namespace {

constexpr const char* kChosenKey = "chosen";

class Stylist {
 public:
  Stylist(Setup setup, std::vector<Setup> choices)
      : setup_(std::move(setup)), choices_(std::move(choices)) {}

  // A session that is resumed with another style needs another system prompt.
  Task<Observed> Open(Host& host, const SessionOpen& event, Next<SessionOpen> next) {
    co_await Adopt(host, setup_);
    co_return co_await next(event);
  }

  Task<ConfigSet::Answer> Follow(Host& host, const ConfigSet& change, Next<ConfigSet> next) {
    ConfigSet::Answer answer = co_await next(change);
    if (!answer.value || !answer.value->is_string()) co_return answer;
    const std::string value = *answer.value;
    const auto named = std::ranges::find(choices_, value == "default" ? "" : value, &Setup::name);
    const bool is_language = change.key == "language";
    Setup chosen = is_language || named == choices_.end() ? setup_ : *named;
    chosen.language = is_language ? value : setup_.language;
    co_await Adopt(host, std::move(chosen));
    co_return answer;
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
  // It is read as an effect, since the files may say something else by the time of a replay.
  Task<> Adopt(Host& host, Setup setup) {
    const auto read = [&setup]() -> Task<Result<Json>> { co_return ToJson(setup); };
    const Json chosen = (co_await host.Perform({"style.read", nullptr, true, read})).value();
    setup_ = FromJson<Setup>(chosen).value();
    const std::string digest = ShortDigest({MaskSecrets(DumpJson(chosen), host.secrets())});
    if ((co_await host.GetState(kChosenKey)).value().value == digest) co_return;
    (co_await host.Request(UiInvalidate{.event = std::string(PromptAssemble::kName)})).value();
    (co_await host.SetState(kChosenKey, digest)).value();
  }

  Setup setup_;
  std::vector<Setup> choices_;
};

}  // namespace

Mod MakeMod(Setup setup, std::vector<Setup> choices) {
  return {"builtin-output-styles",
          [setup = std::move(setup), choices = std::move(choices)](Registrar& on, const Json&) {
            if (on.session().agent || on.session().edition < 2) return;
            const auto stylist = std::make_shared<Stylist>(setup, choices);
            on.Event<ConfigSet>({{"key", {"outputStyle", "language"}}},
                                std::bind_front(&Stylist::Follow, stylist));
            on.Event<SessionOpen>(std::bind_front(&Stylist::Open, stylist));
            on.Event<PromptAssemble>(std::bind_front(&Stylist::Assemble, stylist));
          }};
}

}  // namespace modrail::mods::output_style
