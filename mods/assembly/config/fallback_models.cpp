// Reads --fallback-model, or else the setting.

#include <absl/strings/str_split.h>

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "mods/assembly/config/loaded.hpp"

namespace modrail::mods::config {
namespace {

// A mistake would otherwise show only once the first model is down.
void AddFallbackModel(Loaded& loaded, const std::string& name, const std::string& file) {
  static constexpr std::array<std::string_view, 3> kProviders{"anthropic", "openai", "script"};
  static const RE2 no_model(R"((default|best|opusplan)(\[1m\])?|/.*|.*/)");
  const auto warn = [&](std::string_view why) {
    loaded.problems.push_back(
        {file, "", Problem::Level::kWarning, Concat("the fallback model ", name, " ", why)});
  };
  const auto role = loaded.roles.find(name);
  if (role != loaded.roles.end() && role->second.model)
    return loaded.fallback_models.push_back(*role->second.model);
  if (RE2::FullMatch(name, no_model))
    return warn("is ignored: write PROVIDER/NAME, or give a role of that name a model");
  const std::string provider = name.substr(0, name.find('/'));
  if (provider != name && std::ranges::count(kProviders, provider) == 0) {
    if (const auto meant = NearMiss(provider, kProviders))
      warn(Concat("names no provider of modrail's; write ", *meant, name.substr(provider.size())));
  }
  loaded.fallback_models.push_back(name);
}

}  // namespace

void ReadFallbackModels(Loaded& loaded) {
  std::vector<std::string> lists;
  std::string file = "--fallback-model";
  Layer layer = Layer::kFlag;
  for (const Source& source : loaded.settings) {
    const Node given = loaded.NodeOf(source)["fallbackModel"];
    if (!given) continue;
    if (source.is_claudes && source.layer != Layer::kManaged) {
      given.Warn("is ignored, like this file's \"model\"; put it in modrail's own settings");
    } else if (!loaded.flags.fallback_model) {
      file = source.file;
      layer = source.layer;
      lists = given.json().is_array() ? given.Strings() : std::vector{given.String().value_or("")};
    }
  }
  if (loaded.flags.fallback_model) lists = {*loaded.flags.fallback_model};
  for (const std::string& list : lists) {
    for (const auto name : absl::StrSplit(list, ',', absl::SkipWhitespace())) {
      if (const std::string bare(absl::StripAsciiWhitespace(name)); bare != "none")
        AddFallbackModel(loaded, bare, file);
    }
  }
  // It would send the conversation to another provider than the one that the user has named.
  if (std::ranges::any_of(loaded.fallback_models, [](const std::string& each) {
        return each.find('/') != std::string::npos;
      }))
    loaded.Distrust(layer, file, "a choice of provider");
}

}  // namespace modrail::mods::config
