#pragma once

// A key names a place in a session, whatever the scheduling, so that what happened there is found
// again by a resume, a replay or a fork. Keys are stored: this grammar is permanent.
//
//   key      station ("/" part)*
//   station  "open" N | "close" N                 an opening, or its closing
//            "r" RUN "/" NAME STEP ["+" DETOURS]  a station of the loop; a call adds "." INDEX
//            "end" RUN "-" STEP                   turn.complete, which lies outside its run
//            "timer" DIGEST "/" FIRING | "outside" OPENING "/" ["sealed"] N | "store" SEQ
//            "agent" DIGEST                       what a subagent, or work in the background, adds
//            "work" DIGEST "/" OPENING "-" N      an attempt of a subagent in the background
//   part     EVENT ":" MOD "#" N ["?"]            the mod's Nth handler, or its catch, and then
//              "." N | "~" N | "!" ACTION         its Nth host call, its Nth `next`, or what it did
//            "tool." N                            a tool's Nth host call
//            a word of the engine's, such as the suffixes below

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace modrail {

// A view of a key's text, which must outlive it. It is pure: any thread may use it, and text that
// is no key only makes its questions false.
class Key {
 public:
  enum class Kind { kOther, kRun, kEnding, kClosing, kTimer, kStore, kSubagent };
  struct Handler {
    std::string_view event;
    std::string_view mod;
  };

  // While a call is looked at before its turn.
  static constexpr std::string_view kAhead = "/ahead";
  static constexpr std::string_view kApproval = "/approval";
  // The question about a guard that failed after the others had been heard.
  static constexpr std::string_view kDoubt = "/doubt";
  static constexpr std::string_view kWarning = "/warning";

  // These give the text of a station's key.
  static std::string OfOpening(std::int64_t opening);
  static std::string OfClosing(std::int64_t opening);
  static std::string OfRun(std::int64_t run);
  static std::string OfStation(std::int64_t run, std::string_view name, std::int64_t step,
                               int detours = 0);
  static std::string OfCall(std::int64_t run, std::int64_t step, int detours, std::size_t index);
  static std::string OfSteering(std::int64_t run, std::int64_t inbox_id);
  static std::string OfEnding(std::int64_t run, std::int64_t step);
  static std::string OfTimer(std::int64_t opening, Key setter);
  static std::string OfOutside(std::int64_t opening, std::int64_t number, bool sealed);
  static std::string OfStoreWarning(std::int64_t seq);
  // `place` is in the subagent's own session, and `digest` is of what it asks for there.
  static std::string OfSubagent(std::string_view agent_id, Key place, std::string_view digest);

  Key(std::string_view text = {}) : text_(text) {}
  Key(const std::string& text) : text_(text) {}
  bool operator==(const Key&) const = default;

  std::string_view text() const { return text_; }
  bool empty() const { return text_.empty(); }
  Kind kind() const;
  Key station() const { return text_.substr(0, text_.find('/', text_.find('/') + 1)); }
  Key parent() const { return text_.substr(0, text_.rfind('/')); }
  // The innermost that it names.
  std::optional<Handler> handler() const;
  // For the key of what a handler did, that handler's own. Otherwise it is empty.
  Key actor() const { return Has("!") ? text_.substr(0, text_.rfind('!')) : ""; }

  // Whether it is `place`, or names something that happens there.
  bool IsAtOrBeneath(Key place) const;
  bool is_ahead() const { return Has(kAhead); }
  bool is_sealed() const { return Has("/sealed"); }
  bool is_steering() const { return station().Has("/steer"); }
  // Whether it lies within a tool, or within the redactors of its output, which never run without
  // it.
  bool is_within_tool() const;

 private:
  bool Has(std::string_view part) const { return text_.find(part) != std::string_view::npos; }

  std::string_view text_;
};

// See ToolInvocation. That of the empty key is the session's fingerprint.
std::string IdempotencyKeyOf(const std::string& session_id, std::int64_t created_ms,
                             std::string_view key);

}  // namespace modrail
