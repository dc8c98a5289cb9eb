#include "engine/src/journal/journal.hpp"

#include <absl/strings/numbers.h>

#include "modrail/base/digest.hpp"
#include "modrail/events/secrets.hpp"

namespace modrail::engine {

void Journal::Write(RecordBody body, const std::string& starts_task) {
  if (failure_) return;
  Record record{state_.seq, clock_->NowMs(), std::move(body)};
  // That one belongs to no opening.
  if (family_->is_numbered && record.As<SessionDescended>() == nullptr)
    record.family_seq = ++family_->seq;
  driver_->Write(std::move(record), starts_task);
}

void Journal::WriteOnce(const std::string& key, RecordBody body) {
  if (!state_.effects.contains(key)) Write(std::move(body));
}

Task<Result<void>> Journal::Commit() {
  if (failure_) return [](Error error) -> Task<Result<void>> { co_return error; }(*failure_);
  return driver_->Commit();
}

void Journal::Stop(Error error) {
  if (!failure_) failure_ = std::move(error);
}

Task<Result<std::vector<Record>>> Journal::Follow(std::int64_t after_seq) {
  if (auto tail = driver_->TakeTail(after_seq); tail && !failure_) co_return std::move(*tail);
  co_return co_await Read({.after_seq = after_seq});
}

Task<Result<std::vector<Record>>> Journal::Read(RecordQuery query) {
  std::vector<Record> records;
  if (query.after_seq >= state_.seq) co_return records;
  BOOST_OUTCOME_CO_TRY(co_await Commit());
  // In a replay the store has records that the state has not reached, which no mod may see yet.
  query.limit = std::min(query.limit, state_.seq - query.after_seq);
  BOOST_OUTCOME_CO_TRY(const auto page,
                       co_await driver_->Read(store_->Read(session_id_, std::move(query))));
  for (const StoredRecord& stored : page) {
    BOOST_OUTCOME_CO_TRY(records.emplace_back(), DecodeRecord(stored));
  }
  co_return records;
}

Task<Result<void>> Journal::Perform(std::string key, std::optional<RecordBody> start, Task<> work,
                                    const EffectStarted* request) {
  if (start) {
    Write(std::move(*start));
    BOOST_OUTCOME_CO_TRY(co_await Commit());
  }
  co_await driver_->Produce(key, request, std::move(work));
  co_return Ok();
}

void Journal::InheritUnsafeStarts() {
  for (const auto& [key, effect] : state_.effects) {
    // An opening, a closing and a timer are never taken up again.
    const Key::Kind kind = Key(key).kind();
    if (!effect.safe && (kind == Key::Kind::kRun || kind == Key::Kind::kEnding))
      inherited_[key] = false;
  }
}

Advice Journal::Consult(const std::string& key, const std::string& digest, bool safe_to_repeat,
                        const std::string& subject) {
  auto found = state_.effects.find(key);
  const auto is_new = [&] {
    return found == state_.effects.end() || (found->second.safe && found->second.digest != digest);
  };
  for (auto each = inherited_.begin(); is_new() && each != inherited_.end(); ++each) {
    const auto earlier = state_.effects.find(each->first);
    if (earlier == state_.effects.end() || Key(each->first).station() != Key(key).station())
      continue;
    const EffectState& effect = earlier->second;
    // A result is given back once, so that a retry does run. An unknown outcome is never retried.
    const bool same = effect.digest == digest || (!subject.empty() && effect.subject == subject);
    if (same && (!each->second || !effect.finished())) found = earlier;
  }
  if (is_new()) return {Course::kPerform, key};

  // These are copies, since the record that is written below may invalidate `found`.
  const std::string at = found->first;
  const bool finished = found->second.finished();
  const bool repeatable = found->second.safe && safe_to_repeat;
  const std::string recorded_digest = found->second.digest;
  if (!finished && repeatable) return {Course::kPerform, key};
  Claim(at);
  if (recorded_digest != digest || at != key) Write(EffectMismatched{at, recorded_digest, digest});
  if (recorded_digest != digest) return {Course::kMismatch, at};
  return {finished ? Course::kUseRecorded : Course::kOutcomeUnknown, at};
}

void Journal::Claim(const std::string& key) {
  for (auto& [each, claimed] : inherited_) claimed = claimed || Key(each).IsAtOrBeneath(key);
}

bool Journal::HasBegun(const std::string& key) const {
  const auto beneath = [&](const auto& entry) { return Key(entry.first).IsAtOrBeneath(key); };
  return std::ranges::any_of(state_.effects,
                             [&](const auto& entry) {
                               return beneath(entry) &&
                                      (entry.second.finished() || !entry.second.safe);
                             }) ||
         std::ranges::any_of(state_.approvals, beneath) ||
         std::ranges::any_of(state_.agents, beneath);
}

bool Journal::ReportUnclaimed(const std::string& subject) {
  bool any = false;
  for (auto& [key, claimed] : inherited_) {
    const auto effect = state_.effects.find(key);
    if (claimed || effect == state_.effects.end()) continue;
    if (!subject.empty() && effect->second.subject != subject) continue;
    any = claimed = true;
    Write(EffectMismatched{key, effect->second.digest});
  }
  if (subject.empty()) inherited_.clear();
  return any;
}

void Journal::JoinFamilyOf(const Journal& parent) {
  const std::shared_ptr<Family> own = std::exchange(family_, parent.family_);
  for (const std::string& secret : own->secrets) AddSecret(secret);
}

void Journal::AddSecret(std::string secret) {
  if (!IsPlaceholder(secret) && std::ranges::count(secrets(), secret) == 0)
    family_->secrets.push_back(std::move(secret));
}

bool Journal::HasSecret(const Json& value) const {
  if (secrets().empty()) return false;
  if (value.is_string()) return Masked(value) != value.get_ref<const std::string&>();
  return value.is_structured() && std::any_of(value.begin(), value.end(),
                                              [this](const Json& each) { return HasSecret(each); });
}

std::string Journal::Masked(std::string text) const {
  return MaskSecrets(std::move(text), secrets());
}

std::string Journal::DigestOf(std::string_view kind, const Json& request) const {
  auto text = detail::EncodeText(detail::ShapeOf<Json>(), &request, JsonLimits().depth_max);
  return ShortDigest({kind, Masked(text ? std::move(*text) : DumpJson(request))});
}

Json Journal::Unmasked(Json value, std::span<const std::string> names) {
  std::vector<std::string> known(names.begin(), names.end());
  for (std::string& name : known) {
    if (const auto found = family_->made_up.find(name); found != family_->made_up.end())
      name = found->second;
  }
  if (!Unmask(value, known, secrets())) has_lost_a_secret_ = true;
  return value;
}

void Journal::MakeUpSecrets(std::span<const std::string> names) {
  constexpr std::size_t kBytesMax = 8192;  // An imported file may claim any length.
  for (const std::string& name : names) {
    const std::size_t dash = name.rfind('-');
    std::size_t size = 0;
    Json mask = kSecretMask;
    if (dash == std::string::npos || !absl::SimpleAtoi(name.substr(dash + 1), &size) ||
        size > kBytesMax || family_->made_up.contains(name) || Unmask(mask, {&name, 1}, secrets()))
      continue;
    std::string text = "0";
    while (text.size() < size) text += Sha256({name, text});
    text.resize(size);
    if (IsPlaceholder(text)) continue;
    family_->made_up[name] = NameSecretsIn(text, {&text, 1}).front();
    AddSecret(std::move(text));
  }
}

Result<Json> Journal::RecordedValue(const std::string& key) {
  if (const auto* value = Recorded<Json>(key))
    return Unmasked(*value, state_.effects.at(key).secrets);
  if (const auto* error = Recorded<Error>(key)) return *error;
  return failure_.value_or(Error{ErrorCode::kInternal, "the effect left no result"});
}

}  // namespace modrail::engine
