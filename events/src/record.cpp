#include "modrail/events/record.hpp"

#include <absl/time/time.h>

#include <limits>
#include <unordered_map>

#include "events/src/scrub.hpp"
#include "modrail/base/codec.hpp"
#include "modrail/base/text.hpp"

namespace modrail {
namespace {

// A type gets its own version when its fields change meaning; adding a field needs none.
constexpr int kRecordVersion = 1;
constexpr const char* kErasedField = "erased_ms";   // Permanent.
constexpr const char* kFamilyField = "family_seq";  // Permanent.

// How to make the body of one type of record.
struct BodyType {
  const detail::Shape& (*shape)();
  void* (*choose)(RecordBody& body);
};

// Null for a type that is not known.
const BodyType* FindBodyType(std::string_view type) {
  static const auto types = []<class... Each>(std::variant<Each...>*) {
    return std::unordered_map<std::string_view, BodyType>{
        {Each::kType, {detail::ShapeOf<Each>, [](RecordBody& body) -> void* {
                         return &body.emplace<Each>();
                       }}}...};
  }(static_cast<boost::mp11::mp_rest<RecordBody>*>(nullptr));
  const auto found = types.find(type);
  return found == types.end() ? nullptr : &found->second;
}

// The payload of a record that can be stored as it is, as nearly all can.
std::optional<std::string> PlainPayloadOf(const Record& record,
                                          std::span<const std::string> secrets) {
  if (record.erased_ms || record.As<UnknownRecord>() != nullptr) return std::nullopt;
  const void* body = std::visit([](const auto& each) -> const void* { return &each; }, record.body);
  auto text = detail::EncodeText(FindBodyType(record.type())->shape(), body, kRecordDepthMax);
  const auto is_in_text = [&](const std::string& secret) {
    const auto quoted = detail::EncodeText(detail::ShapeOf<std::string>(), &secret, 0);
    return !quoted || text->find(quoted->c_str() + 1, 0, quoted->size() - 2) != std::string::npos;
  };
  if (text && std::ranges::any_of(secrets, is_in_text)) text.reset();
  if (text && record.family_seq)
    text->insert(text->size() - 1,
                 Concat(*text == "{}" ? "\"" : ",\"", kFamilyField, "\":", *record.family_seq));
  return text;
}

Json PayloadOf(const Record& record) {
  Json payload = std::visit(
      []<class T>(const T& body) -> Json {
        if constexpr (std::is_same_v<T, UnknownRecord>) {
          return body.payload;
        } else {
          return ToJson(body);
        }
      },
      record.body);
  if (record.erased_ms && payload.is_object()) payload[kErasedField] = *record.erased_ms;
  if (record.family_seq && payload.is_object()) payload[kFamilyField] = *record.family_seq;
  return payload;
}

int VersionOf(const Record& record) {
  const auto* unknown = record.As<UnknownRecord>();
  return unknown != nullptr ? unknown->version : kRecordVersion;
}

std::optional<Error> DecodeBody(const StoredRecord& stored, RecordBody& body) {
  const auto decode = [&](const detail::Shape& shape, void* value) {
    return detail::DecodeText(stored.payload, kRecordDepthMax, shape, value);
  };
  if (const BodyType* type = FindBodyType(stored.type))
    return decode(type->shape(), type->choose(body));
  return decode(detail::ShapeOf<Json>(),
                &body.emplace<UnknownRecord>(UnknownRecord{stored.type, stored.version}).payload);
}

std::optional<std::int64_t> ErasedAt(const std::string& payload) {
  if (payload.find(kErasedField) == std::string::npos) return std::nullopt;
  Json json;
  (void)detail::DecodeText(payload, kRecordDepthMax, detail::ShapeOf<Json>(), &json);
  const Json& mark = Member(json, kErasedField);
  return mark.is_number_integer() ? std::optional(mark.get<std::int64_t>()) : std::nullopt;
}

struct FamilyMark {
  std::optional<std::int64_t> family_seq;
  MODRAIL_FIELDS(FamilyMark, family_seq)
};

std::optional<std::int64_t> FamilySeqIn(const std::string& payload) {
  FamilyMark mark;
  if (payload.find(kFamilyField) == std::string::npos ||
      detail::DecodeText(payload, kRecordDepthMax, detail::ShapeOf<FamilyMark>(), &mark))
    return std::nullopt;
  return mark.family_seq;
}

}  // namespace

std::string_view Record::type() const {
  return std::visit(
      []<class T>(const T& each) -> std::string_view {
        if constexpr (std::is_same_v<T, UnknownRecord>) {
          return each.type;
        } else {
          return T::kType;
        }
      },
      body);
}

std::string FormatTime(std::int64_t time_ms) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::FromUnixMillis(time_ms),
                          absl::UTCTimeZone());
}

Json RecordToJson(const Record& record) {
  return {{"seq", record.seq},
          {"time", FormatTime(record.time_ms)},
          {"type", record.type()},
          {"version", VersionOf(record)},
          {"payload", PayloadOf(record)}};
}

Result<StoredRecord> EncodeRecord(Record& record, std::span<const std::string> secrets) {
  StoredRecord stored{record.seq, record.time_ms, std::string(record.type()), VersionOf(record)};
  if (record.As<UnknownRecord>() != nullptr && FindBodyType(stored.type) != nullptr) {
    return Error{ErrorCode::kInvalidArgument,
                 Concat("the record type \"", stored.type, "\" belongs to the engine")};
  }
  if (const auto* opened = record.As<SessionOpened>())
    stored.principal = opened->settings.principal;
  if (auto plain = PlainPayloadOf(record, secrets)) {
    stored.payload = std::move(*plain);
    return stored;
  }
  Json payload = PayloadOf(record);
  const bool is_shown = record.As<ToolFinished>() != nullptr || record.As<RunStarted>() != nullptr;
  if (Scrub(payload, secrets) && is_shown) payload["masked"] = true;
  stored.payload = DumpJson(payload);
  RecordBody scrubbed;
  if (auto error = DecodeBody(stored, scrubbed)) return std::move(*error);
  record.body = std::move(scrubbed);
  return stored;
}

Result<Record> DecodeRecord(const StoredRecord& stored) {
  if (stored.version > kRecordVersion && FindBodyType(stored.type) != nullptr) {
    return Error{ErrorCode::kLogTooNew,
                 Concat("record ", stored.seq, " is version ", stored.version, " of ", stored.type,
                        ", which a newer modrail wrote; upgrade to read it")};
  }
  Record record{
      stored.seq, stored.time_ms, {}, ErasedAt(stored.payload), FamilySeqIn(stored.payload)};
  if (const auto error = DecodeBody(stored, record.body))
    return Error{ErrorCode::kLogDamaged, Concat("record ", stored.seq, " (", stored.type,
                                                ") cannot be read: ", error->message)};
  return record;
}

ModRecorded ModRecorded::OfTitle(std::string key, const std::string& title) {
  return {std::move(key), "engine", "title", 1, Json(title)};
}

// No mod can have the engine's name.
std::optional<std::string> ModRecorded::title() const {
  if (mod != "engine" || name != "title" || !data.is_string()) return std::nullopt;
  return data.get<std::string>();
}

FailureOutcome HandlerFailed::outcome() const {
  const auto known = FromJson<FailureOutcome>(sequel);
  return known ? known.value() : FailureOutcome::kWentOn;
}

}  // namespace modrail
