#include "cli/approver.hpp"

#include <sstream>

#include "cli/terminal.hpp"
#include "modrail/base/async.hpp"
#include "modrail/base/text.hpp"

namespace modrail::cli {
namespace {

std::string Prefixed(const char* prefix, const std::string& text) {
  std::istringstream lines(text);
  std::string shown;
  for (std::string line; std::getline(lines, line);) shown += Concat("    ", prefix, line, "\n");
  return shown;
}

std::string Details(const std::string& tool, const Json& input) {
  const std::string path = Prefixed("", StringMember(input, "file_path"));
  if (tool == "Bash") return Prefixed("$ ", StringMember(input, "command"));
  if (tool == "Edit") {
    return path + (Member(input, "replace_all") == true ? "    (everywhere in the file)\n" : "") +
           Prefixed("- ", StringMember(input, "old_string")) +
           Prefixed("+ ", StringMember(input, "new_string"));
  }
  if (tool == "Write") {
    std::error_code ignored;
    const bool exists = std::filesystem::exists(StringMember(input, "file_path"), ignored);
    return path + (exists ? "    (in the place of all that it holds)\n" : "") +
           Prefixed("+ ", StringMember(input, "content"));
  }
  return Prefixed("", input.dump(2, ' ', false, Json::error_handler_t::replace));
}

Task<mods::Approval> Ask(const std::shared_ptr<Mutex>& terminal,
                         const std::function<void()>& before, const PermissionRequest& request) {
  const auto turn = co_await terminal->Lock();
  before();
  PrintDiagnostic(QuestionInWords(request) + "  Allow? [y]es, [n]o, or [a]lways in this session: ");
  const char choice = co_await ReadChoice("yna");
  co_return choice == 'y' ? mods::Approval::kYes
  : choice == 'a'         ? mods::Approval::kAlways
                          : mods::Approval::kNo;
}

}  // namespace

std::string QuestionInWords(const PermissionRequest& request) {
  return Printable(
      Concat("  ", request.requested_by ? "The mod " + *request.requested_by : "The model",
             " wants to use ", request.tool, ":\n", Details(request.tool, request.input),
             "  Asked by ", request.asked_by, ": ", request.reason, "\n"));
}

mods::Approver TerminalApprover(std::function<void()> before) {
  return std::bind_front(Ask, std::make_shared<Mutex>(), std::move(before));
}

}  // namespace modrail::cli
