#include "cli/hook_entries.hpp"

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <re2/re2.h>

#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "modrail/mods/configuration.hpp"
#include "platform/files.hpp"

namespace modrail::cli {
namespace {

using OrderedJson = nlohmann::ordered_json;

OrderedJson GroupOfHook(const std::string& event, const std::string& command) {
  OrderedJson hook{{"type", "command"}, {"command", command}};
  // Claude Code gives these two less time than a wait for one's turn and a handler may take.
  if (event == "UserPromptSubmit") hook["timeout"] = 120;
  if (event == "SessionEnd") hook["timeout"] = 60;
  // Otherwise it goes on unguarded if the program is gone or crashes.
  if (std::ranges::find(DescribeEvents(), "classic." + event, &EventDescription::name)->gate)
    hook["onFailure"] = "block";
  return {{"hooks", OrderedJson::array({hook})}};
}

Result<JsonText> ReadSettingsText(const std::filesystem::path& file) {
  BOOST_OUTCOME_TRY(JsonText text, ReadSettingsToEdit(file));
  const Json hooks = text.value().value("hooks", Json::object());
  if (!hooks.is_object()) return Error{ErrorCode::kInvalidArgument, "hooks must be an object"};
  for (const EventDescription& event : DescribeEvents()) {
    const std::string name(event.name.substr(event.name.find('.') + 1));
    if (event.name.starts_with("classic.") && hooks.contains(name) && !hooks[name].is_array())
      return Error{ErrorCode::kInvalidArgument, Concat("hooks.", name, " must be a list")};
  }
  return text;
}

std::string CommandOfEntry(const Json& hook) {
  std::string command = StringMember(hook, "command");
  for (const Json& word : Member(hook, "args")) {
    const bool is_plain =
        word.is_string() && word.get<std::string>().find_first_of(" '") == std::string::npos;
    command += " " + (is_plain ? word.get<std::string>() : DumpJson(word));
  }
  return command;
}

bool RunsHookCommand(std::string command, const std::string& program) {
  static const RE2 setting(
      R"(^\s*(?:(?:\w+=(?:'[^']*'|"[^"]*"|\\.|[^\s'"\\;&|])*|(?:/usr/bin/)?env|exec)\s+)*)");
  RE2::Replace(&command, setting, "");
  static const RE2 own(R"(^\s*(?:(?:'[^']*'|"[^"]*"|\\.|[^\s'"\\])*(?:/|'[^']*/|"[^"]*/)|['"])?)"
                       R"(modrail['"]?\s+hook(?:\s|$))");
  return command.starts_with(program + " hook ") || RE2::PartialMatch(command, own);
}

// The settings cannot tell later which of their places were there before, so a note does.
std::filesystem::path NoteOfPlaces(const std::filesystem::path& file) {
  const std::filesystem::path cache = mods::Places::FromEnvironment().cache;
  return cache.empty() ? cache : cache / "installations" / ShortDigest({RealPath(file).native()});
}

std::size_t LengthOfList(const Json& list) { return list.is_array() ? list.size() : 0; }

}  // namespace

Result<HookEntries> HookEntries::Read(std::filesystem::path file, std::string program) {
  auto text = ReadSettingsText(file);
  if (!text)
    return Error{ErrorCode::kInvalidArgument,
                 Concat(file.string(), " was left as it is: ", text.error().message)};
  HookEntries entries(std::move(file), std::move(program), std::move(text).value());
  entries.FindOwnersPlaces();
  return entries;
}

void HookEntries::FindOwnersPlaces() {
  if (const auto note = ReadFile(NoteOfPlaces(file_), JsonLimits().bytes_max, {});
      note && !Find().empty()) {
    for (const auto place : absl::StrSplit(note.value(), '\n', absl::SkipEmpty()))
      owners_places_.emplace(place);
  }
  const Json settings = text_.value();
  const Json& hooks = Member(settings, "hooks");
  if (hooks.is_object() && hooks.empty()) owners_places_.insert("hooks");
  for (const auto& [event, groups] : hooks.items()) {
    if (groups.empty()) owners_places_.insert(event);
  }
}

std::vector<HookEntries::Entry> HookEntries::Find() const {
  std::vector<Entry> entries;
  const Json settings = text_.value();
  for (const auto& [event, groups] : Member(settings, "hooks").items()) {
    for (std::size_t group = LengthOfList(groups); group-- > 0;) {
      const Json& hooks = Member(groups[group], "hooks");
      for (std::size_t index = LengthOfList(hooks); index-- > 0;) {
        if (std::string command = CommandOfEntry(hooks[index]); RunsHookCommand(command, program_))
          entries.push_back({event, group, index, std::move(command), groups[group]});
      }
    }
  }
  return entries;
}

std::set<std::string> HookEntries::Events() const {
  std::set<std::string> events;
  for (const Entry& entry : Find()) events.insert(entry.event);
  return events;
}

std::set<std::string> HookEntries::Commands() const {
  std::set<std::string> commands;
  for (const Entry& entry : Find()) commands.insert(entry.command);
  return commands;
}

// With whatever was made to hold it.
void HookEntries::Remove(const Entry& entry) {
  const Json hooks = text_.value()["hooks"];
  const Json& groups = hooks[entry.event];
  JsonText::Path path{"hooks", entry.event, entry.group, "hooks", entry.index};
  if (groups[entry.group]["hooks"].size() == 1) {
    path.resize(3);
    if (groups.size() == 1 && !owners_places_.contains(entry.event))
      path.resize(hooks.size() == 1 && !owners_places_.contains("hooks") ? 1 : 2);
  }
  text_.Remove(std::move(path));
}

void HookEntries::Remove(const std::string& command) {
  for (const Entry& entry : Find()) {
    if (entry.command == command) Remove(entry);
  }
}

// What is new goes in first, so that no key that stays loses its place.
void HookEntries::Set(const std::vector<std::string>& events, const std::string& command) {
  const auto is_wanted = [&](const Entry& entry) {
    return std::ranges::count(events, entry.event) != 0 &&
           entry.whole_group == Json::parse(GroupOfHook(entry.event, command).dump());
  };
  for (const std::string& event : events) {
    const auto serves = [&](const Entry& each) { return each.event == event && is_wanted(each); };
    if (std::ranges::any_of(Find(), serves)) continue;
    if (!text_.value().contains("hooks")) text_.Append({}, "hooks", OrderedJson::object());
    if (!text_.value()["hooks"].contains(event))
      text_.Append({"hooks"}, event, OrderedJson::array());
    text_.Append({"hooks", event}, "", GroupOfHook(event, command));
  }
  std::set<std::string> served;
  for (const Entry& entry : Find()) {
    if (!is_wanted(entry) || !served.insert(entry.event).second) Remove(entry);
  }
}

Result<bool> HookEntries::Save() const {
  if (text_.text() == as_read_) return false;
  BOOST_OUTCOME_TRY(text_.Save(file_, as_read_));
  if (const std::filesystem::path note = NoteOfPlaces(file_); !note.empty()) {
    (void)(owners_places_.empty() || Find().empty()
               ? RemoveTree(note)
               : ReplaceFile(note, absl::StrJoin(owners_places_, "\n"), {}));
  }
  return true;
}

}  // namespace modrail::cli
