#include "mods/settings/settings.hpp"

#include <absl/strings/str_join.h>
#include <fcntl.h>
#include <sys/file.h>

#include <cmath>
#include <set>

#include "modrail/base/text.hpp"
#include "mods/common/compaction_point.hpp"
#include "mods/common/names.hpp"
#include "mods/common/row_finder.hpp"
#include "mods/common/secret_options.hpp"
#include "mods/settings/attribution.hpp"
#include "mods/settings/changes.hpp"
#include "platform/files.hpp"
#include "platform/json_text.hpp"

namespace modrail::mods::settings {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 5> kSources{"user", "project", "local", "flag", "policy"};
constexpr std::size_t kRowTextBytesMax = 64 * 1024;

// Objects are merged and lists are joined, as the rules and the hooks of all layers count.
void MergeSettings(Json& merged, const Json& above) {
  if (merged.is_object() && above.is_object()) {
    for (const auto& [key, value] : above.items()) MergeSettings(merged[key], value);
  } else if (merged.is_array() && above.is_array()) {
    const std::set<Json> known(merged.begin(), merged.end());
    for (const Json& each : above) {
      if (!known.contains(each)) merged.push_back(each);
    }
  } else {
    merged = above;
  }
}

Json Merged(const std::vector<File>& files, const std::optional<std::string>& only) {
  Json merged = Json::object();
  for (const std::string_view source : kSources) {
    for (const File& file : files) {
      if (file.source == source && only.value_or(file.source) == source)
        MergeSettings(merged, file.json);
    }
  }
  return merged;
}

std::optional<std::string> WhyNoFit(const Row& row, const Json& value) {
  const ConfigRow& shown = row.shown;
  if (shown.kind == "boolean" && !value.is_boolean()) return "it takes true or false";
  if (shown.kind == "choice" &&
      (!value.is_string() || std::ranges::count(shown.options, value.get<std::string>()) == 0))
    return "it takes one of " + absl::StrJoin(shown.options, ", ");
  if (shown.kind == "text" && (!value.is_string() || DumpJson(value).size() > kRowTextBytesMax))
    return Concat("it takes a text of ", kRowTextBytesMax, " bytes at most");
  if (shown.kind != "number") return std::nullopt;
  if (!value.is_number() || !std::isfinite(value.get<double>())) return "it takes a number";
  if (row.min && value < *row.min) return Concat("it takes no number below ", DumpJson(*row.min));
  if (row.max && value > *row.max) return Concat("it takes no number above ", DumpJson(*row.max));
  return std::nullopt;
}

std::optional<std::string> WhyRefused(const Row& row, const ConfigSet& change) {
  if (!row.lock.empty()) return row.lock;
  // That mod asks for the user, who has typed /config.
  if (!row.mods.empty() && change.origin != kCommandsMod &&
      std::ranges::count(row.mods, change.origin) == 0)
    return "a mod may change only the options of its own plugin";
  // A resumed mod may hold the mask in the place of a secret.
  if (DumpJson(change.value).find(kSecretMask) != std::string::npos)
    return "the value holds a masked secret";
  return WhyNoFit(row, change.value);
}

// It blocks. Writers take turns by a lock on the folder, since the file itself is replaced.
Result<void> WriteSetting(const fs::path& file, const std::vector<std::string>& keys,
                          const Json& value) {
  const fs::path folder = RealPath(file).parent_path();
  std::error_code ignored;
  fs::create_directories(folder, ignored);
  const Descriptor lock(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  ::flock(lock.get(), LOCK_EX);
  BOOST_OUTCOME_TRY(JsonText text, JsonText::Read(file));
  const std::string as_read = text.text();
  BOOST_OUTCOME_TRY(text.Set(keys, value));
  return text.Save(file, as_read);
}

void NoteInFile(std::vector<File>& files, const Row& row, const Json& value) {
  auto file = std::ranges::find(files, row.file, &File::path);
  if (file == files.end()) file = files.insert(file, {row.source, row.file, Json::object()});
  Json* place = &file->json;
  for (const std::string& key : row.keys) {
    if (!place->is_object()) *place = Json::object();
    place = &(*place)[key];
  }
  *place = value;
}

// A mod is given its options as it registers. Only the prompt loop can reload it, and elsewhere the
// request is refused. The comparison is an effect, since a replay finds the new value in the file.
Task<> ReloadIfChanged(Host& host, bool is_changed) {
  const auto tell = [is_changed]() -> Task<Result<Json>> { co_return Json(is_changed); };
  const Result<Json> changed = co_await host.Perform({"config.compare", nullptr, true, tell});
  if (changed && changed.value() == true)
    (void)co_await host.Request(UiCommand{.command = "reload-plugins"});
}

// It goes by the answer, which a replay has too.
Task<ConfigSet::Answer> ApplyRow(Host& host, const ConfigSet& change, Next<ConfigSet> next) {
  ConfigSet::Answer answer = co_await next(change);
  if (!answer.value) co_return answer;
  const bool is_option = change.key.find('.') != std::string::npos;
  if (is_option) co_await ReloadIfChanged(host, *answer.value != change.previous);
  if (change.key == "autoCompact")
    host.session().Shared<CompactionPoint>()->is_off = *answer.value == false;
  if (change.key != "model" || !answer.value->is_string()) co_return answer;
  const CommandRun::Answer ran = co_await host.RunCommand("model", *answer.value);
  co_return ran.exit_code.value_or(0) == 0
      ? answer
      : ConfigSet::Deny(ran.text.value_or("the model stays as it is"));
}

// The settings as they were loaded, with what the session and its subagents have written since.
class Settings {
 public:
  void StartFrom(const std::shared_ptr<const Setup>& setup) {
    if (!setup_) setup_ = setup;
  }

  Task<Result<Json>> Read(const SettingsRead& event, const fs::path&) const {
    if (event.source && std::ranges::count(kSources, *event.source) == 0)
      co_return Error{ErrorCode::kInvalidArgument,
                      "the source is one of user, project, local, flag and policy"};
    co_return Merged(setup_->files, event.source);
  }

  Task<Result<std::vector<ConfigRow>>> List(const ConfigList& event, const fs::path&) const {
    std::vector<ConfigRow> rows;
    for (const Row& row : setup_->rows) {
      rows.push_back(row.shown);
      rows.back().is_locked = !row.lock.empty();
      // What /config lists goes to the screen and to the log.
      if (event.origin == kCommandsMod && !row.keys.empty() &&
          MayBeSecretOption(row.keys.back(), row.shown.value))
        rows.back().value = std::string(kSecretMask);
    }
    co_return rows;
  }

  Task<Result<Json>> Set(const ConfigSet& change, const fs::path&) {
    const Row* found = Find(change.key);
    if (found == nullptr)
      co_return Error{ErrorCode::kNotFound,
                      Concat("config.list has no row \"", Abbreviate(change.key, 100), "\"")};
    const Row row = *found;
    if (const auto reason = WhyRefused(row, change))
      co_return Error{ErrorCode::kRefused, Concat(change.key, " stays as it is: ", *reason)};
    Result<void> written = Ok();
    if (!row.file.empty())
      written =
          co_await RunBlocking([&] { return WriteSetting(row.file, row.keys, change.value); });
    if (!written)
      co_return Error{ErrorCode::kRefused,
                      Concat(row.file.string(), " stays as it is: ", written.error().message)};
    Note(row, change.value);
    co_return change.value;
  }

  std::optional<ConfigRow> Shown(const std::string& key) const {
    const Row* row = Find(key);
    return row != nullptr ? std::optional(row->shown) : std::nullopt;
  }

 private:
  const Row* Find(const std::string& key) const {
    const auto found =
        std::ranges::find_if(setup_->rows, [&](const Row& row) { return row.shown.key == key; });
    return found == setup_->rows.end() ? nullptr : &*found;
  }

  void Note(const Row& row, const Json& value) {
    Setup changed = *setup_;
    for (Row& each : changed.rows) {
      if (each.shown.key == row.shown.key) each.shown.value = value;
    }
    if (!row.file.empty()) NoteInFile(changed.files, row, value);
    setup_ = std::make_shared<const Setup>(std::move(changed));
  }

  std::shared_ptr<const Setup> setup_;
};

Task<ConfigList::Answer> DescribeRows(Host& host, const ConfigList& event, Next<ConfigList> next) {
  ConfigList::Answer answer = co_await next(event);
  if (!answer.value) co_return answer;
  for (ConfigRow& row : *answer.value) {
    if (row.key == "model") row.value = host.model();
    auto described = co_await host.Request(ConfigDescribe{.key = row.key,
                                                          .label = row.label,
                                                          .description = row.description,
                                                          .provider = row.provider});
    if (!described) continue;
    row.label = std::move(described.value().label);
    row.description = std::move(described.value().description);
    row.is_hidden = described.value().is_hidden;
  }
  co_return answer;
}

}  // namespace

Mod MakeMod(Setup setup) {
  return {"builtin-settings",
          [setup = std::make_shared<const Setup>(std::move(setup))](Registrar& on, const Json&) {
            const auto settings = on.session().Shared<Settings>();
            settings->StartFrom(setup);
            on.session().Shared<RowFinder>()->find = std::bind_front(&Settings::Shown, settings);
            on.Serve<SettingsRead>(std::bind_front(&Settings::Read, settings));
            on.Serve<ConfigList>(std::bind_front(&Settings::List, settings));
            on.Serve<ConfigSet>(std::bind_front(&Settings::Set, settings));
            on.Event<ConfigList>(DescribeRows);
            if (on.session().edition < 2) return;
            const Json attribution = Member(Merged(setup->files, std::nullopt), "attribution");
            if (setup->has_mods || attribution.is_object()) AddAttribution(on, attribution);
            on.Event<ConfigSet>(ApplyRow);
            WatchForChanges(on, setup->watched);
          }};
}

}  // namespace modrail::mods::settings
