#include "environments/service.hpp"

#include <absl/strings/escaping.h>

#include <csignal>

#include "environments/files/file_call.hpp"
#include "modrail/base/text.hpp"
#include "rules/policy_form.hpp"
#include "rules/reach.hpp"

namespace modrail::environments {
namespace {

// Null if it carries none.
Result<std::shared_ptr<const rules::Policy>> Unpack(const CarriedPolicy& carried) {
  if (carried.form.is_null()) return carried.here;
  BOOST_OUTCOME_TRY(rules::Policy policy, rules::PolicyFrom(carried.form));
  return std::make_shared<const rules::Policy>(std::move(policy));
}

Result<ToolResult> SearchFiles(const UseFiles& request, const FileCall& call) {
  BOOST_OUTCOME_TRY(const auto policy, Unpack(request.policy));
  const rules::Screen screen =
      policy ? rules::ScreenOf(*policy, call.cwd, call.cwd / StringMember(call.input, "path"))
             : nullptr;
  return (request.tool == "Glob" ? FindByName : FindByContent)(call, screen);
}

FileResult UseFilesNow(UseFiles& request, std::stop_token stop) {
  const std::vector<std::filesystem::path> log(request.log_files.begin(), request.log_files.end());
  const FileCall call{request.input, request.cwd, log, std::move(stop), request.secrets};
  const bool searches = request.tool == "Glob" || request.tool == "Grep";
  FileResult answer{.real_path = searches ? "" : ValidUtf8(RealPath(call.PathAt("file_path")))};
  if (!searches && answer.real_path != request.real_path) return answer;
  const auto work = request.tool == "Read"    ? ReadForModel
                    : request.tool == "Write" ? WriteWhole
                    : request.tool == "Edit"  ? EditInPlace
                                              : EditCell;
  Result<ToolResult> result = searches ? SearchFiles(request, call) : work(call, request.knowledge);
  answer.result = result ? std::move(result).value() : ToolResult::Failure(result.error().message);
  answer.sighting = std::move(request.knowledge.sighting);
  return answer;
}

}  // namespace

Task<Result<std::string>> Service::Do(PeekAtShell request) { co_return commands_.Peek(request); }

Task<Result<Done>> Service::Do(KillShell request) {
  commands_.Kill(request);
  co_return Done();
}

Task<Result<Done>> Service::Do(EndProcesses request) {
  commands_.End(request);
  co_return Done();
}

Task<Result<Done>> Service::Do(StartPiped request) {
  BOOST_OUTCOME_CO_TRY(commands_.Start(co_await asio::this_coro::executor, request));
  co_return Done();
}

Task<Result<PipedOutput>> Service::Do(ReadPiped request) {
  BOOST_OUTCOME_CO_TRY(const auto program, commands_.Piped(request.id));
  co_return co_await program->Read(request.offset);
}

Task<Result<Done>> Service::Do(WritePiped request) {
  BOOST_OUTCOME_CO_TRY(const auto program, commands_.Piped(request.id));
  std::string bytes;
  absl::Base64Unescape(request.base64, &bytes);
  co_await program->Write(request.offset, std::move(bytes));
  co_return Done();
}

Task<Result<Done>> Service::Do(KillPiped request) {
  commands_.Kill(request);
  co_return Done();
}

// Signal 0 only asks.
Task<Result<bool>> Service::Do(FindProcesses) {
  co_return boost::outcome_v2::success(kill(-1, 0) == 0);
}

Task<Result<FileResult>> Service::Do(UseFiles request) {
  std::stop_source stop;
  co_return co_await RunBlocking([&] { return UseFilesNow(request, stop.get_token()); },
                                 [&stop] { stop.request_stop(); });
}

Task<Result<rules::PathFacts>> Service::Do(LookAtPaths request) {
  co_return rules::LookAtPaths(request.tool, request.input, request.cwd, request.home, request.more,
                               request.root);
}

Task<Result<std::optional<std::string>>> Service::Do(LookWithinReach request) {
  BOOST_OUTCOME_CO_TRY(const auto policy, Unpack(request.policy));
  rules::Ruling ruling = policy->Judge(request.call);
  // The files have changed since the call was first judged.
  if (ruling.answer.decision != Decision::kAllow) co_return ruling.answer.reason;
  co_return co_await rules::ObjectionWithinReach(*policy, request.call.cwd, std::move(ruling));
}

Task<Result<TreeListing>> Service::Do(ListTree request) {
  co_return co_await RunBlocking([&] { return ListAllEntries(request.top); });
}

Task<Result<std::vector<TreePiece>>> Service::Do(ReadTree request) {
  co_return co_await RunBlocking(
      [&] { return ReadPieces(request.top, std::move(request.pieces)); });
}

Task<Result<Done>> Service::Do(WriteTree request) {
  BOOST_OUTCOME_CO_TRY(
      co_await RunBlocking([&] { return WritePieces(request.top, request.pieces); }));
  co_return Done();
}

Task<Result<Scan>> Service::Do(ScanFiles request) {
  std::stop_source stop;
  co_return co_await RunBlocking([&] { return scans_.Look(request, stop.get_token()); },
                                 [&stop] { stop.request_stop(); });
}

Task<Result<std::vector<FileContent>>> Service::Do(ReadContents request) {
  co_return co_await RunBlocking([&] { return ContentsOf(request); });
}

Task<Result<std::vector<Unrestored>>> Service::Do(RestoreFiles request) {
  co_return co_await RunBlocking(
      [&] { return Restore(request.top, request.files, request.durably); });
}

Task<Result<Done>> Service::Do(CopyPaths request) {
  BOOST_OUTCOME_CO_TRY(co_await RunBlocking([&] { return Copy(request); }));
  co_return Done();
}

}  // namespace modrail::environments
