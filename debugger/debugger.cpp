#include "debugger/debugger.hpp"

#include <fstream>

#include "debugger/page_text.hpp"
#include "modrail/engine/inspect.hpp"

namespace modrail::debugger {

Task<Result<void>> WritePage(const Context& context, Json boot, std::string file) {
  std::error_code ignored;
  for (const auto& own : context.store->Files()) {
    if (std::filesystem::equivalent(own, file, ignored))
      co_return Error{ErrorCode::kInvalidArgument, "--html names the log itself"};
  }
  PageFile page{context, boot["session"], boot["compare"]};
  for (const std::string& id : {page.session_id, page.compared_id}) {
    if (id.empty()) continue;
    page.ids.insert(id);
    if (const auto descendants = co_await ListDescendants(*context.store, id))
      page.ids.insert(descendants.value().begin(), descendants.value().end());
  }
  BOOST_OUTCOME_CO_TRY(co_await AddSessionAnswers(page));
  BOOST_OUTCOME_CO_TRY(co_await AddFileAnswers(page));
  if (!context.program.report.is_null()) page.answers["report"] = context.program.report;
  boot["answers"] = std::move(page.answers);
  if (!(std::ofstream(file, std::ios::binary) << PageText(boot) << std::flush))
    co_return SystemError("cannot write " + file, errno);
  co_return Ok();
}

}  // namespace modrail::debugger
