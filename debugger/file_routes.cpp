// The routes for what the calls did to the files, and for the files at a record.

#include <absl/strings/numbers.h>

#include "debugger/file_changes.hpp"
#include "debugger/file_tree.hpp"
#include "modrail/base/text.hpp"
#include "platform/terminal.hpp"

namespace modrail::debugger {
namespace {

constexpr std::size_t kWrittenChangeBytesMax = 8 << 20;

// A page that gives the `stamp` that it has is told only that, if nothing is new.
Answer ShowDeeds(std::shared_ptr<FileHistories> histories, const Request& request) {
  const std::string& id = request.segments[0];
  co_return co_await histories->With(request.context, id, [&](const FileHistory& history) {
    return history.stamp == request.Text("stamp") ? Json{{"stamp", history.stamp}}
                                                  : DeedsAsJson(history, id);
  });
}

Answer ShowNetChange(std::shared_ptr<FileHistories> histories, const Request& request) {
  const std::string& id = request.segments[0];
  co_return co_await histories->With(request.context, id, [&](const FileHistory& history) {
    return NetChangeAsJson(history, id);
  });
}

Answer ShowDeed(std::shared_ptr<FileHistories> histories, const Request& request) {
  co_return co_await histories->With(
      request.context, request.segments[0], [&](const FileHistory& history) {
        std::size_t index = 0;
        if (!absl::SimpleAtoi(request.segments[1], &index) || index >= history.deeds.size())
          throw ResultError({ErrorCode::kNotFound, "the session has no such change"});
        return DeedAsJson(history, history.deeds[index]);
      });
}

Answer ShowTree(std::shared_ptr<FileHistories> histories, const Request& request) {
  const std::string& id = request.segments[0];
  BOOST_OUTCOME_CO_TRY(const SessionEntry entry, co_await request.context.FindSession(id));
  BOOST_OUTCOME_CO_TRY(const std::int64_t seq, request.Number("at", entry.last_seq));
  const snapshots::Position position = co_await snapshots::PositionOf(request.store(), id, seq);
  const std::string path = PathOfToken(request.Text("path"));
  co_return co_await histories->With(request.context, id, [&](const FileHistory& history) {
    return TreeAsJson(history, position, path);
  });
}

// The records hold the lines of Edit and Write calls anyway, but not what a command or anyone else
// wrote, which may be a password.
bool IsInRecords(const Deed& deed) {
  const snapshots::Step& step = deed.steps.back();
  return step.tool == "Edit" || step.tool == "MultiEdit" || step.tool == "Write";
}

// Of the files that `deeds` changed unseen, only the names and the counts of lines are left.
Json WithoutUnseenLines(Json change, std::span<const Deed> deeds) {
  std::set<std::string> unseen;
  for (const Deed& deed : deeds) {
    if (IsInRecords(deed)) continue;
    for (const snapshots::FileChange& each : deed.changes) unseen.insert(TokenOfPath(each.path));
  }
  for (Json& file : change["files"]) {
    if (!StringMember(file, "hunks").empty() && unseen.contains(StringMember(file, "path"))) {
      file.erase("hunks");
      file["omitted"] = "unseen";
    }
  }
  return change;
}

// Adds the session's answers while there is `room`. What others changed between the calls is not
// even named.
Json AddWrittenChanges(const FileHistory& history, const std::string& id, Json& answers,
                       std::size_t& room) {
  const auto add = [&](const std::string& target, const std::function<Json()>& make) {
    if (room == 0 || answers.contains(target)) return;
    Json answer = make();
    room -= std::min(room, DumpJson(answer).size());
    if (room > 0) answers[target] = std::move(answer);
  };
  Json listing = DeedsAsJson(history, id);
  std::erase_if(listing["deeds"].get_ref<Json::array_t&>(),
                [](const Json& deed) { return deed["author"] == "person"; });
  add(Concat("changes/", id, "/all"),
      [&] { return WithoutUnseenLines(NetChangeAsJson(history, id), history.deeds); });
  for (const Json& deed : listing["deeds"]) {
    const std::size_t index = deed["index"];
    const Deed& own = history.deeds[index];
    add(Concat("changes/", history.ledger.session_id, "/", index),
        [&] { return WithoutUnseenLines(DeedAsJson(history, own), {&own, 1}); });
  }
  return listing;
}

}  // namespace

Routes FileRoutes() {
  const auto histories = std::make_shared<FileHistories>();
  return {
      {"GET", "changes/{session}", std::bind_front(ShowDeeds, histories)},
      {"GET", "changes/{session}/all", std::bind_front(ShowNetChange, histories)},
      {"GET", "changes/{session}/{index}", std::bind_front(ShowDeed, histories)},
      {"GET", "tree/{session}", std::bind_front(ShowTree, histories)},
  };
}

Task<Result<void>> AddFileAnswers(PageFile& file) {
  FileHistories histories;
  std::size_t room = kWrittenChangeBytesMax;
  std::vector ids{file.session_id};
  std::ranges::remove_copy(file.ids, std::back_inserter(ids), file.session_id);
  for (const std::string& id : ids) {
    Json listing;
    try {
      listing = co_await histories.With(file.context, id, [&](const FileHistory& history) {
        return AddWrittenChanges(history, id, file.answers, room);
      });
    } catch (const ResultError& error) {
      // A subagent that never began has no session.
      if (error.code() == ErrorCode::kNotFound) continue;
      PrintWarning(Concat("the page lacks what ", id, " did to the files: ", error.what()));
      listing = {{"unknown", error.what()}};
    }
    file.answers["changes/" + id] = std::move(listing);
  }
  if (room == 0)
    PrintWarning(Concat("the page holds only the first ", kWrittenChangeBytesMax >> 20,
                        " MiB of the changes to files; modrail changes prints them all"));
  co_return Ok();
}

}  // namespace modrail::debugger
