#include "mods/workspace/seen_files.hpp"

#include "modrail/base/digest.hpp"

namespace modrail::mods::workspace {

SeenFile::SeenFile(Host& host, const std::filesystem::path& real_path, bool is_change)
    : host_(host),
      key_("seen:" + ShortDigest({host.origin(), real_path.native()})),
      is_change_(is_change),
      is_models_(host.origin() == "engine") {}

Task<Knowledge> SeenFile::Load() {
  const Json stored = (co_await host_.GetState(key_)).value().value;
  if (!stored.is_null()) loaded_ = FromJson<Sighting>(stored).value();
  Knowledge knowledge{loaded_};
  if (!is_change_ || !is_models_ || (loaded_ && !loaded_->read_at_tokens)) co_return knowledge;
  const Gauges gauges = (co_await host_.Request(SessionUsage())).value();
  knowledge.session_start_ms = gauges.started_ms;
  knowledge.is_on_its_way = loaded_ && loaded_->read_at_tokens == gauges.tokens;
  co_return knowledge;
}

Task<> SeenFile::Store(std::optional<Sighting> sighting) {
  // A mod is no model, and does not learn from a refusal to read again. So only the change that
  // follows its Read is checked.
  if (is_change_ && !is_models_ && sighting != loaded_) sighting.reset();
  if (!is_change_ && is_models_ && loaded_ && sighting != loaded_)
    sighting->read_at_tokens = (co_await host_.Request(SessionUsage())).value().tokens;
  // The file is written by now, so a failure here must not make the call look like one.
  if (sighting != loaded_)
    (void)co_await host_.SetState(key_, sighting ? ToJson(*sighting) : Json());
}

}  // namespace modrail::mods::workspace
