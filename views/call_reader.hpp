#pragma once

#include <map>
#include <set>

#include "modrail/persistence/skimming.hpp"
#include "views/logged_call.hpp"

namespace modrail {

// What one session says of a call.
struct CallSighting {
  LoggedCall call;
  std::string identity;  // The same for the copies of it in forks and in repeated transcripts.
  std::string family;    // The session at the top, on which a hook reports.
  bool is_inherited = false;
};

// Finds the calls in one session's records, and decodes only those that a search needs. The calls
// that a hook saw are all kept, since each may decide the outcome of another sighting.
class CallReader {
 public:
  // `search` must outlive it.
  CallReader(const SessionEntry& session, const CallSearch& search);

  // For the records that it needs. It must outlive the result, and stay in its place.
  SkimQuery Query();

  std::vector<CallSighting> sightings;
  std::string top_session_id;  // Set for a subagent's.
  std::string first_project;

 private:
  bool Needs(const SkimmedRecord& record) const;
  CallSighting& Add(const Record& record, std::string id, std::string tool, Json input);
  void AddAsked(const Record& record, ToolUse use, const std::optional<std::string>& reply_id);
  LoggedCall* FindOpen(const std::string& id);
  LoggedCall* Close(const std::string& id);

  void Note(const Record& record, SessionDescended& descended);
  void Note(const Record& record, SessionOpened& opened);
  void Note(const Record& record, DirectoryChanged& changed);
  void Note(const Record& record, ModelReplied& replied);
  void Note(const Record& record, StepFinished& finished);
  void Note(const Record& record, CallRequested& requested);
  void Note(const Record& record, ApprovalRequested& requested);
  void Note(const Record& record, ToolFinished& finished);
  void Note(const Record& record, CallAnswered& answered);
  void Note(const Record& record, CallDenied& denied);
  void Note(const Record& record, EventRaised& raised);
  void Note(const Record& record, EventAnswered& answered);
  void Note(const Record& /*record*/, auto& /*other*/) {}

  std::string session_id_;
  std::int64_t inherited_seq_;
  const CallSearch& search_;
  std::string sought_;  // As it would stand in JSON.
  std::string owner_;   // Whose the latest opening was.
  bool is_transcript_ = false;
  std::string project_;
  std::string cwd_;
  std::map<std::string, Reply> replies_;  // With calls, and not yet taken; by key.
  std::set<std::string> failed_runs_;     // By key.
  // These give an index into `sightings`.
  std::map<std::string, std::size_t> open_;      // By id.
  std::map<std::string, std::size_t> hooked_;    // By id.
  std::map<std::string, std::size_t> by_input_;  // The latest that was put to a hook.
  std::map<std::string, std::size_t> by_gate_key_;
};

}  // namespace modrail
