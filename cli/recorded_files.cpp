#include "cli/recorded_files.hpp"

#include "cli/session_files.hpp"

namespace modrail::cli {

namespace fs = std::filesystem;

Task<> CheckOut(EventStore& store, std::string session_id, std::int64_t seq, fs::path folder) {
  auto ledger =
      co_await ReadLedger(store, co_await RootOf(store, session_id), snapshots::Depth::kCalls);
  const auto library = co_await snapshots::Library::OpenFor(StoresOf(store), ledger);
  const snapshots::LedgerEntry& entry =
      ledger.EntryAt(co_await snapshots::PositionOf(store, session_id, seq));
  environments::LocalEnvironment here;
  co_await ApplyToCopy(here, ledger.root, folder, library.objects(),
                       ChangesOfKept(library.objects(), "", *entry.shot.tree));
}

void BringGuards(const mods::Configuration& configuration, const fs::path& project,
                 const fs::path& folder, bool replaces) {
  const auto options =
      fs::copy_options::recursive | fs::copy_options::skip_symlinks |
      (replaces ? fs::copy_options::overwrite_existing : fs::copy_options::skip_existing);
  std::vector<fs::path> files = configuration.GuardFiles();
  // A script there may need those beside it.
  files.push_back(project / ".claude/hooks");
  for (const fs::path& file : files) {
    const fs::path copy = folder / file.lexically_relative(project);
    std::error_code ignored;
    // The agent may have left a link on the way.
    if (!IsWithin(file, project) || !fs::exists(file, ignored) || RealPath(copy) != copy) continue;
    fs::create_directories(copy.parent_path(), ignored);
    fs::copy(file, copy, options, ignored);
  }
}

RecordedFiles::RecordedFiles(EventStore& store, mods::Configuration candidates, fs::path project)
    : store_(store), candidates_(std::move(candidates)), project_(std::move(project)) {}

Task<Result<void>> RecordedFiles::Show(std::string session_id, std::int64_t seq) {
  try {
    if (session_id != session_id_) co_await Load(session_id);
    const std::string tree =
        *ledger_.EntryAt(co_await snapshots::PositionOf(store_, session_id, seq)).shot.tree;
    if (co_await WasChanged()) shown_.clear();
    if (tree == shown_) co_return Ok();
    if (shown_.empty()) (co_await here_.Ask(environments::CopyPaths{"", stand_in_->copy})).value();
    co_await ApplyToCopy(here_, ledger_.root, stand_in_->copy, library_->objects(),
                         ChangesOfKept(library_->objects(), shown_, tree));
    BringGuards(candidates_, project_, stand_in_->copy, /*replaces=*/true);
    environments::ScanFiles look{stand_in_->copy};
    if (std::exchange(shown_, tree).empty()) look.setup.emplace();
    (co_await here_.Ask(std::move(look))).value();
  } catch (const ResultError& error) {
    co_return Error{error.code(), error.what()};
  }
  co_return Ok();
}

Task<bool> RecordedFiles::WasChanged() {
  if (shown_.empty()) co_return false;
  const auto scan = co_await here_.Ask(environments::ScanFiles{stand_in_->copy});
  co_return !scan || std::ranges::any_of(scan.value().changes, [](const auto& each) {
    return !each.state.is_left_out();
  });
}

Task<> RecordedFiles::Load(std::string session_id) {
  const std::string root = co_await RootOf(store_, session_id);
  if (root != ledger_.session_id) {
    auto ledger = co_await ReadLedger(store_, root, snapshots::Depth::kCalls);
    library_.emplace(co_await snapshots::Library::OpenFor(StoresOf(store_), ledger));
    scratch_.emplace(HomeOfScratch(store_));
    *stand_in_ = {ledger.root, RealPath(scratch_->path()) / fs::path(ledger.root).filename()};
    shown_.clear();
    ledger_ = std::move(ledger);
  }
  session_id_ = std::move(session_id);
}

}  // namespace modrail::cli
