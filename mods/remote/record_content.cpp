#include "mods/remote/record_content.hpp"

#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include "modrail/base/text.hpp"

namespace modrail::mods::remote {
namespace {

using RecordText = std::optional<std::string>;

std::int64_t CountInRecord(const Json& record, const char* key, std::int64_t otherwise) {
  const Json& count = Member(record, key);
  return count.is_number_integer() ? count.get<std::int32_t>() : otherwise;
}

RecordText TextOfReadRecord(const Json& record) {
  if (Member(record, "type") == "file_unchanged") return "(the file is as you last read it)";
  const Json& file = Member(record, "file");
  if (!Member(file, "content").is_string()) return std::nullopt;
  const std::int64_t first = CountInRecord(file, "startLine", 1);
  std::int64_t number = first;
  std::string text;
  for (const auto line : absl::StrSplit(StringMember(file, "content"), '\n'))
    text += absl::StrFormat("%6d\t%s\n", number++, line);
  const std::int64_t unread = first + CountInRecord(file, "numLines", number - first);
  if (const std::int64_t total = CountInRecord(file, "totalLines", 0); unread <= total)
    text += Concat("(the file has ", total, " lines; go on with offset ", unread, ")");
  return text;
}

RecordText TextOfChangeRecord(const Json& record) {
  if (!record.contains("structuredPatch")) return std::nullopt;
  const Json& type = Member(record, "type");
  const char* verb = type == "create" ? "Created " : "Replaced ";
  return Concat(type.is_null() ? "Edited " : verb, StringMember(record, "filePath"));
}

RecordText TextOfMatchesRecord(const Json& record) {
  const auto names = FromJson<std::vector<std::string>>(Member(record, "filenames"));
  if (!names) return std::nullopt;
  const std::string text = record.contains("content") ? StringMember(record, "content")
                                                      : absl::StrJoin(names.value(), "\n");
  return text.empty() ? "No matches found" : text;
}

RecordText TextOfPageRecord(const Json& record) {
  if (!Member(record, "result").is_string()) return std::nullopt;
  return StringMember(record, "result");
}

RecordText TextOfFindingsRecord(const Json& record) {
  if (!Member(record, "results").is_array()) return std::nullopt;
  std::vector<std::string> lines;
  for (const Json& finding : record["results"]) {
    if (finding.is_string()) lines.push_back(finding.get<std::string>());
    for (const Json& link : Member(finding, "content"))
      lines.push_back(Concat("- ", StringMember(link, "title"), ": ", StringMember(link, "url")));
  }
  return absl::StrJoin(lines, "\n");
}

}  // namespace

std::optional<std::vector<Content>> ContentOfRecord(std::string_view tool, const Json& record) {
  static const std::map<std::string_view, RecordText (*)(const Json&)> wordings{
      {"Read", TextOfReadRecord},         {"Edit", TextOfChangeRecord},
      {"Write", TextOfChangeRecord},      {"Grep", TextOfMatchesRecord},
      {"Glob", TextOfMatchesRecord},      {"WebFetch", TextOfPageRecord},
      {"WebSearch", TextOfFindingsRecord}};
  if (const Json& file = Member(record, "file");
      tool == "Read" && Member(record, "type") == "image" && Member(file, "base64").is_string())
    return std::vector<Content>{Image{StringMember(file, "type"), StringMember(file, "base64")}};
  const auto wording = wordings.find(tool);
  RecordText text = wording == wordings.end() ? std::nullopt : wording->second(record);
  if (!text) return std::nullopt;
  return std::vector<Content>{Text{std::move(*text)}};
}

}  // namespace modrail::mods::remote
