// The mod: the first files join the system prompt, and later ones follow the calls that reach them.
#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include <map>
#include <set>

#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "mods/common/touched_files.hpp"
#include "mods/instructions/document.hpp"
#include "mods/instructions/finding.hpp"
#include "mods/instructions/instructions.hpp"

namespace modrail::mods::instructions {
namespace {

namespace fs = std::filesystem;

constexpr const char* kToldKey = "told";
constexpr std::size_t kBytesAtOnceMax = 1024 * 1024;

struct WaitingRule {
  Place place;
  std::vector<std::string> paths;
  MODRAIL_FIELDS(WaitingRule, place, paths)
};

// The mod's state. It knows texts by their digests, so a copy of a file is not given again.
struct Told {
  std::vector<std::string> in_system_prompt;
  std::vector<std::string> in_conversation;
  std::vector<WaitingRule> waiting;
  MODRAIL_FIELDS(Told, in_system_prompt, in_conversation, waiting)
};

// One round of reading.
class Gathering {
 public:
  Gathering(Host& host, const Setup& setup, Told told)
      : host_(host), setup_(setup), told_(std::move(told)) {}

  // A rule with `paths` is only noted, unless `is_due`.
  Task<> Take(std::vector<Place> places, bool is_due = false,
              std::optional<std::string> importer = {}) {
    const auto all = co_await Find(host_, setup_, std::move(places));
    if (!all) co_return co_await Warn("some files", all.error());
    for (const Found& found : all.value()) {
      has_projects_ =
          has_projects_ || (found.place.is_projects() && found.place.base == host_.session().root);
      if (!seen_.insert(found.real).second) continue;
      const Result<Document> document = co_await Read(found);
      if (!document) {
        co_await Warn(found.place.path, document.error());
      } else if (!document.value().paths.empty() && found.place.hops == 0 && !is_due) {
        Defer({found.place, document.value().paths});
        seen_.erase(found.real);
      } else {
        if (Add(found.place, document.value().body, importer))
          co_await TellOfFile(is_due ? document.value().paths : std::vector<std::string>());
        co_await Take(PlacesOfImports(found.place, document.value().imports), false,
                      found.place.path);
      }
    }
  }

  // A workspace that is not the project's folder, as over SSH, may have its own.
  Task<> TakeFirstFiles() {
    co_await Take(PlacesAtStart(setup_));
    const fs::path root = Workplace::Of(host_.session())->RootFor(host_.session());
    if (!has_projects_ && root != host_.session().root)
      co_await Take(PlacesInFolder(root, {.owner = "project", .is_there = true}));
  }

  Task<> TakeRulesFor(const std::set<fs::path>& files) {
    const fs::path there = Workplace::Of(host_.session())->RootFor(host_.session());
    for (WaitingRule& rule : std::exchange(told_.waiting, {})) {
      if (CoversAny(rule.paths, rule.place.base, files,
                    rule.place.is_there ? there : host_.session().root)) {
        co_await Take(std::vector(1, rule.place), /*is_due=*/true);
      } else {
        told_.waiting.push_back(std::move(rule));
      }
    }
  }

  // What InstructionsLoaded gives as the cause from now on.
  void SetCause(std::string reason, std::optional<std::string> trigger = {}) {
    reason_ = std::move(reason);
    trigger_ = std::move(trigger);
  }

  Told& told() { return told_; }
  const std::vector<std::string>& texts() const { return texts_; }
  const std::vector<InstructionFile>& files() const { return files_; }

 private:
  Task<> Warn(std::string what, Error error) {
    (void)co_await host_.Log(Concat("the instructions in ", what, " are left out: ", error.message),
                             Severity::kWarning);
  }

  Task<Result<Document>> Read(const Found& found) {
    if (found.refusal) co_return Error{ErrorCode::kRefused, *found.refusal};
    if (found.place.hops > kImportHopsMax)
      co_return Error{ErrorCode::kTooLarge, Concat("imports go ", kImportHopsMax, " deep at most")};
    if (bytes_ > kBytesAtOnceMax)
      co_return Error{ErrorCode::kTooLarge,
                      Concat("those before have over ", kBytesAtOnceMax, " bytes")};
    if (found.to_check) {
      const auto verdict = co_await host_.CheckTool("Read", {{"file_path", *found.to_check}});
      if (verdict.decision != Decision::kAllow)
        co_return Error{ErrorCode::kRefused, "Read may not open it unasked: " +
                                                 verdict.reason.value_or("a mod objects")};
    }
    BOOST_OUTCOME_CO_TRY(const std::string bytes, co_await ReadFound(host_, found));
    co_return ParseDocument(setup_, bytes, fs::path(found.real).parent_path());
  }

  void Defer(WaitingRule rule) {
    std::erase_if(told_.waiting,
                  [&](const WaitingRule& each) { return each.place.path == rule.place.path; });
    told_.waiting.push_back(std::move(rule));
  }

  Task<> TellOfFile(std::vector<std::string> globs) {
    const InstructionFile& file = files_.back();
    InstructionsLoaded event{file.path, file.kind, reason_, file.parent, trigger_};
    event.memory_type[0] = absl::ascii_toupper(event.memory_type[0]);
    if (file.parent) event.load_reason = "include";
    if (!globs.empty()) {
      event.load_reason = "path_glob_match";
      event.globs = std::move(globs);
    }
    co_await host_.Announce(std::move(event));
  }

  // Says whether it is new.
  bool Add(const Place& place, const std::string& body,
           const std::optional<std::string>& importer) {
    const std::string digest = ShortDigest({body});
    if (body.empty() || std::ranges::count(told_.in_system_prompt, digest) != 0 ||
        std::ranges::count(told_.in_conversation, digest) != 0)
      return false;
    told_.in_conversation.push_back(digest);
    bytes_ += body.size();
    const fs::path root = place.is_there ? Workplace::Of(host_.session())->RootFor(host_.session())
                                         : host_.session().root;
    const bool is_local = place.is_projects() && place.path.ends_with(".local.md");
    files_.push_back({place.path,
                      place.owner == "administrator" ? "managed"
                      : is_local                     ? "local"
                                                     : place.owner,
                      body, importer});
    texts_.push_back(RenderInstructions({files_.back()}, root));
    return true;
  }

  Host& host_;
  const Setup& setup_;
  Told told_;
  std::vector<std::string> texts_;
  std::vector<InstructionFile> files_;
  std::set<std::string> seen_;
  std::size_t bytes_ = 0;
  bool has_projects_ = false;
  std::string reason_ = "session_start";
  std::optional<std::string> trigger_;
};

class Instructor {
 public:
  explicit Instructor(std::shared_ptr<const Setup> setup) : setup_(std::move(setup)) {}

  Task<PromptParts> Assemble(Host& host, const PromptAssemble& event, Next<PromptAssemble> next) {
    PromptParts parts = co_await next(event);
    Gathering gathering(host, *setup_, {});
    co_await gathering.TakeFirstFiles();
    std::swap(gathering.told().in_system_prompt, gathering.told().in_conversation);
    std::vector<std::string> texts;
    co_await Finish(host, gathering, texts);
    if (!texts.empty())
      parts.sections.push_back({std::string(kInstructionsName), absl::StrJoin(texts, "\n\n")});
    parts.instruction_files = gathering.files();
    co_return parts;
  }

  Task<Feedback> AfterBatch(Host& host, const PostToolBatch& batch, Next<PostToolBatch> next) {
    Feedback answer = co_await next(batch);
    const std::set<fs::path> files = TouchedFiles(host, batch);
    if (files.empty()) co_return answer;
    Gathering gathering(host, *setup_, co_await Recall(host));
    const fs::path root = Workplace::Of(host.session())->RootFor(host.session());
    gathering.SetCause("nested_traversal", (root / *files.begin()).native());
    co_await gathering.Take(PlacesOnWayTo(host, files));
    co_await gathering.TakeRulesFor(files);
    co_await Finish(host, gathering, answer.context);
    co_return answer;
  }

  // The system prompt stays, so only what has changed since is given now. What the conversation
  // had comes again with the next file that it is for.
  Task<Briefing> AfterCompaction(Host& host, const SessionStart& event, Next<SessionStart> next) {
    Briefing answer = co_await next(event);
    if (event.source == "compact" || event.source == "clear")
      co_await StartOver(host, answer.context);
    co_return answer;
  }

  // Nothing can be added here, so a subagent keeps the first files as they were.
  Task<Observed> AfterAgentsCompaction(Host& host, const PostCompact& event,
                                       Next<PostCompact> next) {
    std::vector<std::string> unheard;
    co_await StartOver(host, unheard);
    co_return co_await next(event);
  }

 private:
  static Task<Told> Recall(Host& host) {
    const Json stored = (co_await host.GetState(kToldKey)).value().value;
    co_return stored.is_null() ? Told() : FromJson<Told>(stored).value();
  }

  static Task<> Finish(Host& host, Gathering& gathering, std::vector<std::string>& into) {
    std::ranges::copy(gathering.texts(), std::back_inserter(into));
    if (gathering.told() != co_await Recall(host))
      (co_await host.SetState(kToldKey, ToJson(gathering.told()))).value();
  }

  Task<> StartOver(Host& host, std::vector<std::string>& into) {
    searched_.clear();
    Gathering gathering(host, *setup_, {(co_await Recall(host)).in_system_prompt});
    gathering.SetCause("compact");
    co_await gathering.TakeFirstFiles();
    co_await Finish(host, gathering, into);
  }

  std::vector<Place> PlacesOnWayTo(const Host& host, const std::set<fs::path>& files) {
    const auto workplace = Workplace::Of(host.session());
    const fs::path root = workplace->RootFor(host.session());
    const Place like{.owner = "project", .is_judged = true, .is_there = !workplace->is_local()};
    std::vector<Place> places;
    for (const fs::path& folder : NewFolders(files, searched_))
      std::ranges::move(PlacesInFolder(root / folder, like), std::back_inserter(places));
    return places;
  }

  std::shared_ptr<const Setup> setup_;
  std::set<fs::path> searched_;  // In this opening.
};

}  // namespace

Mod MakeMod(Setup setup) {
  return {
      "builtin-instructions",
      [setup = std::make_shared<const Setup>(std::move(setup))](Registrar& on, const Json&) {
        if (on.session().edition < 2) return;
        const auto instructor = std::make_shared<Instructor>(setup);
        on.Event<PromptAssemble>(std::bind_front(&Instructor::Assemble, instructor));
        on.Event<PostToolBatch>(std::bind_front(&Instructor::AfterBatch, instructor));
        if (on.session().agent) {
          on.Event<PostCompact>(std::bind_front(&Instructor::AfterAgentsCompaction, instructor));
        } else {
          on.Event<SessionStart>(std::bind_front(&Instructor::AfterCompaction, instructor));
        }
      }};
}

}  // namespace modrail::mods::instructions
