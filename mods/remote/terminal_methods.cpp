// Outside the prompt loop these give what they give in Claude Code without a screen.

#include <absl/strings/escaping.h>

#include "modrail/base/text.hpp"
#include "mods/remote/method.hpp"
#include "mods/remote/methods.hpp"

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

// Where the desktop has no program for it, as over SSH, the terminal is asked.
Task<Result<Json>> CopyToClipboard(Host& host, std::string text) {
  // These programs stay behind to serve the text, and must not hold the output open.
  static constexpr const char* kScript = R"(exec >/dev/null 2>&1
    [ "$WAYLAND_DISPLAY" ] && command -v wl-copy && exec wl-copy
    [ "$DISPLAY" ] && command -v xclip && exec xclip -selection clipboard
    [ "$DISPLAY" ] && exec xsel --clipboard --input)";
  const Json refusal = *ValueWithoutScreen(kCopyMethod);
  const auto surfaces = co_await host.Request(SessionSurfaces());
  if (!surfaces || surfaces.value().empty()) co_return refusal;
  ProcessRun program{.argv = {"/bin/sh", "-c", kScript}, .input = text};
  const auto ran = co_await host.Request(std::move(program));
  if (!ran || ran.value().exit_code != 0) {
    FsWrite code{.path = "/dev/tty", .text = Concat("\x1b]52;c;", absl::Base64Escape(text), "\a")};
    if (!co_await host.Request(std::move(code))) co_return refusal;
  }
  co_return Json{{"isCopied", true}};
}

MethodTable TerminalMethods() {
  return {{"prompt.read", {.call = ReadDraft}},
          {"prompt.fill", {.call = FillDraft}},
          {"ui.notify", {.parameters = {"text"}, .call = NotifyUser}}};
}

}  // namespace modrail::mods::remote
