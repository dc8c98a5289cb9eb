// The decisions in a session's records, each as a question that a backtest can put again.
#pragma once

#include "engine/src/tools/dry_run.hpp"
#include "modrail/engine/replay.hpp"

namespace modrail::engine {

// One recorded decision.
struct Question {
  Finding finding;
  std::string cwd;
  std::vector<Say> says;
  std::vector<Record> records;
  // Gives the candidates' say. It is told whether a recorded rewrite still counts.
  std::function<Task<Say>(kernel::Scope, bool rewritten)> put;
  std::int64_t as_of_seq = 0;  // The files are to be as they were at this record.
};

class Questions {
 public:
  explicit Questions(const BacktestOptions& options) : options_(options) {}

  // Takes the session's next record. The decisions that it closes go to `ready`.
  void Add(const Record& record);
  // With `all`, the calls that have not ended go there too.
  void TakeCalls(bool all);

  const SessionState& state() const { return tracker_.state(); }
  std::vector<Question> ready;

 private:
  template <class E>
  bool Wants() const {
    return std::ranges::count(options_.more_events, E::kName) != 0;
  }

  Question& Push(std::string_view event, std::int64_t seq, std::vector<Say> says,
                 std::vector<Record> records, decltype(Question::put) put);
  void AddPrompt(const std::string& text, std::int64_t seq, const std::vector<Record>& records);
  void AddStop(const Stop& stop, std::int64_t seq, const std::vector<Record>& records);
  // The prompts and Stops that another agent put to the mods. Its calls are the tracker's.
  void AddFromOutside(const Record& record);
  void AddCall(CallStory call);

  const BacktestOptions& options_;
  CallTracker tracker_;
  std::vector<Record> station_;  // Of the prompt or the Stop that is open.
  std::vector<Record> outside_;  // Of the event from outside that is open.
  bool imported_ = false;
};

}  // namespace modrail::engine
