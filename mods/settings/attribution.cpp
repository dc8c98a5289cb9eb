#include "mods/settings/attribution.hpp"

#include "modrail/base/text.hpp"
#include "mods/common/prompt_parts.hpp"

namespace modrail::mods::settings {
namespace {

constexpr std::array<std::pair<const char*, const char*>, 2> kAttributedTexts{
    {{"commit", "the message of each commit"}, {"pr", "the description of each pull request"}}};

Task<> AddAttributionSection(const Json& setting, Host& host, const std::string&,
                             PromptParts& parts) {
  std::string section;
  for (const auto& [kind, place] : kAttributedTexts) {
    const Result<std::string> text =
        co_await host.Request(AttributionText{.kind = kind, .text = StringMember(setting, kind)});
    if (text && !text.value().empty())
      section += Concat(section.empty() ? "" : "\n\n", "End ", place, " that you make with this:\n",
                        text.value());
  }
  if (!section.empty()) parts.sections.push_back({"attribution", std::move(section)});
}

}  // namespace

void AddAttribution(Registrar& on, const Json& setting) {
  OnAssembly(on, std::bind_front(AddAttributionSection, setting));
}

}  // namespace modrail::mods::settings
