#pragma once

#include "engine/src/journal/driver.hpp"

namespace modrail::engine {

// What to do about an effect, given what the journal holds under its key.
enum class Course { kPerform, kUseRecorded, kOutcomeUnknown, kMismatch };

struct Advice {
  Course course;
  std::string key;  // Where the earlier attempt is recorded.
};

// One session's records, and the state that they add up to. A record is in the state at once, and
// durable later: nothing outside may happen on its strength before Commit. After the first failure
// the journal takes no more, since an uncertain write must not be built upon.
class Journal : public std::enable_shared_from_this<Journal> {
 public:
  Journal(const RunnerOptions& options, std::string session_id)
      : store_(options.store), clock_(options.clock), session_id_(std::move(session_id)) {}

  // Call it once, before all else.
  template <class D, class... Arguments>
  D& Drive(Arguments&&... arguments) {
    driver_ = std::make_unique<D>(*this, std::forward<Arguments>(arguments)...);
    return static_cast<D&>(*driver_);
  }
  Driver& driver() const { return *driver_; }

  // The record is committed soon even if no one asks.
  void Write(RecordBody body, const std::string& starts_task = {});
  // Writes it unless this key has its record already, from before a crash.
  void WriteOnce(const std::string& key, RecordBody body);
  // Waits until all that was written so far is durable.
  Task<Result<void>> Commit();
  void Stop(Error error);
  // One page of the session's records, with all that was written so far committed first.
  Task<Result<std::vector<Record>>> Read(RecordQuery query);
  // The same for a reader that keeps up with the session, which need not wait for a commit.
  Task<Result<std::vector<Record>>> Follow(std::int64_t after_seq);

  // Every effect takes three steps: Consult, then Perform if it says so, then Recorded. So its
  // caller always goes on from the record, whether that is new, from before a crash, or replayed.

  // `subject` is the id of the call, for a tool. An unsafe effect that an earlier leg started is
  // recognised under another key too, since changed mods may ask for it from another place.
  Advice Consult(const std::string& key, const std::string& digest, bool safe_to_repeat,
                 const std::string& subject = "");
  // Commits `start`, and then has the driver produce the result that `work` writes.
  Task<Result<void>> Perform(std::string key, std::optional<RecordBody> start, Task<> work,
                             const EffectStarted* request = nullptr);
  // The recorded result at `key` if it is a T, else null. The next record may invalidate it.
  template <class T>
  const T* Recorded(const std::string& key) const {
    const auto found = state_.effects.find(key);
    return found == state_.effects.end() ? nullptr : std::get_if<T>(&found->second.result);
  }
  // That of a mod's effect, unmasked.
  Result<Json> RecordedValue(const std::string& key);

  // Notes the unsafe effects that earlier legs started. Call it once the state is loaded.
  void InheritUnsafeStarts();
  // Notes that what an earlier leg started at or beneath `key` is accounted for.
  void Claim(const std::string& key);
  // Records a mismatch for each unsafe effect of an earlier leg that nobody asked for again: of
  // the call `subject`, or of all if that is empty. Says whether there was one.
  bool ReportUnclaimed(const std::string& subject = "");
  // Whether anything at or beneath `key` has a result, or cannot be done over.
  bool HasBegun(const std::string& key) const;

  // Mods that a session shares with its subagents carry values from one to another. So the journals
  // mask the same secrets, and their records are numbered together, for a replay.

  void JoinFamilyOf(const Journal& parent);
  // From here on each record of the family has a `family_seq`.
  void NumberFamily() { family_->is_numbered = true; }

  // See Registrar::Secret.
  void AddSecret(std::string secret);
  const std::vector<std::string>& secrets() const { return family_->secrets; }
  bool HasSecret(const Json& value) const;
  // As the log would have it. A digest is made of this, since a resume or a replay knows no more.
  std::string Masked(std::string text) const;
  std::string DigestOf(std::string_view kind, const Json& request) const;
  // `value` of a record, with the secrets that the record names in the place of their masks.
  Json Unmasked(Json value, std::span<const std::string> names);
  // For a replay: makes up a secret of the same length for each of `names` that is not known, so
  // that a mod which measures it, or passes it on, does as it did.
  void MakeUpSecrets(std::span<const std::string> names);
  // Whether a mod was given the mask for a secret that is not known any more.
  bool has_lost_a_secret() const { return has_lost_a_secret_; }

  const std::string& session_id() const { return session_id_; }
  EventStore& store() const { return *store_; }
  Clock& clock() const { return *clock_; }
  const SessionState& state() const { return state_; }
  SessionState& state_for_driver() { return state_; }
  const std::optional<Error>& failure() const { return failure_; }

 private:
  struct Family {
    std::vector<std::string> secrets;
    std::map<std::string, std::string>
        made_up;  // By the name of each secret, that of its stand-in.
    bool is_numbered = false;
    std::int64_t seq = 0;
  };

  std::shared_ptr<EventStore> store_;
  std::shared_ptr<Clock> clock_;
  std::string session_id_;
  SessionState state_;
  std::map<std::string, bool> inherited_;  // Unsafe starts of earlier legs: key to "claimed".
  std::shared_ptr<Family> family_ = std::make_shared<Family>();
  bool has_lost_a_secret_ = false;
  std::optional<Error> failure_;
  std::unique_ptr<Driver> driver_;
};

}  // namespace modrail::engine
