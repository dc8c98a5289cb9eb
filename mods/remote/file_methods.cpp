#include "mods/remote/method.hpp"
#include "mods/remote/methods.hpp"

namespace modrail::mods::remote {
namespace {

constexpr std::int64_t kVersionOfNoFile = 0;
constexpr std::int64_t kImpossibleVersion = -1;

Json ShowFileRead(const Json& asked, const Json& content) {
  return Member(asked, "as") == "bytes" ? Json{{"base64", content}} : content;
}

void AdaptFileRead(Json& fields, const Surroundings&) {
  if (Extract(fields, "as") == "bytes") fields["base64"] = true;
}

// No file is made of several parts here, since imports are not followed.
Json ShowAncestors(const Json&, const Json& files) {
  Json shown = files;
  for (Json& file : shown) {
    const auto path = std::filesystem::path(StringMember(file, "dir")) / StringMember(file, "name");
    file["parts"].push_back({{"path", path}, {"content", file["content"]}});
  }
  return shown;
}

// The calls of one method are all made before it first waits, so that each has its place at once.
struct FileChange {
  // Calls that change nothing, by which the hooks on fs.read and fs.write judge this one too.
  std::vector<Task<Result<Json>>> reads;
  std::vector<Task<Result<Json>>> writes;
  bool is_hooked = false;  // Whether any hook hears the change itself.
  std::optional<Task<Result<Json>>> change;
  std::optional<Task<Result<Json>>> look;  // For the version afterwards, if it has a condition.

  void TryRead(Host& host, const Json& path) {
    if (!host.HasHandlers(FsRead::kName)) return;
    reads.push_back(host.Request(FsRead::kName, {{"path", path}, {"length", 0}}));
  }

  void TryWrite(Host& host, const Json& path) {
    if (!host.HasHandlers(FsWrite::kName)) return;
    const Json fields{{"path", path}, {"text", ""}, {"if_version", kImpossibleVersion}};
    writes.push_back(host.Request(FsWrite::kName, fields));
  }

  void Ask(Host& host, const Surroundings& surroundings, std::string_view event, Json fields) {
    Json place{{"path", Member(fields, "path")}};
    if (fields.contains("in_environment")) place["in_environment"] = fields["in_environment"];
    const bool has_condition = !Member(fields, "if_version").is_null();
    is_hooked = host.HasHandlers(event);
    change.emplace(RequestLeniently(host, surroundings, std::string(event), std::move(fields)));
    if (has_condition) look.emplace(host.Request(FsStat::kName, std::move(place)));
  }
};

// No file is at the version of a trial, so one that succeeds was answered by a hook, as in a dry
// run.
Task<Result<void>> PassTrials(FileChange& steps) {
  for (Task<Result<Json>>& trial : steps.reads) {
    const Result<Json> tried = co_await std::move(trial);
    if (!tried && tried.error().code == ErrorCode::kRefused) co_return tried.error();
  }
  for (Task<Result<Json>>& trial : steps.writes) {
    const Result<Json> tried = co_await std::move(trial);
    if (!tried && tried.error().code == ErrorCode::kRefused) co_return tried.error();
    if (tried && !steps.is_hooked)
      co_return Error{ErrorCode::kRefused, "a hook on fs.write keeps writes from that file"};
  }
  co_return Ok();
}

// With a condition it gives the version, and under `word` whether the change was made.
Task<Result<Json>> CarryOut(FileChange steps, const char* word, bool names_errno) {
  BOOST_OUTCOME_CO_TRY(co_await PassTrials(steps));
  Result<Json> changed = co_await std::move(*steps.change);
  if (!changed && (!steps.look || changed.error().code != ErrorCode::kConflict)) {
    if (names_errno) AppendErrno(changed.error());
    co_return changed.error();
  }
  if (!steps.look) co_return Json();
  const Result<Json> status = co_await std::move(*steps.look);
  co_return Json{
      {word, changed.has_value()},
      {"version", status ? status.value().value("version", kVersionOfNoFile) : kVersionOfNoFile}};
}

Task<Result<Json>> WriteForScript(Host& host, const Surroundings& surroundings, Json fields) {
  if (Member(fields, "text").contains("base64"))
    fields["base64"] = Member(std::exchange(fields["text"], ""), "base64");
  FileChange steps;
  steps.Ask(host, surroundings, FsWrite::kName, std::move(fields));
  return CarryOut(std::move(steps), "isSet", host.session().edition >= 2);
}

Task<Result<Json>> RemoveForScript(Host& host, const Surroundings& surroundings, Json fields) {
  FileChange steps;
  steps.TryWrite(host, fields.at("path"));
  steps.Ask(host, surroundings, FsRemove::kName, std::move(fields));
  return CarryOut(std::move(steps), "isDeleted", /*names_errno=*/true);
}

template <class E>
Task<Result<Json>> MoveForScript(Host& host, const Surroundings& surroundings, Json fields) {
  FileChange steps;
  steps.TryRead(host, fields.at("from"));
  if constexpr (std::is_same_v<E, FsRename>) steps.TryWrite(host, fields.at("from"));
  steps.TryWrite(host, fields.at("to"));
  steps.Ask(host, surroundings, E::kName, std::move(fields));
  return CarryOut(std::move(steps), "isSet", /*names_errno=*/true);
}

}  // namespace

MethodTable FileMethods() {
  return {{"fs.read",
           {.parameters = {"path"}, .adapt = AdaptFileRead, .show = OnSuccess<ShowFileRead>}},
          {"fs.write", {.parameters = {"path", "text"}, .call = WriteForScript}},
          {"fs.remove", {.parameters = {"path"}, .call = RemoveForScript}},
          {"fs.rename", {.parameters = {"from", "to"}, .call = MoveForScript<FsRename>}},
          {"fs.copy", {.parameters = {"from", "to"}, .call = MoveForScript<FsCopy>}},
          {"fs.exists", {{"path"}}},
          {"fs.list", {{"path"}}},
          {"fs.stat", {{"path"}, {"resolve"}}},
          {"fs.ancestors", {.show = OnSuccess<ShowAncestors>}}};
}

}  // namespace modrail::mods::remote
