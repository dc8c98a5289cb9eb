#pragma once

#include <map>

#include "engine/src/journal/names.hpp"
#include "engine/src/journal/record_fields.hpp"

namespace modrail::engine {

// What mods have read of a reply's stream is a copy of its text, but in pieces that no search
// finds. This gathers those of one step at a time, from a session's records in their order.
class StreamedCopies {
 public:
  // Gives the records of the step so far, once `is_erased` holds for any of its records or for the
  // joined text of a stream. It gives each once.
  std::vector<Record> Take(const Record& record, bool is_erased,
                           const std::function<bool(std::string_view)>& has_needle) {
    const Key station = KeyOf(record).station();
    if (station.kind() != Key::Kind::kRun) return {};
    const auto* effect = record.As<EffectFinished>();
    const bool is_copy = effect != nullptr && effect->kind == kPiecesEffect;
    if (is_copy && station != Key(station_)) *this = StreamedCopies(station);
    if (station != Key(station_)) return {};
    if (is_copy) {
      const std::size_t overlap = std::min(text_.size(), kOverlapBytes);
      text_.erase(0, text_.size() - overlap);
      for (const Json& piece : effect->value) text_ += StringMember(piece, "text");
      if (!is_erased) kept_.push_back(record);
    }
    is_touched_ = is_touched_ || is_erased || (is_copy && has_needle(text_));
    return is_touched_ ? std::exchange(kept_, {}) : std::vector<Record>();
  }

  explicit StreamedCopies(Key station = {}) : station_(station.text()) {}

 private:
  static constexpr std::size_t kOverlapBytes = 512;  // More than a needle must match of a text.

  std::string station_;
  std::string text_;
  std::vector<Record> kept_;
  bool is_touched_ = false;
};

}  // namespace modrail::engine
