#pragma once

#include "engine/src/replay/backtest/cue.hpp"

namespace modrail::engine {

// Who the cues are for.
struct Audience {
  std::string lead;  // The outermost candidate.
  std::function<bool(std::string_view event)> hears;
};

// Finds the events in a session's records.
class CueReader {
 public:
  CueReader(std::string session_id, Audience audience)
      : session_id_(std::move(session_id)), audience_(std::move(audience)) {}

  // Give it all the records, in order.
  void Add(const Record& record);
  // The cues in the order of their events. What both a hook and a transcript tell of is there once.
  std::vector<Cue> Finish();

 private:
  // What a record may change, as it was before.
  struct Before {
    Phase phase = Phase::kDone;
    bool was_blocked = false;
    std::optional<SteerQueued> steering;
    std::optional<TurnComplete> turn;  // If `steering` is to have a turn of its own after it.
    std::vector<Message> messages;     // Only before a compaction that is listened to.
  };

  const SessionState& state() const { return tracker_.state(); }
  Before Look(const Record& record) const;
  EarlierTurns TurnsBefore() const;
  std::string TurnId() const;
  TurnComplete EndOfTurn(const RunEnded& ended) const;
  template <class E>
  void Emit(const Record& at, const std::function<E()>& make, typename E::Answer answer = {},
            std::string subject = {});
  void Push(Cue cue, const Record& at, std::vector<Cue>& cues) const;
  void EmitAppend(const Record& at, const char* door, Role role,
                  const std::function<std::vector<Block>()>& content);

  void NoteOpening(const Record& record, const SessionOpened& opened);
  void NoteStation(const Record& record, const Before& before);
  void NotePrompt(const Record& record);
  void NoteSteering(const Record& record, const Before& before);
  void NoteStep(const Record& record, const StepFinished& step);
  void NoteStop(const Record& record, const Before& before);
  void NoteEnding(const Record& record, const RunEnded& ended);
  void NoteCompaction(const Record& record, const Before& before);
  void NoteSpawn(const Record& record, const AgentSpawned& spawned);
  void NoteFiring(const Record& record, const EventRaised& raised);
  void TakeCalls(const Record* closing);
  void NoteBatch(const Record& record, const std::vector<CallStory>& stories);
  void Complete(std::vector<Cue>& cues, bool of_hook) const;

  std::string session_id_;
  Audience audience_;
  CallTracker tracker_;
  std::vector<Cue> cues_;
  std::vector<Cue> of_hook_;  // What another agent put to the mods.
  // What the handlers did at the station that is open, outside any call.
  std::shared_ptr<std::vector<Record>> station_ = std::make_shared<std::vector<Record>>();
  std::vector<std::string> outer_mods_;
  bool is_imported_ = false;    // The records from here on are a transcript's.
  bool is_loop_ = false;        // The latest opening ran modrail's own loop.
  std::optional<Reply> reply_;  // The latest, if anybody listens for it.
  std::string reply_id_;
  std::map<std::int64_t, std::string> reply_ids_;  // By the record that asks for their calls.
  std::map<std::int64_t, bool> firings_;  // By each one's opening: whether it loaded the lead.
  std::multimap<std::string, std::string> agents_;  // By the call that started them.
};

}  // namespace modrail::engine
