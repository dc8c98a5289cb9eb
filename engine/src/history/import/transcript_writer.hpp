#pragma once

#include <set>

#include "engine/src/history/import/transcript.hpp"
#include "modrail/events/state.hpp"

namespace modrail::engine {

// What a parent's session is told of a subagent's.
struct SubagentNote {
  AgentSpawned spawned;
  std::optional<RunResult> result;  // Once it has ended.
};

// Makes the records with which a transcript continues a session. The lines that are new may begin
// and end anywhere, even within a reply, and a hook's records may stand between two imports.
class TranscriptWriter {
 public:
  // Give it the records that the session has, in order, before the rest.
  void Recall(const Record& record);

  // Takes out the lines that the session has, and says how many those were.
  std::int64_t DropKnownLines(Thread& thread) const;
  void Add(const Thread& thread, const std::string& file);
  // Notes a subagent's start and its end, unless the session knows of them.
  void Link(SubagentNote note);
  bool Knows(const SubagentNote& note) const;
  // Of this session, if it is a subagent's that has begun.
  std::optional<SubagentNote> NoteForParent(const std::string& id) const;

  std::int64_t seq() const { return state_.seq; }
  bool has_transcript() const { return transcript_settings_.has_value(); }
  bool has_hook_openings() const { return has_hook_openings_; }
  // modrail's own loop has worked in it, so no transcript can continue it.
  bool has_run_here() const { return has_run_here_; }

  std::vector<Record> added;
  std::int64_t continued_replies = 0;  // Among them, those that only go on with an earlier one.

 private:
  using Lines = std::vector<const TranscriptLine*>;

  void Write(RecordBody body);
  bool InPhase(Phase phase) const {
    return state_.run_open() && state_.run->progress.phase == phase;
  }
  bool MustWait(const std::vector<TranscriptLine>& lines) const;
  void Open(const Thread& thread);
  void Reopen();
  void NoteLine(const TranscriptLine& line);
  void MoveTo(const std::string& cwd);
  void AddLines(const std::vector<TranscriptLine>& lines);
  void AddRemark(const TranscriptLine& line);
  void AddSteering(const std::string& text);
  void AddSummary(const std::string& text);
  void AddReply(const Lines& lines);
  Reply JoinParts(const Lines& lines);
  std::int64_t TimeOfReply(const Lines& lines) const;
  void AnswerCalls(bool must_finish);
  void StartCall(const ToolUse& use, const std::string& key);
  void AnswerCall(const ToolUse& use, const std::string& key, const TranscriptLine& line,
                  const CallResult& call);
  void CloseStation();
  void TurnToModel();
  void FlushContext();
  void EndRun();

  SessionState state_;
  std::optional<SessionSettings> transcript_settings_;
  bool is_in_transcript_ = false;  // The latest opening is a transcript's.
  bool has_hook_openings_ = false;
  bool has_run_here_ = false;
  std::int64_t time_ms_ = 0;  // By the transcript. A hook's records are later than what is to come.
  std::int64_t replied_ms_ = 0;  // Of the latest reply that was a step.
  std::set<std::string> known_lines_;
  std::set<std::string> known_agents_;
  std::set<std::string> finished_agents_;                // By key.
  std::map<std::string, Usage> counted_;                 // By reply.
  std::multimap<std::string, std::string> delegations_;  // From a prompt's digest to its call.
  std::set<std::string> linked_calls_;

  // These last for one Add.
  const Thread* thread_ = nullptr;
  std::map<std::string, std::pair<const TranscriptLine*, const CallResult*>> results_;  // By call.
  std::map<std::string, std::int64_t> asked_ms_;                                        // By call.
  std::vector<std::string> context_;  // It goes with the record that closes the station.
};

}  // namespace modrail::engine
