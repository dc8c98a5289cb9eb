#pragma once

// What this user has made elsewhere, so that it can be found after a crash: a folder for each
// place, with its record and the files that were saved from it.

#include <filesystem>

#include "modrail/base/json.hpp"
#include "platform/files.hpp"

namespace modrail::environments {

// It is stored, so its fields are permanent.
struct PlaceRecord {
  enum class State {
    kStarted,  // It may exist, with work that is saved nowhere else.
    kPaused,   // It exists, and its files are saved.
    kRemoved,  // Only the saved files are left.
  };
  BOOST_DESCRIBE_NESTED_ENUM(State, kStarted, kPaused, kRemoved)

  std::string environment;  // As "KIND:TARGET".
  Json options;
  std::string project;
  std::string session_id;
  std::string log;
  State state = State::kRemoved;
  std::int64_t updated_ms = 0;
  std::optional<std::string> instance;  // Its executor's, once it has its files.
  std::optional<std::string> baseline;  // A digest of the project as it arrived there.
  // A digest of the saved project, if the agent has changed it. It tells what a person did there.
  std::optional<std::string> saved;
  MODRAIL_FIELDS(PlaceRecord, environment, options, project, session_id, log, state, updated_ms,
                 instance, baseline, saved)
};

// One place's folder in the registry, which is held for as long as this lives. It blocks.
class Entry {
 public:
  // Makes the folder if it is missing. Fails with kBusy while another holds it.
  static Result<Entry> Hold(const std::filesystem::path& registry, const std::string& name);

  // Durably. A place is recorded before it is made.
  Result<void> Store();
  // Removes the folder, with any saved files.
  Result<void> Forget();
  void Release() { lock_ = Descriptor(); }

  std::string name() const { return folder_.filename(); }
  std::filesystem::path saved_files() const { return folder_ / "files"; }
  // A person may have moved them away.
  bool has_saved_files() const;
  // Whether the folder holds anything but its record.
  bool holds_files() const;
  std::filesystem::path saved_scratch() const { return folder_ / "scratch"; }

  PlaceRecord record;

 private:
  std::filesystem::path folder_;
  Descriptor lock_;
};

// Fails with kNotFound if there is none.
Result<PlaceRecord> ReadPlaceRecord(const std::filesystem::path& registry, const std::string& name);

// Whether a process holds the entry at this moment.
bool IsHeld(const std::filesystem::path& registry, const std::string& name);

std::vector<std::string> NamesInRegistry(const std::filesystem::path& registry);

}  // namespace modrail::environments
