#pragma once

// Another program's conversation, in a form that is the same for all of them. A reader makes it
// from a file, and TranscriptWriter turns it into records.

#include <map>

#include "modrail/events/record.hpp"

namespace modrail::engine {

// What is neither the model's reply nor a tool's result.
struct Remark {
  enum class Kind {
    kPrompt,
    kSteering,      // Typed during a turn.
    kContext,       // The program's own words to the model.
    kLocalCommand,  // The program served it, so it asks nothing of the model.
    kSummary,       // It takes the place of the conversation so far.
    kInterruption,
    kTurnEnd,
  };
  Kind kind = Kind::kPrompt;
  std::string text;
};

// The parts that share an id are one reply. One without an id is a whole reply.
struct ReplyPart {
  std::string id;
  std::string model;  // Without its provider.
  std::vector<Block> content;
  std::optional<Usage> usage;  // Of the whole reply, so far.
  bool has_more = false;       // The turn does not end with it, even if it has no call.
};

struct CallResult {
  std::string tool_use_id;
  ToolResult result;
  std::optional<DenialSource> refused_at;
  bool may_be_refused = false;
  std::optional<std::int64_t> duration_ms;  // If the program measured it.
};

// The unit of importing: a session takes each of these once.
struct TranscriptLine {
  std::string digest;  // It is stored, so a line must keep it in every version.
  std::optional<std::int64_t> time_ms;
  std::string cwd;  // Empty if it does not say.
  std::optional<Remark> remark;
  std::optional<ReplyPart> reply;
  std::vector<CallResult> results;
  // It is left out if the session has later lines, as one that release 0.1 imported may have.
  bool only_in_order = false;
};

// The lines of one session, or of one subagent.
struct Thread {
  std::string id;
  std::optional<AgentIdentity> agent;
  std::optional<std::string> program;  // As in TranscriptImported.
  std::string provider;
  std::string root;  // Empty if it is not known.
  std::vector<TranscriptLine> lines;
  std::map<std::string, std::string> call_folders;  // By id, for calls that name their own.
};

inline constexpr const char* kByTranscript = "transcript";

// `id` if a session can have it, or else one that stands for it.
std::string ImportedSessionId(const std::string& id);
AgentIdentity ImportedAgent(const std::string& parent_id, const std::string& root_id);

// Whether `id` has enough chance in it that no other session has it, but for a copy.
bool IsUniqueId(std::string_view id);
// `id` if it is unique, or else `id` with a digest of `scope`, which must tell it from all others.
std::string UniqueId(const std::string& id, std::string_view scope);

// The member `timestamp`.
std::optional<std::int64_t> TimestampOf(const Json& line);
// The member `name`, or 0, within bounds that keep sums from overflow.
std::int64_t TokenCount(const Json& counts, std::string_view name);
// A string, or the `text` of each part, a line each.
std::string TextOfParts(const Json& content);
// `path` as seen from `folder`, or as it is if that is empty.
std::string PathFrom(const std::string& folder, const std::string& path);

bool BeginsWithAny(std::string_view text, std::initializer_list<std::string_view> beginnings);
bool HoldsAny(std::string_view text, std::initializer_list<std::string_view> phrases);

}  // namespace modrail::engine
