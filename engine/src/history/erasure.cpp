#include "modrail/engine/erasure.hpp"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <set>

#include "engine/src/history/kinship.hpp"
#include "engine/src/history/redaction.hpp"
#include "engine/src/history/streamed_copies.hpp"
#include "modrail/base/codec.hpp"
#include "modrail/base/text.hpp"
#include "modrail/engine/history.hpp"

namespace modrail {
namespace {

using engine::Kinship;
using engine::Needles;
using engine::TextKind;

constexpr std::size_t kLeftListedMax = 100;
constexpr std::size_t kCopyBytesMin = 8;  // A shorter text comes up by chance.

std::int64_t InheritedSeq(const SessionEntry& entry) {
  return entry.parent ? entry.parent->seq : 0;
}

Erasure::Session AsItWas(const SessionEntry& entry) {
  return {entry.id, entry.damage ? std::nullopt : std::optional(entry.last_seq)};
}

Task<Result<ErasureReceipt>> CarryOut(EventStore& store, const Kinship& kinship, Erasure erasure,
                                      ErasureReceipt receipt, const ErasureOptions& options,
                                      ErasureOptions::CopyTest is_copy = nullptr) {
  receipt.time = FormatTime(options.clock->NowMs());
  for (const Erasure::Session& session : erasure.sessions) {
    const SessionEntry& entry = kinship.entries.at(session.id);
    // A real erasure leaves this check to the store, which a dry run never asks.
    if (options.dry_run && (entry.locked || entry.on_hold))
      co_return Error{ErrorCode::kRefused,
                      Concat("nothing would be erased: the session \"", entry.id, "\" is ",
                             entry.locked ? "open in a process" : "on hold")};
  }
  if (options.dry_run) co_return receipt;
  if (options.before_erasing) {
    BOOST_OUTCOME_CO_TRY(co_await options.before_erasing(receipt, std::move(is_copy)));
  }
  erasure.receipt = ToJson(receipt);
  erasure.receipt.erase("skipped");
  if (!erasure.sessions.empty() || erasure.everywhere) {
    BOOST_OUTCOME_CO_TRY(co_await store.Erase(std::move(erasure)));
  }
  if (options.on_erased) options.on_erased(receipt);
  // The others have read the whole log anyway.
  const bool is_of_one_session = receipt.action == "erase";
  const Result<void> purged = co_await (is_of_one_session ? store.Scrub() : store.Purge());
  if (purged) co_return receipt;
  co_return Error{
      purged.error().code,
      "it is erased, but the log's files may still hold its bytes until the next erase or prune: " +
          purged.error().message};
}

Task<Result<ErasureReceipt>> Remove(EventStore& store, const Kinship& kinship,
                                    const std::set<std::string>& ids, ErasureReceipt receipt,
                                    const ErasureOptions& options) {
  Erasure erasure{.removes = true};
  receipt.sessions.assign(ids.begin(), ids.end());
  for (const auto& [id, entry] : kinship.entries) {
    if (ids.contains(id)) {
      erasure.sessions.push_back(AsItWas(entry));
      receipt.records += std::max<std::int64_t>(entry.last_seq - InheritedSeq(entry), 0);
    } else if (entry.parent && ids.contains(entry.parent->session_id)) {
      receipt.forks.push_back(id);
    }
  }
  co_return co_await CarryOut(store, kinship, std::move(erasure), std::move(receipt), options);
}

// Why a prune leaves an old session, if it does.
Task<std::optional<std::string>> ReasonToKeep(EventStore& store, const Kinship& kinship,
                                              const std::string& id) {
  for (const std::string& member : kinship.WithSubagents(id)) {
    const SessionEntry& entry = kinship.entries.at(member);
    if (entry.on_hold) co_return "it is on hold";
    if (entry.locked) co_return "a process has it open";
    if (entry.has_open_task) co_return "it has an open task";
  }
  const auto status = co_await LoadStatus(store, id);
  if (!status) co_return "it is damaged";
  if (status.value() == RunStatus::kRunning || status.value() == RunStatus::kSuspended)
    co_return "its run is open";
  co_return std::nullopt;
}

Json PayloadOfRecord(const Record& record) { return std::move(RecordToJson(record)["payload"]); }

// What counts as a copy of one record's text.
class Copies {
 public:
  explicit Copies(const Record& record) : seq_(record.seq), type_(record.type()) {
    engine::ForEachText(PayloadOfRecord(record), [this](const std::string& text, TextKind kind) {
      if (kind == TextKind::kStructure) return;
      for (std::string& word : KeyLikeWords(text)) {
        if (LooksRandom(word)) keys_.Add(word);
        words.Add(std::move(word));
      }
      std::string whole(absl::StripAsciiWhitespace(text));
      if (whole.size() >= kCopyBytesMin && !std::ranges::all_of(whole, absl::ascii_islower))
        (kind == TextKind::kProse ? prose_ : data_).Add(std::move(whole));
    });
  }

  // What the structure has is no secret, nor is data that only echoes an earlier record, as a
  // result does the path that it was asked for.
  void Narrow(const Record& record) {
    const bool precedes = record.seq < seq_ && record.type() != type_;
    engine::ForEachText(PayloadOfRecord(record), [&](const std::string& text, TextKind kind) {
      if (precedes || kind == TextKind::kStructure) data_.RemoveFoundIn(text);
      if (kind != TextKind::kStructure) return;
      words.RemoveFoundIn(text);
      keys_.RemoveFoundIn(text);
      prose_.RemoveFoundIn(text);
    });
  }

  Needles All() const {
    Needles all = words;
    all.Merge(prose_);
    all.Merge(data_);
    return all;
  }

  // A store is shared with other sessions, which need the names in it.
  Needles Certain() const {
    Needles certain = keys_;
    certain.Merge(prose_);
    return certain;
  }

  Needles words;

 private:
  std::int64_t seq_;
  std::string type_;
  Needles keys_;
  Needles prose_;
  Needles data_;
};

// One pass over the log that erases from some sessions, and notes what is left in any.
struct Redactor {
  EventStore& store;
  const Kinship& kinship;
  const ErasureOptions& options;
  std::set<std::string> scope;
  Needles needles;
  Needles telltales;    // Those of them that are worth a word if they are left somewhere.
  Needles certain;      // Those that are erased from stores too.
  RecordPlace blanked;  // Under its owner.
  bool everywhere = false;

  Task<Result<ErasureReceipt>> Run() {
    now_ms = options.clock->NowMs();
    for (const auto& [id, entry] : kinship.entries) {
      const Result<void> read = co_await ForEachRecord(
          store, id, InheritedSeq(entry), [&](const Record& record) { Visit(id, record); });
      if (read) continue;
      if (scope.contains(id)) co_return read.error();
      // The other sessions are read only for the receipt, so their damage need not stop the
      // erasure.
      if (read.error().code != ErrorCode::kNotFound)
        receipt.skipped.push_back(id + ": it cannot be read to its end, and may have the text");
    }
    if (receipt.changed.empty() && !everywhere) {
      co_return Error{ErrorCode::kNotFound,
                      blanked.seq == 0
                          ? "no record of the session has that text where it can be erased"
                          : Concat("record ", blanked.seq, " has no text to erase")};
    }
    std::set<std::string> changed;
    for (const auto& [id, records] : rewritten) changed.insert(id);
    Erasure erasure{.redact =
                        [this](Json& data, bool is_in_mod_store) {
                          return (is_in_mod_store ? certain : needles).EraseFrom(data);
                        },
                    .everywhere = everywhere};
    for (const std::string& id : kinship.WithRelatives(std::move(changed))) {
      receipt.sessions.push_back(id);
      erasure.sessions.push_back(AsItWas(kinship.entries.at(id)));
      erasure.sessions.back().rewritten = std::move(rewritten[id]);
    }
    receipt.records = std::ssize(receipt.changed);
    co_return co_await CarryOut(
        store, kinship, std::move(erasure), std::move(receipt), options,
        [certain = certain, all = needles](std::string_view content) {
          std::string rest(absl::StripAsciiWhitespace({content.data(), content.size()}));
          return certain.AreIn(content) || (all.EraseFrom(rest) && rest == kErasedMark);
        });
  }

  void NoteErased(const std::string& id, const Record& record, Json& json) {
    Json& payload = json["payload"];
    if (payload.is_object()) payload["erased_ms"] = now_ms;
    rewritten[id].push_back(
        {record.seq, record.time_ms, json["type"], json["version"], DumpJson(payload)});
    receipt.changed.push_back({id, record.seq});
  }

  void Visit(const std::string& id, const Record& record) {
    Json json = RecordToJson(record);
    Json& payload = json["payload"];
    const bool is_blanked = RecordPlace{id, record.seq} == blanked && engine::Blank(payload);
    const bool is_erased = (scope.contains(id) && needles.EraseFromRecord(payload)) || is_blanked;
    const auto has_needle = [&](std::string_view text) {
      return scope.contains(id) && needles.AreIn(text);
    };
    for (const Record& copy : streamed[id].Take(record, is_erased, has_needle)) {
      Json blank = RecordToJson(copy);
      if (engine::Blank(blank["payload"])) NoteErased(id, copy, blank);
    }
    if (is_erased) NoteErased(id, record, json);
    bool is_left = false;
    engine::ForEachText(payload, [&](const std::string& text, TextKind) {
      is_left = is_left || telltales.AreIn(text);
    });
    if (is_left && receipt.left.size() < kLeftListedMax) receipt.left.push_back({id, record.seq});
  }

  std::int64_t now_ms = 0;
  ErasureReceipt receipt{"redact"};
  std::map<std::string, std::vector<StoredRecord>> rewritten;
  std::map<std::string, engine::StreamedCopies> streamed;  // By session.
};

}  // namespace

Task<Result<ErasureReceipt>> EraseSession(EventStore& store, std::string session_id,
                                          ErasureOptions options) {
  BOOST_OUTCOME_CO_TRY(const Kinship kinship, co_await Kinship::ReadAround(store, session_id));
  BOOST_OUTCOME_CO_TRY(kinship.Check(session_id));
  // Its parent would take it for one that never began, and run its tools again.
  if (const AgentIdentity* agent = kinship.AgentOf(session_id)) {
    co_return Error{ErrorCode::kInvalidArgument,
                    Concat("a subagent's session is erased only with its parent's; erase \"",
                           agent->root_id, "\", or one record")};
  }
  co_return co_await Remove(store, kinship, kinship.WithSubagents(session_id), {"erase"}, options);
}

Task<Result<ErasureReceipt>> PruneSessions(EventStore& store, std::int64_t before_ms,
                                           ErasureOptions options) {
  BOOST_OUTCOME_CO_TRY(const Kinship kinship, co_await Kinship::Read(store));
  ErasureReceipt receipt{"prune"};
  std::set<std::string> ids;
  for (const auto& [id, entry] : kinship.entries) {
    if (entry.updated_ms >= before_ms || kinship.AgentOf(id) != nullptr) continue;
    if (const auto reason = co_await ReasonToKeep(store, kinship, id)) {
      receipt.skipped.push_back(Concat(id, ": ", *reason));
    } else {
      ids.merge(kinship.WithSubagents(id));
    }
  }
  co_return co_await Remove(store, kinship, ids, std::move(receipt), options);
}

Task<Result<ErasureReceipt>> EraseRecord(EventStore& store, RecordPlace place,
                                         ErasureOptions options) {
  BOOST_OUTCOME_CO_TRY(const Kinship kinship, co_await Kinship::Read(store));
  BOOST_OUTCOME_CO_TRY(kinship.Check(place.session_id));
  if (const std::int64_t last = kinship.entries.at(place.session_id).last_seq;
      place.seq < 1 || place.seq > last) {
    co_return Error{ErrorCode::kInvalidArgument,
                    Concat("the session \"", place.session_id, "\" has the records 1 to ", last,
                           ", not ", place.seq)};
  }
  BOOST_OUTCOME_CO_TRY(const auto page, co_await store.Read(place.session_id, {place.seq - 1, 1}));
  BOOST_OUTCOME_CO_TRY(const Record record, DecodeRecord(page.at(0)));
  Copies copies(record);
  BOOST_OUTCOME_CO_TRY(co_await ForEachRecord(store, place.session_id, 0,
                                              [&](const Record& each) { copies.Narrow(each); }));
  Redactor redactor{
      store,        kinship,      options,          kinship.WithRelatives({place.session_id}),
      copies.All(), copies.words, copies.Certain(), {kinship.OwnerOf(place), place.seq}};
  co_return co_await redactor.Run();
}

Task<Result<ErasureReceipt>> EraseText(EventStore& store, std::string session_id, std::string text,
                                       ErasureOptions options) {
  if (text.size() < Needles::kBytesMin || ValidUtf8(text) != text ||
      std::string_view(kErasedMark).find(text) != std::string_view::npos) {
    co_return Error{ErrorCode::kInvalidArgument,
                    Concat("the text to erase needs ", Needles::kBytesMin,
                           " bytes of UTF-8 or more, that are no part of ", kErasedMark)};
  }
  BOOST_OUTCOME_CO_TRY(const Kinship kinship, co_await Kinship::Read(store));
  Redactor redactor{store, kinship, options};
  redactor.everywhere = session_id.empty();
  if (redactor.everywhere) {
    for (const auto& [id, entry] : kinship.entries) redactor.scope.insert(id);
  } else {
    BOOST_OUTCOME_CO_TRY(kinship.Check(session_id));
    redactor.scope = kinship.WithRelatives({session_id});
  }
  redactor.needles.Add(std::move(text));
  redactor.telltales = redactor.certain = redactor.needles;
  co_return co_await redactor.Run();
}

}  // namespace modrail
