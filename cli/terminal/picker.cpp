#include "cli/terminal/picker.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_split.h>

#include "cli/terminal/cells.hpp"
#include "cli/terminal/keyboard.hpp"
#include "cli/terminal/past_sessions.hpp"
#include "cli/terminal/style.hpp"
#include "modrail/base/codec.hpp"
#include "modrail/base/text.hpp"
#include "platform/terminal.hpp"

namespace modrail::cli {
namespace {

constexpr std::size_t kListedSessionsMax = 15;
// So many of the latest are looked through for those of the present folder.
constexpr std::size_t kNearbySessionsMax = 200;

void ListOptions(const std::string& title, const std::vector<std::string>& options) {
  std::string text = Styled(Style::kBold, title) + "\n";
  for (int number = 0; const std::string& option : options) {
    text += Concat(Styled(Style::kCyan, absl::StrFormat("%3d", ++number)), "  ",
                   FirstRow(option, Screen::Columns() - 6), "\n");
  }
  PrintDiagnostic(text);
}

Task<std::optional<std::string>> ReadPick(Keyboard& keyboard, std::string prompt) {
  Editor editor;
  const TypedLine line = co_await keyboard.ReadLine(editor, {std::move(prompt)});
  if (line.end != TypedLine::End::kEnter) co_return std::nullopt;
  co_return std::string(absl::StripAsciiWhitespace(line.text));
}

std::optional<std::size_t> IndexChosen(const std::string& typed, std::size_t count) {
  std::size_t number = 1;
  if (!typed.empty() && !absl::SimpleAtoi(typed, &number)) return std::nullopt;
  return number >= 1 && number <= count ? std::optional(number - 1) : std::nullopt;
}

// It reads no more of a large log than a list needs.
class SessionFinder {
 public:
  SessionFinder(EventStore& store, std::vector<SessionEntry> entries, std::string root)
      : store_(store), entries_(std::move(entries)), root_(std::move(root)) {}

  Task<std::vector<PastSession>> Find(std::string words) {
    std::vector<PastSession> here;
    std::vector<PastSession> elsewhere;
    for (std::size_t index = 0; index < entries_.size() && here.size() < kListedSessionsMax;
         ++index) {
      if (index >= kNearbySessionsMax && here.size() + elsewhere.size() >= kListedSessionsMax)
        break;
      if (index == known_.size()) known_.push_back(co_await LookAtSession(store_, entries_[index]));
      const std::optional<PastSession>& session = known_[index];
      if (session && Fits(*session, words))
        (session->root == root_ ? here : elsewhere).push_back(*session);
    }
    here.insert(here.end(), elsewhere.begin(), elsewhere.end());
    here.resize(std::min(here.size(), kListedSessionsMax));
    co_return here;
  }

  std::string InWords(const PastSession& session) const {
    const SessionSummary& summary = session.summary;
    const bool is_open =
        summary.status == RunStatus::kRunning || summary.status == RunStatus::kSuspended;
    const std::string name = std::filesystem::path(session.root).filename();
    const std::string folder = name.empty() ? "no folder" : name;
    return absl::StrFormat("%-14s  %-8s  %s%s%s", AgeInWords(summary.entry.updated_ms),
                           summary.entry.id.substr(0, 8),
                           summary.entry.locked ? "(in use) "
                           : is_open            ? "(unfinished) "
                                                : "",
                           session.root == root_ ? "" : "[" + OneLine(folder, 30) + "] ",
                           OneLine(summary.title.value_or(summary.prompt), 200));
  }

 private:
  static bool Fits(const PastSession& session, const std::string& words) {
    const std::string text = absl::AsciiStrToLower(Concat(session.summary.entry.id, " ",
                                                          session.root, " ", session.summary.prompt,
                                                          " ", session.summary.title.value_or("")));
    const std::vector<std::string> sought =
        absl::StrSplit(absl::AsciiStrToLower(words), ' ', absl::SkipEmpty());
    return std::ranges::all_of(sought,
                               [&](const auto& word) { return absl::StrContains(text, word); });
  }

  EventStore& store_;
  std::vector<SessionEntry> entries_;
  std::string root_;
  std::vector<std::optional<PastSession>> known_;  // Of the first entries.
};

}  // namespace

Task<std::optional<std::size_t>> PickOne(std::string title, std::vector<std::string> options) {
  const auto keyboard = Keyboard::Take(co_await asio::this_coro::executor);
  co_await keyboard->DropEarlierInput();  // Enter, struck twice, must not choose.
  ListOptions(title, options);
  while (const auto typed = co_await ReadPick(*keyboard, "Type a number (Enter for 1): ")) {
    if (const auto index = IndexChosen(*typed, options.size())) co_return index;
  }
  co_return std::nullopt;
}

Task<Result<std::optional<std::string>>> PickSession(EventStore& store, std::string root) {
  BOOST_OUTCOME_CO_TRY(auto entries, co_await store.List());
  SessionFinder finder(store, std::move(entries), std::move(root));
  std::vector<PastSession> listed = co_await finder.Find("");
  if (listed.empty())
    co_return Error{ErrorCode::kNotFound, "there is no session to resume; modrail starts one"};
  const auto keyboard = Keyboard::Take(co_await asio::this_coro::executor);
  for (bool is_new = true;;) {
    std::vector<std::string> options;
    options.reserve(listed.size());
    for (const PastSession& session : listed) options.push_back(finder.InWords(session));
    is_new ? ListOptions("Which session?", options) : PrintDiagnostic("No session fits that.\n");
    const auto typed =
        co_await ReadPick(*keyboard, "Type a number (Enter for 1), or words to look for: ");
    if (!typed) co_return std::optional<std::string>();
    if (const auto index = IndexChosen(*typed, listed.size()))
      co_return std::optional(listed[*index].summary.entry.id);
    std::vector<PastSession> found = co_await finder.Find(*typed);
    is_new = !found.empty();
    if (is_new) listed = std::move(found);
  }
}

}  // namespace modrail::cli
