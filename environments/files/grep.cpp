#include <absl/strings/str_replace.h>

#include <algorithm>
#include <map>

#include <re2/re2.h>

#include "environments/files/file_call.hpp"
#include "environments/files/text_edit.hpp"
#include "environments/files/walk.hpp"
#include "modrail/base/text.hpp"
#include "modrail/events/secrets.hpp"
#include "platform/glob.hpp"

namespace modrail::environments {
namespace {

constexpr std::size_t kDefaultEntries = 250;
constexpr std::size_t kShownLineBytesMax = 500;

// A type that is not listed stands for its own ending.
std::string GlobOfType(const std::string& type) {
  static const std::map<std::string, std::string> endings{{"c", "c,h"},
                                                          {"cpp", "cpp,cc,cxx,hpp,hh,hxx,h,inl"},
                                                          {"csharp", "cs"},
                                                          {"elixir", "ex,exs"},
                                                          {"erlang", "erl,hrl"},
                                                          {"haskell", "hs"},
                                                          {"html", "html,htm"},
                                                          {"julia", "jl"},
                                                          {"ocaml", "ml,mli"},
                                                          {"perl", "pl,pm"},
                                                          {"js", "js,jsx,mjs,cjs"},
                                                          {"javascript", "js,jsx,mjs,cjs"},
                                                          {"kotlin", "kt,kts"},
                                                          {"markdown", "md,markdown,mdx"},
                                                          {"md", "md,markdown,mdx"},
                                                          {"py", "py,pyi"},
                                                          {"python", "py,pyi"},
                                                          {"ruby", "rb"},
                                                          {"rust", "rs"},
                                                          {"sh", "sh,bash,zsh"},
                                                          {"ts", "ts,tsx,mts,cts"},
                                                          {"typescript", "ts,tsx,mts,cts"},
                                                          {"yaml", "yaml,yml"}};
  return "*.{" + (endings.contains(type) ? endings.at(type) : type) + "}";
}

// Models list several globs in one, with commas or blanks between them.
std::vector<std::string> SplitGlobs(const std::string& list) {
  static const RE2 one(R"(((?:[^\s,{]|\{[^}]*\}?)+))");
  std::vector<std::string> globs;
  re2::StringPiece rest(list);
  for (std::string glob; RE2::FindAndConsume(&rest, one, &glob);) globs.push_back(glob);
  if (globs.size() > 1 && list.find(',') == std::string::npos && !list.starts_with('!'))
    globs.push_back(list);  // It may be one name with a blank.
  return globs;
}

// Admits the files that match one of its globs, if it has any, and none of those with a `!`.
class FileFilter {
 public:
  static Result<FileFilter> Compile(const std::string& list) {
    FileFilter filter;
    for (const std::string& pattern : SplitGlobs(list)) {
      BOOST_OUTCOME_TRY(filter.Add(pattern));
    }
    return filter;
  }

  bool Admits(const std::string& relative) const {
    const auto matches = [&](const Glob& glob) { return glob.Matches(relative); };
    return (wanted_.empty() || std::ranges::any_of(wanted_, matches)) &&
           std::ranges::none_of(unwanted_, matches);
  }

 private:
  Result<void> Add(std::string_view pattern) {
    const bool wanted = !pattern.starts_with('!');
    if (!wanted) pattern.remove_prefix(1);
    const bool anchored = pattern.find('/') != std::string_view::npos;
    if (pattern.starts_with("./")) pattern.remove_prefix(2);
    BOOST_OUTCOME_TRY(Glob glob, Glob::Compile(Concat(anchored ? "" : "**/", pattern),
                                               Glob::Braces::kAlternatives));
    (wanted ? wanted_ : unwanted_).push_back(std::move(glob));
    return Ok();
  }

  std::vector<Glob> wanted_;
  std::vector<Glob> unwanted_;
};

// One search: it takes files, and keeps the page of entries that was asked for.
class Search {
 public:
  Search(const FileCall& call, const RE2& regex)
      : call_(call),
        regex_(regex),
        mode_(call.input.value("output_mode", "files_with_matches")),
        to_skip_(call.CountAt("offset", 0)),
        limit_(call.CountAt("head_limit", kDefaultEntries)) {}

  // Says whether there is room for more.
  bool Take(const std::string& name, std::string_view content) {
    const auto lines = SplitLines(WithoutBom(content));
    const std::vector<bool> matching = MatchingLines(lines);
    const auto count = static_cast<std::size_t>(std::count(matching.begin(), matching.end(), true));
    if (count == 0 && text_.empty() && !has_nul_ && !IsUtf8(content)) not_utf8_.Add(name);
    if (count == 0) return true;
    const std::size_t before = entries_;
    if (mode_ == "content") {
      AddLines(name, lines, matching);
    } else {
      Add(mode_ == "count" ? Concat(name, ":", count) : name);
    }
    if (entries_ > before) {
      files_.push_back(name);
      matches_ += count;
    }
    return !full_;
  }

  // For a binary file that nobody has named.
  void PassOver(const std::string& name, std::string_view content) {
    const bool matches = RE2::PartialMatch({content.data(), content.size()}, regex_);
    (matches ? matching_binaries_ : other_binaries_).Add(name);
  }

  void NoteNul() { has_nul_ = true; }

  Omissions& omissions() { return omissions_; }

  ToolResult Finish() const {
    std::string text = text_.empty() ? "No matches found\n" : text_;
    if (full_)
      text += Concat("(there is more; go on with offset ", call_.CountAt("offset", 0) + entries_,
                     ")\n");
    text += omissions_.Notes(!text_.empty());
    text += matching_binaries_.Note("binary files that match, each shown if it is the path");
    if (text_.empty()) text += other_binaries_.Note("binary files passed over");
    if (text_.empty())
      text += not_utf8_.Note("files that are not UTF-8, where only ASCII can match");
    if (const std::string& type = StringMember(call_.input, "type"); text_.empty() && !type.empty())
      text +=
          Concat("(the type stands for ", GlobOfType(type), "; for other files, give a glob)\n");
    if (text_.empty() && has_nul_)
      text += "(the file has NUL bytes and was searched as UTF-8, so UTF-16 would not match)\n";
    return ToolResult::Success(std::move(text), Summary());
  }

 private:
  // A search ends once its page is full, and then knows no total.
  Json Summary() const {
    Json summary{{"mode", mode_}, {"numFiles", files_.size()}, {"filenames", files_}};
    const std::size_t offset = call_.CountAt("offset", 0);
    if (mode_ != "files_with_matches") summary["content"] = text_;
    if (mode_ == "content") summary["numLines"] = entries_;
    if (mode_ == "count") summary["numMatches"] = matches_;
    if (offset > 0) summary["appliedOffset"] = offset;
    if (full_ && entries_ == limit_) summary["appliedLimit"] = limit_;
    if (!full_ && mode_ != "count")
      summary[mode_ == "content" ? "totalLines" : "totalFiles"] = offset - to_skip_ + entries_;
    return summary;
  }

  std::vector<std::string_view> MatchesIn(std::string_view text) const {
    std::vector<std::string_view> matches;
    re2::StringPiece match;
    for (std::size_t from = 0;
         from < text.size() &&
         regex_.Match({text.data(), text.size()}, from, text.size(), RE2::UNANCHORED, &match, 1);) {
      if (!match.empty()) matches.emplace_back(match.data(), match.size());
      from = (match.data() - text.data()) + std::max<std::size_t>(match.size(), 1);
    }
    return matches;
  }

  std::vector<bool> MatchingLines(const std::vector<std::string_view>& lines) const {
    std::vector<bool> matching(lines.size());
    if (!call_.input.value("multiline", false)) {
      for (std::size_t i = 0; i < lines.size(); ++i) {
        matching[i] = RE2::PartialMatch({lines[i].data(), lines[i].size()}, regex_);
      }
      return matching;
    }
    std::string joined;
    std::vector<std::size_t> ends;
    ends.reserve(lines.size());
    for (const std::string_view line : lines)
      ends.push_back(joined.append(line).append("\n").size());
    const auto line_of = [&](const char* at) {
      return std::ranges::upper_bound(ends, static_cast<std::size_t>(at - joined.data())) -
             ends.begin();
    };
    for (const std::string_view match : MatchesIn(joined)) {
      std::fill(matching.begin() + line_of(&match.front()),
                matching.begin() + line_of(&match.back()) + 1, true);
    }
    return matching;
  }

  // In grep's form: "name:number:text" for a match, with dashes for context.
  void AddLine(const std::string& name, std::size_t index, std::string_view text,
               const char* mark) {
    const std::string number = call_.input.value("-n", true) ? Concat(index + 1, mark) : "";
    Add(Concat(name, mark, number, Excerpt(text)));
  }

  // A long line is cut so that its first match shows.
  std::string Excerpt(std::string_view whole) const {
    constexpr std::size_t kLeadBytes = 100;
    const std::string masked = MaskSecrets(std::string(whole), call_.secrets);
    std::string_view line = whole.size() > kShownLineBytesMax ? masked : whole;
    re2::StringPiece match;
    std::string start;
    if (line.size() > kShownLineBytesMax &&
        regex_.Match({line.data(), line.size()}, 0, line.size(), RE2::UNANCHORED, &match, 1)) {
      const auto offset = static_cast<std::size_t>(match.data() - line.data());
      if (offset > kLeadBytes && offset + match.size() > kShownLineBytesMax - kLeadBytes) {
        line = Tail(line, line.size() - offset + kLeadBytes);
        start = "…";
      }
    }
    return start +
           absl::StrReplaceAll(Abbreviate(line, kShownLineBytesMax), {{std::string(1, '\0'), "␀"}});
  }

  void AddLines(const std::string& name, const std::vector<std::string_view>& lines,
                const std::vector<bool>& matching) {
    const std::size_t around = call_.CountAt("context", call_.CountAt("-C", 0));
    const std::size_t before = call_.CountAt("-B", around);
    const std::size_t after = call_.CountAt("-A", around);
    const bool only_matches =
        call_.input.value("-o", false) && !call_.input.value("multiline", false);
    std::size_t next = 0;  // The first line not yet shown.
    for (std::size_t i = 0; i < lines.size() && !full_; ++i) {
      if (!matching[i]) continue;
      if (only_matches) {
        for (const std::string_view match : MatchesIn(lines[i])) AddLine(name, i, match, ":");
        continue;
      }
      const std::size_t first = std::max(next, i - std::min(i, before));
      if (before + after > 0 && next > 0 && first > next) Add("--");
      for (next = first; next < std::min(i + after + 1, lines.size()); ++next) {
        AddLine(name, next, lines[next], matching[next] ? ":" : "-");
      }
    }
  }

  void Add(const std::string& entry) {
    if (to_skip_ > 0) {
      --to_skip_;
    } else if ((limit_ != 0 && entries_ == limit_) || text_.size() >= kOutputBytesMax) {
      full_ = true;
    } else {
      text_.append(entry).append("\n");
      ++entries_;
    }
  }

  const FileCall& call_;
  const RE2& regex_;
  std::string mode_;
  std::size_t to_skip_;
  std::size_t limit_;
  std::string text_;
  std::vector<std::string> files_;
  std::size_t entries_ = 0;
  std::size_t matches_ = 0;
  Omissions omissions_;
  Tally matching_binaries_;
  Tally other_binaries_;
  Tally not_utf8_;
  bool has_nul_ = false;
  bool full_ = false;
};

Result<void> SearchTree(const FileCall& call, const rules::Screen& screen, Search& search) {
  const std::string& type = StringMember(call.input, "type");
  BOOST_OUTCOME_TRY(const FileFilter by_glob,
                    FileFilter::Compile(StringMember(call.input, "glob")));
  BOOST_OUTCOME_TRY(const FileFilter by_type,
                    FileFilter::Compile(type.empty() ? "" : GlobOfType(type)));
  const auto wants = [&](const std::string& file) {
    return by_glob.Admits(file) && by_type.Admits(file);
  };
  const auto visit = [&](const std::filesystem::path& path) {
    const auto content = ReadFile(path, kFileBytesMax, call.log_files);
    if (!content) {
      if (content.error().code != ErrorCode::kRefused)
        search.omissions().unreadable.Add(content.error().message);
    } else if (content.value().find('\0') != std::string::npos) {
      search.PassOver(DisplayPath(path, call.cwd), content.value());
    } else {
      return search.Take(DisplayPath(path, call.cwd), content.value());
    }
    return true;
  };
  return WalkFiles({call.PathAt("path"), wants, visit}, call, screen, search.omissions());
}

}  // namespace

Result<ToolResult> FindByContent(const FileCall& call, const rules::Screen& screen) {
  const RE2 regex(Concat(call.input.value("-i", false) ? "(?i)" : "",
                         call.input.value("multiline", false) ? "(?ms)" : "",
                         StringMember(call.input, "pattern")),
                  RE2::Quiet);
  if (!regex.ok()) return ToolResult::Failure("The pattern is not valid RE2: " + regex.error());
  Search search(call, regex);
  const std::filesystem::path path = call.PathAt("path");
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored)) {
    BOOST_OUTCOME_TRY(SearchTree(call, screen, search));
  } else {
    BOOST_OUTCOME_TRY(const std::string content, ReadFile(path, kFileBytesMax, call.log_files));
    if (content.find('\0') != std::string::npos) search.NoteNul();
    search.Take(DisplayPath(path, call.cwd), content);
  }
  return search.Finish();
}

}  // namespace modrail::environments
