#include "mods/workspace/bash_result.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>

#include <re2/re2.h>

#include "environments/files/image.hpp"
#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "modrail/mods/shell.hpp"
#include "mods/workspace/git_operation.hpp"
#include "platform/files.hpp"
#include "platform/process.hpp"

namespace modrail::mods::workspace {
namespace {

constexpr std::size_t kErrorBytesMax = 10'000;

// For some programs the status 1 is an answer. Empty for the others.
std::string MeaningOfStatusOne(const std::string& command) {
  static const RE2 simple(R"re(\s*(?:git\s+(diff|grep)|([ef]?grep|rg|find|diff|test|\[))\s)re"
                          R"re((?:[^;&|\n'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*"|>&\d)*\s*)re");
  static const RE2 after_pipe(
      R"re((?:[^;&\n'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*"|>&\d)*[^|]\|([^|].*))re");
  std::string last;
  std::string of_git;
  std::string program;
  if (!RE2::FullMatch(command + " ", simple, &of_git, &program) &&
      !(RE2::FullMatch(command, after_pipe, &last) &&
        RE2::FullMatch(last + " ", simple, &of_git, &program)))
    return "";
  if (program == "diff" || of_git == "diff") return "files_differ";
  if (program == "find") return "partly_inaccessible";
  return program == "test" || program == "[" ? "condition_false" : "no_match";
}

// The first line that has text keeps its indentation.
std::string WithoutBlankEnds(const std::string& output) {
  const std::size_t first = output.find_first_not_of(" \t\r\n");
  if (first == std::string::npos) return "";
  std::string trimmed = output.substr(output.rfind('\n', first) + 1);
  absl::StripTrailingAsciiWhitespace(&trimmed);
  return trimmed;
}

bool IsSilentByNature(const std::string& command) {
  static const RE2 silent("mv|cp|rm|mkdir|rmdir|chmod|chown|chgrp|touch|ln|cd|export|unset|wait");
  const ShellLine line = ParseShell(command);
  return !line.commands.empty() && std::ranges::all_of(line.commands, [](const ShellCommand& each) {
    return RE2::FullMatch(each.program, silent);
  });
}

// Output is often cut short, as by `head`. Each kind of image tells where it ends.
bool IsWholeImage(std::string_view bytes) {
  constexpr std::size_t kRiffHeaderBytes = 8;
  const std::string_view type = environments::ImageType(bytes);
  if (type == "image/png") return bytes.ends_with("IEND\xAE\x42\x60\x82");
  if (type == "image/jpeg") return bytes.ends_with("\xFF\xD9");
  if (type == "image/gif") return bytes.ends_with(std::string_view("\0;", 2));
  std::size_t size = 0;
  for (std::size_t at = kRiffHeaderBytes; at-- > kRiffHeaderBytes / 2;)
    size = size << 8U | static_cast<unsigned char>(bytes[at]);
  return bytes.size() >= kRiffHeaderBytes + size;
}

// If the whole output is one, as a `data:` URL. A provider would refuse one that is broken.
std::optional<Image> ImageInOutput(const std::string& output) {
  static const RE2 as_url(R"(data:image/[a-z]+;base64,([A-Za-z0-9+/=\s]+))");
  std::string encoded;
  std::string bytes;
  if (!RE2::FullMatch(output, as_url, &encoded) || !absl::Base64Unescape(encoded, &bytes) ||
      !environments::SizeOfImage(bytes) || !IsWholeImage(bytes))
    return std::nullopt;
  return Image{std::string(environments::ImageType(bytes)), absl::Base64Escape(bytes)};
}

ToolResult FailureOfCommand(const environments::RunShell& request,
                            const environments::ShellResult& process) {
  BoundedText output(kErrorBytesMax);
  output.Append(process.output);
  return ToolResult::Failure(Concat(
      "Exit code ", process.status, "\n",
      process.timed_out ? Concat("Timed out after ", *request.timeout_ms, " ms, and was killed.\n")
                        : "",
      output.Text(request.launch.secrets)));
}

}  // namespace

ToolResult ResultOfCommand(const environments::RunShell& request,
                           const environments::ShellResult& process) {
  const std::string trimmed = WithoutBlankEnds(process.output);
  const std::string meaning = process.status == 1 ? MeaningOfStatusOne(request.command) : "";
  const bool has_failed = process.timed_out || (process.status != 0 && meaning.empty());
  const std::optional<Image> image = has_failed ? std::nullopt : ImageInOutput(trimmed);
  const std::string note = meaning.empty() ? "(no output)" : "(exit code 1, no output)";
  ToolResult result = has_failed
                          ? FailureOfCommand(request, process)
                          : ToolResult::Success(process.output.empty() ? note : process.output);
  if (image) result.content = {*image};
  Json& record = result.structured;
  record = {{"stdout", trimmed},
            {"stderr", ""},
            {"interrupted", process.timed_out},
            {"isImage", image.has_value()},
            {"noOutputExpected", trimmed.empty() && IsSilentByNature(request.command)}};
  if (Json operation = GitOperationIn(request.command, process.output); !operation.empty())
    record["gitOperation"] = std::move(operation);
  if (!meaning.empty()) {
    record["returnCodeInterpretation"] = "No match, a difference, or false";
    record["exitMeaning"] = meaning;
  }
  return result;
}

LongOutputs::~LongOutputs() {
  std::error_code ignored;
  for (const std::filesystem::path& file : files_) std::filesystem::remove(file, ignored);
}

Task<> LongOutputs::Keep(std::string output, Json& record) {
  if (folder_.empty()) co_return;
  const std::filesystem::path file = folder_ / (RandomToken() + ".txt");
  files_.insert(file);
  const std::size_t size = output.size();
  auto write = [file, output = std::move(output)]() -> Result<void> {
    BOOST_OUTCOME_TRY(MakePrivateFolder(file.parent_path()));
    return ReplaceFile(file, output, {});
  };
  if (co_await RunBlocking(std::move(write)))
    record.update({{"persistedOutputPath", file}, {"persistedOutputSize", size}});
}

}  // namespace modrail::mods::workspace
