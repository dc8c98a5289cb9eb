#pragma once

#include <deque>
#include <set>

#include "mods/common/claude/transcript.hpp"
#include "mods/remote/later_work.hpp"
#include "mods/remote/launch.hpp"
#include "mods/remote/lender.hpp"
#include "mods/remote/selection.hpp"
#include "mods/remote/shapes.hpp"

namespace modrail::mods::remote {

// Stands on the bus for a mod's process, for one opening of a session. If it is shared, it stands
// on the buses of that session's subagents too, which are its guests. A process that has ended is
// started again when it is next needed, and is told of `session.start` again, from memory.
class Proxy : public std::enable_shared_from_this<Proxy> {
 public:
  Proxy(asio::any_io_executor executor, ModFile file, SessionInfo session, Json options);

  // Starts or borrows the process, and learns its handlers.
  Task<Result<void>> Start();
  void Close();

  // Whether the mod is written for one copy that sees all agents, as Claude Code's are.
  bool is_shared() const;
  bool is_closed() const { return closed_; }
  // A guest's handlers may run between these two.
  void Admit(const SessionInfo& session);
  void SeeOff(const std::string& session_id);

  const std::vector<Selection>& selections() const { return selections_; }
  OnFailure on_failure() const { return on_failure_; }

  Task<Observed> Open(Host& host, const SessionOpen& event, Next<SessionOpen> next);
  // What a script reads from its own clock is recorded between these two, so that a replay can give
  // it the same. That takes a host of its own, since a replay does not make those calls again.
  Task<Observed> BeginReadings(Host& host, const SessionOpen& event, Next<SessionOpen> next);
  Task<Observed> EndReadings(Host& host, const SessionClose& event, Next<SessionClose> next);
  // Whether its hooks on session.measure wait for the turn's end. These two then see to that.
  bool HoldsMeasures() const;
  Task<Observed> HoldMeasure(Host& host, const SessionMeasure& event, Next<SessionMeasure> next);
  Task<TurnComplete::Answer> TellOfMeasure(Host& host, const TurnComplete& event,
                                           Next<TurnComplete> next);
  // Ends once the process has run all that is ready to run.
  static Task<> AwaitRest(std::weak_ptr<Proxy> proxy);
  // The process's handler at `index`, or its catch.
  Task<Json> Handle(std::size_t index, Host& host, const JsonEvent& event, Next<JsonEvent> next);
  // If so, HandleApproval takes the place of Handle. It applies the permissions that are granted,
  // and in JavaScript it has `next` stop short of the person.
  bool IsOnApprovals(const Selection& selection) const;
  Task<Json> HandleApproval(std::size_t index, Host& host, const JsonEvent& event,
                            Next<JsonEvent> next);

 private:
  struct Visit;
  using SharedVisit = std::shared_ptr<Visit>;

  // What a handler of session.start was given, and was answered for each thing that it asked.
  struct Memory {
    Json params;
    std::vector<Json> responses;
  };
  struct Timer {
    Host::CancelTimer cancel;
    bool of_the_opening;
  };

  // What it has for each session that it serves.
  struct Seat {
    Seat(std::filesystem::path file, SessionInfo session)
        : transcript(std::move(file), std::move(session)) {}
    void RemoveScratch() const;

    Transcript transcript;
    bool is_behind = false;
  };

  bool IsOfGuest(const Host& host) const;
  std::shared_ptr<Seat> SeatOf(const Host& host) const;
  // For a watch, which must outlast a guest.
  Host& LastingHost(Host& host);
  // Prepares a handler's visit within a guest.
  void Introduce(Visit& visit, const JsonEvent& event) const;
  // The hosts on which the call is made, in order. The last one's answer counts.
  static std::vector<Host> HostsFor(const Visit& visit, const std::string& method,
                                    const Json& arguments);

  remote::Listen ListenerOfProcess();
  Task<Result<Json>> Initialize();
  Task<std::optional<Result<Json>>> Borrow(Lender& lender);
  Task<Result<Json>> StartOwn();
  void LetGo(bool is_quiet);
  void NoteReadings(Json readings);

  bool Hears(const Host& host, const JsonEvent& event, const Selection& selection);
  bool WaitsForTurnsEnd(const JsonEvent& event, const Selection& selection) const;
  Surroundings SurroundingsOf(const Host& host) const;
  Task<> UpdateTranscript(Host& host);
  Task<Json> ClassicFields(Host& host);

  // Does what in a classic answer is not for the bus.
  Task<> HeedAnswer(Host& host, Json answer);
  void FollowAgent(const SharedVisit& visit, Host host, const Json& spawned);
  Task<> WatchAgent(Host host, Json spawned, Host waiter);
  void AnnounceAgentsEnd(Host& host, const Json& ended);
  // Tells this mod alone of something that is no event on this bus. Its `next` gives `beneath`.
  Task<> Announce(std::string event, Json e, Json beneath, Host& host);

  Task<> EnsureRunning();
  Task<> Restart();
  void CheckItListens();

  // Sends the request, serves what the process asks under it, and gives its result.
  Task<Json> Conduct(SharedVisit visit, const char* method, Json params);
  static Task<> AwaitEnd(Visit& visit);
  void Dismiss(const SharedVisit& visit);
  Json TakeAnswer(Visit& visit, Json answer) const;

  SharedVisit VisitFor(const Json& message);
  void Listen(Json message);
  void Warn(const std::string& text);
  bool IsHeardByHook(const std::string& method) const;
  bool HasFrame(const Json& frame) const;
  std::optional<Json> AnswerAtOnce(const Json& message);
  void NoteProgram(const SharedVisit& visit, const std::string& method, const Json& arguments,
                   const Json& value);
  Task<Result<Json>> ServeCall(SharedVisit visit, Json params);
  Task<Result<Json>> CallOn(SharedVisit visit, Host host, std::string method, Json args);
  static Task<Result<Json>> ServeNext(SharedVisit visit, Json params);
  static Task<Result<Json>> ServeRead(SharedVisit visit, Json params);
  Task<Result<Json>> Serve(SharedVisit visit, Json message);
  static Task<> Respond(SharedVisit visit, Json id, std::size_t ordinal, Task<Result<Json>> work);
  Result<Json> SetTimer(const Visit& visit, Host& host, bool repeats, const Json& arguments);
  Task<> Fire(Json timer, bool repeats, Host& host);
  void BeginLaterWork(Visit& visit) const;

  asio::any_io_executor executor_;
  ModFile file_;
  SessionInfo session_;
  Json options_;
  std::shared_ptr<Seat> seat_;
  std::map<std::string, std::shared_ptr<Seat>> guests_;  // By session.
  std::set<std::string> ended_guests_;  // Those whose turn.complete the process was given.

  std::shared_ptr<RpcPeer> connection_;
  std::optional<Loan> loan_;  // If the process is not its own.
  int unanswered_ = 0;        // Requests to it, including those that were given up on.
  // A host that is lent tells whether the mod's own code could. If not, only a host call can.
  bool reads_transcript_ = true;
  Json registration_;
  OnFailure on_failure_ = OnFailure::kBlock;
  std::vector<Selection> selections_;
  Mutex mending_;  // Held while the process is checked on, or started again.
  int menders_ = 0;
  bool end_was_reported_ = false;
  bool closed_ = false;
  std::set<std::string> warnings_;

  std::optional<Host> session_host_;
  std::optional<SessionMeasure> held_measure_;  // With all that has changed in this turn.
  std::optional<Host> readings_host_;
  std::vector<Json> early_readings_;  // From before there was that host.
  std::int64_t frames_ = 0;
  std::map<std::int64_t, SharedVisit> visits_;
  std::deque<std::int64_t> finished_;  // Those that are kept for work that a handler left running.
  std::set<std::int64_t> given_up_;    // Those whose handlers may make no more calls.
  // By id, the spawned programs that are still read, and the frames that must be kept for that.
  std::map<Json, SharedVisit> programs_;
  std::deque<Memory> memories_;
  std::shared_ptr<LaterWork> later_work_ = std::make_shared<LaterWork>();
  std::map<Json, Timer> timers_;  // By the process's name for each.
};

// Starts a mod's process and asks for its handlers. It lives until the session is closed.
// A subagent gets that of the session at the top, if the mod is shared.
// docs/mod-protocol.md has the protocol. This is in remote.cpp.
Task<Result<RegisterFunction>> Load(ModFile file, SessionInfo session, Json options);

}  // namespace modrail::mods::remote
