#include "cli/backtest/excerpt.hpp"

#include "modrail/base/text.hpp"
#include "platform/terminal.hpp"

namespace modrail::cli {
namespace {

constexpr std::size_t kLeadBytes = 40;
constexpr std::size_t kMatchBytes = kExcerptBytesMax - kLeadBytes;
constexpr std::size_t kAfterMatchBytes = 20;

// Where a piece of `command` may begin or end: after one of `marks`, and at its two ends.
std::vector<std::size_t> CutsIn(std::string_view command, std::string_view marks) {
  std::vector<std::size_t> cuts{0};
  for (std::size_t at = 0; (at = command.find_first_of(marks, at)) != std::string_view::npos;) {
    at = command.find_first_not_of(marks, at);
    if (at != std::string_view::npos) cuts.push_back(at);
  }
  cuts.push_back(command.size());
  return cuts;
}

class MatchFinder {
 public:
  MatchFinder(const Prober& prober, const Finding& finding)
      : prober_(prober), finding_(finding), command_(StringMember(finding.input, "command")) {}

  Task<std::string> Find() {
    if (!co_await Matches(command_)) co_return Excerpt(command_, command_.size(), command_.size());
    // Whole commands first, since a guard that parses makes nothing of half a quotation.
    std::string_view piece = co_await FirstCommand();
    if (piece.size() > kMatchBytes) piece = co_await ShortestStart(piece);
    const auto begin = static_cast<std::size_t>(piece.data() - command_.data());
    co_return Excerpt(command_, begin, begin + piece.size());
  }

 private:
  Task<bool> Matches(std::string_view piece) {
    PastEvent event{.tool = finding_.tool, .input = finding_.input, .cwd = finding_.cwd};
    event.input["command"] = piece.substr(0, piece.find_last_not_of(" \n;&|") + 1);
    const EventsOutcome outcome = co_await prober_.Try(finding_.root, {}, std::move(event));
    const Say& say = outcome.say;
    // A reason that quotes the command changes with it.
    const bool quotes = finding_.reason.find(Head(command_, kLeadBytes)) != std::string::npos;
    co_return !outcome.trouble && say.verdict == finding_.after && say.by == finding_.by &&
        (say.reason == finding_.reason || quotes || say.verdict == Verdict::kRewrite);
  }

  // The first line or command that matches by itself, or else all of them.
  Task<std::string_view> FirstCommand() {
    constexpr std::size_t kPiecesMax = 64;
    const std::vector<std::size_t> cuts = CutsIn(command_, "\n;&|");
    for (std::size_t tried = 0; tried + 1 < cuts.size() && tried < kPiecesMax; ++tried) {
      // Of very many, those at the end are the likelier, as after a long here-document.
      const std::size_t index =
          tried < kPiecesMax / 2 ? tried : cuts.size() - 2 - (tried - kPiecesMax / 2);
      const std::string_view piece = command_.substr(cuts[index], cuts[index + 1] - cuts[index]);
      if (cuts.size() > 2 && co_await Matches(piece)) co_return piece;
    }
    co_return command_;
  }

  Task<std::string_view> ShortestStart(std::string_view piece) {
    const std::vector<std::size_t> cuts = CutsIn(piece, " \t\n");
    std::size_t low = 0;
    std::size_t high = cuts.size() - 1;
    while (high - low > 1) {
      const std::size_t middle = (low + high) / 2;
      (co_await Matches(piece.substr(0, cuts[middle])) ? high : low) = middle;
    }
    co_return piece.substr(0, cuts[high]);
  }

  const Prober& prober_;
  const Finding& finding_;
  std::string_view command_;
};

}  // namespace

std::string GistOf(const Json& input) {
  for (const char* key : {"command", "file_path"}) {
    if (const std::string& text = StringMember(input, key); !text.empty()) return text;
  }
  return input.is_null() ? "" : DumpJson(input);
}

std::string Excerpt(std::string_view text, std::size_t begin, std::size_t end) {
  const auto line = [](std::string_view part) { return OneLine(part, 4 * kExcerptBytesMax); };
  if (text.size() <= kExcerptBytesMax) return line(text);
  const std::size_t last = std::max(end + kAfterMatchBytes, std::min(begin, end) + kMatchBytes / 2);
  const std::string_view start = Head(text, std::max(last, kExcerptBytesMax));
  const std::string rest = start.size() < text.size() ? " …" : "";
  if (start.size() <= kExcerptBytesMax + kAfterMatchBytes) return line(start) + rest;
  return Concat(line(Head(text, kLeadBytes)), " … ",
                line(Tail(start, kMatchBytes + kAfterMatchBytes)), rest);
}

Task<std::string> ExcerptOfMatch(const Prober& prober, const Finding& finding) {
  MatchFinder finder(prober, finding);
  co_return co_await finder.Find();
}

}  // namespace modrail::cli
