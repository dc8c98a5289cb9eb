#include "cli/terminal/reloading.hpp"

#include <absl/strings/str_join.h>

#include "modrail/base/text.hpp"
#include "platform/terminal.hpp"

namespace modrail::cli {
namespace {

Error NotReloaded(const Error& cause) {
  return {cause.code, "nothing was reloaded, and the mods go on as they were: " + cause.message};
}

// They register, in a session that is thrown away, and are told of no event.
Task<Result<void>> TryLoading(std::vector<mods::ModFile> files, std::string root) {
  std::vector<Mod> all{{"reload", [](Registrar& on, const Json&) {
                          on.Event<SessionOpen>([](const SessionOpen&) { return Observed(); });
                        }}};
  for (mods::ModFile& file : files) all.push_back(mods::LoadMod(std::move(file)));
  BOOST_OUTCOME_CO_TRY(auto store, OpenSqliteStore(":memory:"));
  const Runner runner(co_await asio::this_coro::executor, {std::move(store), std::move(all)});
  BOOST_OUTCOME_CO_TRY(Session session,
                       co_await runner.Open({.settings = {.root = root, .external = true}}));
  co_return co_await session.Close();
}

Task<Result<void>> Prepare(Session& session, std::vector<mods::ModFile> files) {
  BOOST_OUTCOME_CO_TRY(co_await TryLoading(std::move(files), session.state().settings.root));
  co_await session.AwaitQuiet();
  co_return Ok();
}

Task<Result<void>> Reload(Conversation& conversation, std::vector<mods::ModFile> files,
                          Equipment equipment) {
  const auto ready =
      co_await conversation.interrupts.Guard(Prepare(*conversation.session, std::move(files)));
  if (!ready) co_return NotReloaded({ErrorCode::kCancelled, "it was cancelled"});
  if (!*ready) co_return NotReloaded(ready->error());
  SessionOptions last{conversation.session->id(), conversation.session->state().settings};
  BOOST_OUTCOME_CO_TRY(co_await conversation.Close("reload"));
  std::swap(conversation.equipment, equipment);
  const Result<void> opened = co_await conversation.Open(std::move(last));
  if (!opened) conversation.equipment = std::move(equipment);
  co_return opened;
}

}  // namespace

Task<Result<void>> ReloadSavedMods(LoopAccess& loop) {
  Conversation& conversation = loop.conversation;
  const std::vector<mods::ModFile> saved = loop.watch.Changed();
  if (saved.empty()) co_return Ok();
  loop.watch.Reset(conversation.equipment.configuration.mod_files());
  BOOST_OUTCOME_CO_TRY(co_await Reload(conversation, saved, conversation.equipment));
  const auto name = [](std::string* text, const mods::ModFile& file) {
    *text += file.name.empty() ? mods::NameOfMod(file.path) : file.name;
  };
  PrintDiagnostic(Printable(Concat("Reloaded ", absl::StrJoin(saved, ", ", name), ".\n")));
  co_return Ok();
}

Task<Result<void>> ReloadPlugins(LoopAccess& loop, std::string /*text*/) {
  Conversation& conversation = loop.conversation;
  auto fresh = co_await conversation.interrupts.Guard(
      conversation.equip(conversation.session->state().settings));
  if (!fresh) co_return Ok();
  if (!*fresh) co_return NotReloaded(fresh->error());
  const std::vector<mods::ModFile> files = fresh->value().configuration.mod_files();
  ModWatch watch;
  watch.Reset(files);
  BOOST_OUTCOME_CO_TRY(co_await Reload(conversation, files, std::move(*fresh).value()));
  loop.watch = std::move(watch);
  PrintDiagnostic("Reloaded the settings, the plugins and the mods.\n");
  co_return Ok();
}

}  // namespace modrail::cli
