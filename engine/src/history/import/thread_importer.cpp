#include "engine/src/history/import/thread_importer.hpp"

#include "engine/src/history/import/appending.hpp"
#include "modrail/base/clock.hpp"

namespace modrail::engine {
namespace {

// As long as a firing of the hook waits for another.
constexpr std::chrono::seconds kImportLockWaitMax{55};
constexpr std::chrono::milliseconds kImportLockInterval{10};

}  // namespace

Task<Result<void>> ThreadImporter::Add(Thread thread, std::string file) {
  Target target{thread.id};
  TranscriptWriter& writer = target.writer;
  BOOST_OUTCOME_CO_TRY(co_await Load(target));
  report_.known_lines += writer.DropKnownLines(thread);
  if (!thread.lines.empty()) {
    BOOST_OUTCOME_CO_TRY(co_await Extend(target, [&] {
      report_.known_lines += writer.DropKnownLines(thread);  // Another import may have been first.
      writer.Add(thread, file);
    }));
    report_.replies -= writer.continued_replies;
  }
  // Even with nothing new, since the last import may have ended before it told the parent.
  if (auto note = writer.NoteForParent(thread.id))
    subagents_[note->spawned.parent_id].push_back(std::move(*note));
  co_return Ok();
}

std::vector<std::string> ThreadImporter::Parents() const {
  std::vector<std::string> ids;
  ids.reserve(subagents_.size());
  for (const auto& [id, notes] : subagents_) ids.push_back(id);
  return ids;
}

Task<Result<void>> ThreadImporter::Link(std::string parent_id) {
  std::vector<SubagentNote> notes = std::move(subagents_[parent_id]);
  Target parent{std::move(parent_id)};
  BOOST_OUTCOME_CO_TRY(co_await Load(parent));
  std::erase_if(notes, std::bind_front(&TranscriptWriter::Knows, &parent.writer));
  if (notes.empty() || !parent.writer.has_transcript() || parent.writer.has_run_here())
    co_return Ok();
  co_return co_await Extend(parent, [&] {
    for (SubagentNote& note : notes) parent.writer.Link(std::move(note));
  });
}

// This takes no lock, so that a hook does not wait while a long session is read.
Task<Result<void>> ThreadImporter::Load(Target& target) {
  BOOST_OUTCOME_CO_TRY(target.edition, co_await store_.ReadEdition(target.id));
  co_return co_await CatchUp(target);
}

Task<Result<void>> ThreadImporter::CatchUp(Target& target) {
  const Result<void> read =
      co_await ForEachRecord(store_, target.id, target.writer.seq(),
                             std::bind_front(&TranscriptWriter::Recall, &target.writer));
  co_return read || read.error().code == ErrorCode::kNotFound ? Ok() : read;
}

Task<Result<SessionLock>> ThreadImporter::AwaitLock(const Target& target) {
  const auto clock = Clock::System();
  for (const Duration start = clock->Elapsed();; co_await clock->Sleep(kImportLockInterval)) {
    Result<SessionLock> lock = co_await store_.Acquire(target.id, target.edition);
    if (lock || lock.error().code != ErrorCode::kBusy ||
        clock->Elapsed() - start > kImportLockWaitMax)
      co_return lock;
  }
}

Task<Result<void>> ThreadImporter::Extend(Target& target, std::function<void()> write) {
  TranscriptWriter& writer = target.writer;
  if (writer.has_run_here()) co_return TakenByAnother(target.id);
  BOOST_OUTCOME_CO_TRY(const SessionLock lock, co_await AwaitLock(target));
  Result<void> extended = co_await CatchUp(target);
  if (extended && writer.has_run_here()) extended = TakenByAnother(target.id);
  if (extended) {
    write();
    // A transcript's records name no code, and a replay needs the mods that the hook's name.
    extended = co_await AppendImported(store_, lock, std::exchange(writer.added, {}),
                                       /*distrusts=*/!writer.has_hook_openings(), report_);
  }
  BOOST_OUTCOME_CO_TRY(co_await store_.Release(lock));
  co_return extended;
}

}  // namespace modrail::engine
