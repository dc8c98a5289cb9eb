#include "modrail/persistence/skimming.hpp"

#include "persistence/src/checksums.hpp"
#include "persistence/src/payloads.hpp"

namespace modrail {

Result<Record> SkimmedRecord::Decode() const {
  const StoredRecord stored{seq, time_ms, std::string(type), version, std::string(json)};
  const auto takes_all = [](const std::string&, std::string_view) { return true; };
  if (Checksum(stored, body) != checksum)
    return Error{ErrorCode::kLogDamaged,
                 Concat("record ", seq, " is damaged: its checksum does not hold")};
  if (!is_abridged && json != body && ExtractPayloads(json, takes_all) != body)
    return Error{ErrorCode::kLogDamaged,
                 Concat("record ", seq, " is damaged: a payload of it is missing or changed")};
  return DecodeRecord(stored);
}

}  // namespace modrail
