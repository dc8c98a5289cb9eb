#include "mods/commands/catalogue.hpp"

#include <absl/strings/str_join.h>

#include "modrail/base/text.hpp"

namespace modrail::mods::commands {
namespace {

constexpr std::size_t kDescriptionBytesMax = 1536;
constexpr std::size_t kDescriptionBytesMin = 20;

// The length to which the longer ones must be cut, so that all fit in `room`.
std::size_t FairShare(std::vector<std::size_t> lengths, std::size_t room) {
  std::ranges::sort(lengths);
  for (std::size_t left = lengths.size(); const std::size_t length : lengths) {
    if (length > room / left) return room / left;
    room -= length;
    --left;
  }
  return kDescriptionBytesMax;
}

}  // namespace

Catalogue::Catalogue(std::shared_ptr<const Setup> setup, int edition) : setup_(std::move(setup)) {
  for (const SlashCommand& command : setup_->commands) {
    if (edition >= 2 || !command.is_skill()) all_.push_back(&command);
  }
}

Result<const SlashCommand*> Catalogue::Find(const std::string& name) const {
  const SlashCommand* exact = nullptr;
  const SlashCommand* shortened = nullptr;
  std::set<std::string> meanings;
  for (const SlashCommand* each : all_) {
    const std::string last = each->name.substr(each->name.rfind(':') + 1);
    if (name == each->FullName()) exact = each;
    const auto is_called = [&](const std::string& word) {
      return !word.empty() && (name == word || name == Concat(each->plugin, ":", word));
    };
    if (name != each->name && !is_called(last) && !is_called(each->alias)) continue;
    shortened = each;
    meanings.insert("/" + each->FullName());
  }
  if (exact != nullptr || meanings.size() <= 1) return exact != nullptr ? exact : shortened;
  return Error{ErrorCode::kInvalidArgument,
               Concat("/", name, " may mean ", absl::StrJoin(meanings, " or "), "; say which")};
}

std::vector<const SlashCommand*> Catalogue::AddFolder(const std::filesystem::path& root,
                                                      const std::string& folder) {
  std::vector<const SlashCommand*> added;
  for (SlashCommand& skill : setup_->skills_in(root / folder)) {
    if (std::ranges::count(all_, skill.name, &SlashCommand::FullName) != 0)
      skill.name = Concat(folder, ":", skill.name);
    added.push_back(&nested_.emplace_back(std::move(skill)));
    all_.push_back(added.back());
  }
  return added;
}

std::string Catalogue::Listing(const std::vector<const SlashCommand*>& chosen) const {
  std::vector<const SlashCommand*> listed;
  std::vector<std::size_t> lengths;
  std::size_t room = setup_->listing_bytes_max;
  for (const SlashCommand* each : chosen) {
    if (!each->is_for_model || each->refusal) continue;
    listed.push_back(each);
    lengths.push_back(std::min(each->description.size(), kDescriptionBytesMax));
    room -= std::min(room, Concat("\n- ", each->FullName(), ": …").size());
  }
  const std::size_t share = FairShare(std::move(lengths), room);
  std::string text;
  for (const SlashCommand* each : listed) {
    text += "\n- " + each->FullName();
    if (share >= kDescriptionBytesMin && !each->description.empty())
      text += ": " + Abbreviate(each->description, share);
  }
  return text;
}

}  // namespace modrail::mods::commands
