// The methods that only a screen would serve.

#include "mods/remote/methods.hpp"

namespace modrail::mods::remote {
namespace {

const Json& ScreensValues() {
  static const Json values = Json::parse(R"({
    "audio.play": null, "audio.speak": {"via": "system"},
    "telemetry.log": null, "telemetry.mark": null,
    "prompt.paint": {"isPainted": false, "text": "", "cursor": 0},
    "prompt.suggest": {"isShown": false}, "prompt.media": {"deny": "no-surface"},
    "theme.set": {"isDrawn": false, "reason": "no-surface"},
    "theme.clear": {"isDrawn": false, "reason": "no-surface"},
    "ui.panes": [], "ui.close": null, "ui.selection": null, "ui.notice": null, "ui.invalidate": null,
    "ui.open": {"isPlaced": false, "reason": "no-surface"},
    "ui.place": {"isPlaced": false, "reason": "no-surface"},
    "ui.copy": {"isCopied": false, "reason": "no-surface"},
    "ui.cancelNotify": {"isSent": false},
    "ui.focus": {"deny": "no-surface"}, "ui.scroll": {"deny": "no-surface"},
    "ui.blit": {"deny": "no-surface"}, "ui.view": {"deny": "no-surface"}})");
  return values;
}

}  // namespace

bool IsCallOnScreen(std::string_view method) {
  return ScreensValues().contains(std::string(method)) && !IsServed(method);
}

std::optional<Json> ValueWithoutScreen(std::string_view method) {
  const std::string_view noun = method.substr(0, method.find('.'));
  const auto found = ScreensValues().find(std::string(method));
  const bool is_known = found != ScreensValues().end();
  if (!is_known && noun != "ui" && noun != "audio" && noun != "theme" && noun != "telemetry")
    return std::nullopt;
  if (IsServed(method)) return std::nullopt;
  return std::make_optional<Json>(is_known ? *found : Json::object());
}

Json InputOfCallOnScreen(const Surroundings& surroundings, const std::string& method,
                         const Json& arguments) {
  static const std::map<std::string_view, std::vector<const char*>> parameters{
      {"audio.play", {"clip"}},
      {"audio.speak", {"text"}},
      {"ui.cancelNotify", {"key"}},
      {"ui.notice", {"tool_use_id", "text"}}};
  const auto named = parameters.find(method);
  Json input = Json::object();
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (named != parameters.end() && i < named->second.size()) {
      input[named->second[i]] = arguments[i];
    } else if (arguments[i].is_object()) {
      input.update(arguments[i]);
    }
  }

  if (method == "audio.play") input.emplace("shouldLoop", false);

  if (method == "ui.close" || method == "prompt.suggest")
    input["origin"] = {{"kind", "plugin"}, {"name", surroundings.mod}};
  return input;
}

}  // namespace modrail::mods::remote
