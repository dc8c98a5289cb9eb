#include "cli/approver.hpp"

#include <absl/cleanup/cleanup.h>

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

// Never cut short: what is approved is what was shown.
std::string Details(const PermissionRequest& request) {
  const Json& input = request.input;
  const std::string path = Prefixed("", StringMember(input, "file_path"));
  if (request.tool == "Bash") return Prefixed("$ ", StringMember(input, "command"));
  if (request.tool == "Edit") {
    return path + (Member(input, "replace_all") == true ? "    (everywhere in the file)\n" : "") +
           Prefixed("- ", StringMember(input, "old_string")) +
           Prefixed("+ ", StringMember(input, "new_string"));
  }
  if (request.tool == "Write") {
    std::error_code ignored;
    const bool exists = std::filesystem::exists(StringMember(input, "file_path"), ignored);
    return path + (exists ? "    (in the place of all that it holds)\n" : "") +
           Prefixed("+ ", StringMember(input, "content"));
  }
  return Prefixed("", input.dump(2, ' ', false, Json::error_handler_t::replace));
}

struct Turns {
  Condition freed;
  bool taken = false;
};

Task<mods::Approval> Ask(const std::shared_ptr<Turns>& turns, const std::function<void()>& before,
                         const PermissionRequest& request) {
  while (turns->taken) co_await turns->freed.Wait();
  turns->taken = true;
  const absl::Cleanup free = [&turns] {
    turns->taken = false;
    turns->freed.NotifyAll();
  };
  before();
  PrintDiagnostic(Printable(Concat(
                      "  ", request.requested_by ? "The mod " + *request.requested_by : "The model",
                      " wants to use ", request.tool, ":\n", Details(request), "  Asked by ",
                      request.asked_by, ": ", request.reason, "\n")) +
                  "  Allow? [y]es, [n]o, or [a]lways in this session: ");
  const char choice = co_await ReadChoice("yna");
  co_return choice == 'y' ? mods::Approval::kYes
  : choice == 'a'         ? mods::Approval::kAlways
                          : mods::Approval::kNo;
}

}  // namespace

mods::Approver TerminalApprover(const asio::any_io_executor& executor,
                                std::function<void()> before) {
  return std::bind_front(Ask, std::make_shared<Turns>(Turns{Condition(executor)}),
                         std::move(before));
}

}  // namespace modrail::cli
