// `environments`: the containers, pods and folders on other machines that sessions have made.

#include <absl/time/time.h>

#include "cli/commands/flags.hpp"
#include "cli/terminal/table.hpp"
#include "environments/remote/registry.hpp"
#include "environments/remote/remote.hpp"
#include "modrail/base/text.hpp"
#include "platform/terminal.hpp"

namespace modrail::cli {
namespace {

using environments::PlaceRecord;
using environments::Pruning;

struct EnvironmentFlags {
  std::string action = "list";
  std::vector<std::string> names;  // Of environments or of sessions.
  bool force = false;
};

std::string StatusOfPlace(const PlaceRecord& record, bool is_held) {
  if (is_held) return "in_use";
  if (record.state == PlaceRecord::State::kStarted) return "abandoned";
  return record.state == PlaceRecord::State::kPaused ? "paused" : "saved";
}

// Null if it is gone.
Json DescribePlace(const std::filesystem::path& registry, const std::string& name) {
  const auto record = environments::ReadPlaceRecord(registry, name);
  if (!record && record.error().code == ErrorCode::kNotFound) return nullptr;
  if (!record) return {{"name", name}, {"status", "damaged"}, {"error", record.error().message}};
  const PlaceRecord& place = record.value();
  std::error_code ignored;
  return {{"name", name},
          {"environment", place.environment},
          {"session_id", place.session_id},
          {"log", place.log},
          {"project", place.project},
          {"status", StatusOfPlace(place, environments::IsHeld(registry, name))},
          {"updated_ms", place.updated_ms},
          {"files", place.saved && std::filesystem::exists(registry / name / "files", ignored)
                        ? Json(registry / name / "files")
                        : Json()}};
}

Result<std::vector<Json>> SelectPlaces(const std::filesystem::path& registry,
                                       const std::vector<std::string>& wanted) {
  std::vector<Json> places;
  std::set<std::string> unmatched(wanted.begin(), wanted.end());
  for (const std::string& name : environments::NamesInRegistry(registry)) {
    Json place = DescribePlace(registry, name);
    const auto names_it = [&](const std::string& each) {
      return each == name || each == StringMember(place, "session_id");
    };
    if (place.is_null() || (!wanted.empty() && std::ranges::none_of(wanted, names_it))) continue;
    std::erase_if(unmatched, names_it);
    places.push_back(std::move(place));
  }
  if (unmatched.empty()) return places;
  return Error{ErrorCode::kNotFound,
               Concat("no environment or session of one is called ", *unmatched.begin())};
}

void PrintPlaces(std::vector<Json> places) {
  if (places.empty())
    return PrintDiagnostic("No session has left a container, a pod or files from one.\n");
  for (Json& place : places) {
    place["updated"] = absl::FormatTime(
        "%Y-%m-%d %H:%M", absl::FromUnixMillis(place.value("updated_ms", std::int64_t{0})),
        absl::LocalTimeZone());
    place["files"] = std::string(StringMember(place, "files"));
  }
  const Table table{{{"name", "NAME"},
                     {"environment", "ENVIRONMENT"},
                     {"session_id", "SESSION"},
                     {"status", "STATUS"},
                     {"updated", "UPDATED"},
                     {"files", "SAVED FILES"}},
                    std::move(places)};
  PrintResult(table.InWords());
}

std::string PruningInWords(const Json& outcome) {
  const std::string& name = StringMember(outcome, "name");
  if (outcome.contains("error"))
    return Concat("Kept ", name, ": ", StringMember(outcome, "error"), "\n");
  if (outcome["status"] == "removed") return Concat("Removed ", name, ".\n");
  return Concat(
      name, " holds nothing but saved files, ",
      outcome["files"].is_null() ? "of its scratch folder" : "in " + StringMember(outcome, "files"),
      ". They are the only copy; --force removes them.\n");
}

Task<int> PrunePlaces(const std::filesystem::path& registry, const std::vector<Json>& places,
                      Pruning how, bool prints_json) {
  const auto kinds = environments::WithBuiltinKinds({});
  Json outcomes = Json::array();
  int status = kExitDone;
  for (const Json& before : places) {
    const std::string& name = StringMember(before, "name");
    const Result<void> pruned = co_await environments::Prune(kinds, registry, name, how);
    Json outcome = DescribePlace(registry, name);
    if (outcome.is_null()) (outcome = before).update({{"status", "removed"}, {"files", nullptr}});
    if (!pruned) outcome["error"] = pruned.error().message;
    if (!pruned && pruned.error().code != ErrorCode::kBusy) status = kExitFailed;
    if (!prints_json) PrintResult(Printable(PruningInWords(outcome)));
    outcomes.push_back(std::move(outcome));
  }
  if (prints_json) PrintJson(outcomes);
  co_return status;
}

Task<Result<int>> EnvironmentsCommand(std::shared_ptr<EnvironmentFlags> flags,
                                      Arguments arguments) {
  const std::filesystem::path registry = mods::Places::FromEnvironment().Registry();
  if (registry.empty()) co_return Error{ErrorCode::kInvalidArgument, "set HOME or XDG_STATE_HOME"};
  if (flags->force && (flags->action != "prune" || flags->names.empty()))
    co_return Error{ErrorCode::kInvalidArgument,
                    "--force removes the only copy of an agent's work, so name what to prune"};
  BOOST_OUTCOME_CO_TRY(auto places, SelectPlaces(registry, flags->names));
  if (arguments.log) {
    BOOST_OUTCOME_CO_TRY(const auto store, OpenLog(arguments, /*create=*/false));
    std::erase_if(places, [&](const Json& place) { return Member(place, "log") != store->Name(); });
  }
  const Pruning how = flags->force           ? Pruning::kForced
                      : flags->names.empty() ? Pruning::kGentle
                                             : Pruning::kEndsCommands;
  if (flags->action == "prune" && !places.empty())
    co_return co_await PrunePlaces(registry, places, how, arguments.json);
  if (arguments.json) {
    PrintJson(places);
  } else {
    PrintPlaces(std::move(places));
  }
  co_return kExitDone;
}

}  // namespace

void DefineEnvironments(CLI::App& app, Arguments& arguments) {
  const auto flags = std::make_shared<EnvironmentFlags>();
  CLI::App& command = AddJsonCommand(
      app, arguments, "environments", std::bind_front(EnvironmentsCommand, flags),
      "List the containers, pods and saved files that sessions have left, or prune them",
      "environments\n  modrail environments prune\n  modrail environments prune fix --force");
  LimitTo({"list", "prune"}, command.add_option("action", flags->action,
                                                "prune saves their files, and then removes them"));
  command.add_option("name", flags->names, "Only these environments, or those of these sessions");
  command.add_flag("--force", flags->force, "Remove the saved files too");
}

}  // namespace modrail::cli
