// Outside the prompt loop these give what they give in Claude Code without a screen.

#include "mods/remote/method.hpp"

namespace modrail::mods::remote {
namespace {

// A script counts in units of UTF-16.
Json ShowDraft(const PromptDraft& draft) {
  std::int64_t cursor = 0;
  for (const char c : std::string_view(draft.text).substr(0, draft.cursor)) {
    const auto byte = static_cast<unsigned char>(c);
    if ((byte & 0xC0) != 0x80) cursor += byte >= 0xF0 ? 2 : 1;
  }
  return {{"text", draft.text}, {"cursor", cursor}};
}

Task<Result<Json>> ReadDraft(Host& host, const Surroundings&, Json) {
  if (host.session().edition < 2) co_return Json::object();
  const Result<PromptDraft> draft = co_await host.Request(PromptRead());
  co_return ShowDraft(draft ? draft.value() : PromptDraft());
}

Task<Result<Json>> FillDraft(Host& host, const Surroundings&, Json asked) {
  if (host.session().edition < 2) co_return Json::object();
  PromptFill event{.text = asked.at("text")};
  if (Member(asked, "mode").is_string()) event.mode = StringMember(asked, "mode");
  const Result<PromptDraft> draft = co_await host.Request(std::move(event));
  Json shown = ShowDraft(draft ? draft.value() : PromptDraft());
  shown["isFilled"] = draft.has_value();
  if (!draft) shown["refusal"] = "no_composer";
  co_return shown;
}

Task<Result<Json>> NotifyUser(Host& host, const Surroundings&, Json asked) {
  if (host.session().edition < 2) co_return Json::object();
  UiNotify event{.text = StringMember(asked, "text")};
  if (Member(asked, "title").is_string()) event.title = StringMember(asked, "title");
  if (!co_await host.Request(std::move(event)))
    co_return Json{{"isSent", false}, {"reason", "no-surface"}};
  co_return Json{{"isSent", true}, {"channel", "terminal_bell"}};
}

}  // namespace

MethodTable TerminalMethods() {
  return {{"prompt.read", {.call = ReadDraft}},
          {"prompt.fill", {.call = FillDraft}},
          {"ui.notify", {.parameters = {"text"}, .call = NotifyUser}}};
}

}  // namespace modrail::mods::remote
