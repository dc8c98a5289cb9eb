#pragma once

// A quick way through a whole log, for a search that needs few of its records. Unlike
// EventStore::Read it copies nothing, and checks a record only when that is decoded.

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "modrail/persistence/event_store.hpp"

namespace modrail {

// Its views are valid only while it is being visited.
struct SkimmedRecord {
  std::int64_t seq = 0;
  std::int64_t time_ms = 0;
  std::string_view type;
  int version = 1;
  std::int64_t checksum = 0;
  std::string_view body;  // As it is stored, with references in the place of its long strings.
  std::string_view json;  // With those strings, or with empty ones if it is abridged.
  bool is_abridged = false;

  // Fails with kLogDamaged if it is not what was stored, and otherwise as DecodeRecord does.
  Result<Record> Decode() const;
};

struct SkimQuery {
  std::int64_t after_seq = 0;
  std::int64_t last_seq = 0;  // A store may hold all that lies between in memory.
  std::vector<std::string_view> types;
  std::vector<std::string_view>
      abridged_types;  // Those of `types` whose long strings are not read.
  // It is called in order, on the store's thread, and may throw ResultError.
  std::function<void(const SkimmedRecord&)> visit;
};

// What modrail's own stores are, beside an EventStore, whose rules apply.
class Skimmer {
 public:
  // A fork's inherited records are visited too. `query` must outlive the task.
  virtual Task<Result<void>> Skim(std::string session_id, const SkimQuery& query) = 0;

 protected:
  ~Skimmer() = default;
};

}  // namespace modrail
