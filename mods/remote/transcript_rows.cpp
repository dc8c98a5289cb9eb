#include "mods/remote/transcript_rows.hpp"

#include <deque>

#include <re2/re2.h>

#include "modrail/base/codec.hpp"

namespace modrail::mods::remote {
namespace {

struct RecordsOfCalls {
  std::int64_t seq = 0;               // Up to which the log has been read.
  std::map<std::string, Json> by_id;  // Of the model's calls.

  // Of the requests for a summary: in the compaction that is under way, and in the last one.
  std::optional<Usage> summarising;
  std::optional<Usage> summarised;

  std::deque<SteerQueued> queued;  // The texts that have not been delivered yet.

  void NoteQueue(const Record& record) {
    if (const auto* steer = record.As<SteerQueued>()) queued.push_back(*steer);
    if (const auto* sent = record.As<PromptQueued>(); sent != nullptr && sent->is_note != true)
      queued.push_back({.text = sent->text, .origin = sent->mod, .own_turn = sent->own_turn});
    if (const auto* gone = record.As<SteerDelivered>();
        gone != nullptr && gone->PlaceIn(queued) != queued.end())
      queued.erase(gone->PlaceIn(queued));
    const auto* started = record.As<RunStarted>();
    if (started == nullptr || !started->origin) return;
    const auto taken = std::ranges::find(queued, started->prompt, &SteerQueued::text);
    if (taken != queued.end()) queued.erase(taken);
  }

  void NoteSummary(const Record& record) {
    static const RE2 of_summary(R"(/summary\d)");
    const auto* replied = record.As<ModelReplied>();
    if (replied != nullptr && RE2::PartialMatch(replied->key, of_summary)) {
      Usage sum = summarising.value_or(Usage());
      sum += replied->reply.usage.value_or(Usage());
      summarising = sum;
    }
    if (record.As<ContextCompacted>() != nullptr) summarised = std::exchange(summarising, {});
    if (record.As<CompactionFinished>() != nullptr) summarising.reset();
  }

  void Note(const Record& record) {
    seq = record.seq;
    NoteSummary(record);
    NoteQueue(record);
    const auto* finished = record.As<ToolFinished>();
    if (finished != nullptr && !finished->requested_by)
      by_id[finished->tool_use_id] = finished->result.structured;
    const auto* answered = record.As<CallAnswered>();
    if (answered != nullptr && answered->result && !answered->requested_by)
      by_id[answered->tool_use_id] = answered->result->structured;
    const auto* compacted = record.As<ContextCompacted>();
    if (compacted != nullptr && compacted->parts.empty()) by_id.clear();
  }
};

struct CallsOfSessions {
  std::map<std::string, RecordsOfCalls> by_session;
};

Task<> ReadNewCalls(Host& host, RecordsOfCalls& calls) {
  while (true) {
    const auto page = co_await host.ReadRecords(calls.seq);
    if (!page || page.value().empty()) co_return;
    // Another handler may have read them meanwhile.
    for (const Record& record : page.value()) {
      if (record.seq > calls.seq) calls.Note(record);
    }
  }
}

}  // namespace

Task<> ReadSummaries(Host& host) {
  const auto all = host.session().Shared<CallsOfSessions>();
  co_await ReadNewCalls(host, all->by_session[host.session().id]);
}

Task<std::optional<std::string>> SenderOfNextDelivery(Host& host) {
  const auto all = host.session().Shared<CallsOfSessions>();
  RecordsOfCalls& calls = all->by_session[host.session().id];
  co_await ReadNewCalls(host, calls);
  if (calls.queued.empty()) co_return std::nullopt;
  const auto joining =
      std::ranges::find(calls.queued, std::optional<bool>(), &SteerQueued::own_turn);
  const SteerQueued& next = joining == calls.queued.end() ? calls.queued.front() : *joining;
  co_return next.sender ? next.sender : next.origin;
}

void AddUsageOfSummary(const Host& host, bool is_done, Json& compaction) {
  const auto all = host.session().Shared<CallsOfSessions>();
  const RecordsOfCalls& calls = all->by_session[host.session().id];
  if (const auto& usage = is_done ? calls.summarised : calls.summarising)
    compaction["usage"] = ToJson(*usage);
}

std::vector<Json*> AnsweredCallsIn(Json& rows) {
  std::vector<Json*> calls;
  for (Json& row : rows) {
    for (const char* key : {"toolUses", "toolResults"}) {
      if (!row.contains(key)) continue;
      for (Json& call : row[key]) {
        if (call.contains("text")) calls.push_back(&call);
      }
    }
  }
  return calls;
}

Json WithoutContext(const Json& messages) {
  const auto is_context = [](const Json& block) {
    return StringMember(block, "text").starts_with("<system-reminder>\n");
  };
  Json rows = Json::array();
  for (Json message : messages) {
    if (Member(message, "role") == "user" && Member(message, "content").is_array())
      std::erase_if(message["content"].get_ref<Json::array_t&>(), is_context);
    if (!Member(message, "content").empty()) rows.push_back(std::move(message));
  }
  return rows;
}

Task<> AddResultsOfCalls(Host& host, Json& rows) {
  const std::vector<Json*> answered = AnsweredCallsIn(rows);
  if (answered.empty()) co_return;
  const auto all = host.session().Shared<CallsOfSessions>();
  RecordsOfCalls& calls = all->by_session[host.session().id];
  co_await ReadNewCalls(host, calls);
  for (Json* call : answered) {
    const auto found = calls.by_id.find(StringMember(*call, "tool_use_id"));
    const bool has_record =
        found != calls.by_id.end() && !found->second.is_null() && Member(*call, "isError") != true;
    (*call)["result"] = has_record ? found->second : Member(*call, "text");
  }
}

}  // namespace modrail::mods::remote
