#include "mods/commands/skills.hpp"

#include <absl/strings/ascii.h>

#include "modrail/base/text.hpp"
#include "mods/commands/expansion.hpp"
#include "mods/commands/mentions.hpp"
#include "mods/commands/usage.hpp"
#include "mods/common/touched_files.hpp"
#include "platform/files.hpp"

namespace modrail::mods::commands {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kOwnFileBytesMax = 256 * 1024;
constexpr const char* kSkillDescription =
    "Loads a skill: the user's instructions for one kind of task. When a task fits a skill's "
    "description, load that skill before you begin, and follow it. One that the conversation "
    "already has need not be loaded again.\n\nSkills:";

bool GivesRights(const SlashCommand& command) {
  return !command.allowed_tools.empty() || command.has_hooks;
}

// For an environment that does not have the skill's folder.
Task<ToolResult> ReadOwnFile(Host& host, const SlashCommand& skill, std::string name) {
  const fs::path path = fs::path(skill.folder) / name;
  if (!IsOutOfReach(host.session(), skill))
    co_return ToolResult::Failure("Use Read for the files of this skill.");
  if (const auto verdict = co_await host.CheckTool("Read", {{"file_path", path}});
      verdict.decision == Decision::kDeny)
    co_return ToolResult::Failure(verdict.reason.value_or("It may not be read."));
  co_return co_await RunBlocking([&] {
    if (!IsWithin(RealPath(path), RealPath(skill.folder)))
      return ToolResult::Failure(name + " is not within the skill's folder.");
    const auto text = ReadFile(path, kOwnFileBytesMax, host.session().log_files);
    return text ? ToolResult::Success(ValidUtf8(text.value()))
                : ToolResult::Failure(text.error().message);
  });
}

class Skills : public std::enable_shared_from_this<Skills> {
 public:
  Skills(std::shared_ptr<const Setup> setup, std::shared_ptr<Catalogue> catalogue)
      : setup_(std::move(setup)), catalogue_(std::move(catalogue)) {
    std::ranges::copy_if(catalogue_->all(), std::back_inserter(listed_),
                         [](const SlashCommand* each) { return each->paths.empty(); });
  }

  Task<Observed> Open(Host& host, const SessionOpen& event, Next<SessionOpen> next) {
    const Notes notes = co_await ReadNotes(host);
    for (const std::string& folder : notes.folders)
      catalogue_->AddFolder(host.session().root, folder);
    reworded_ = notes.listing;
    const Observed answer = co_await next(event);
    Offer(host);
    co_return answer;
  }

  // Once in an opening or after ui.invalidate, and only now, since a mod may choose by the prompt.
  Task<Observed> RewordListing(Host& host, const TurnStart& event, Next<TurnStart> next) {
    const Observed answer = co_await next(event);
    const std::string own(absl::StripAsciiWhitespace(catalogue_->Listing(listed_)));
    if (std::exchange(has_asked_, true) || own.empty()) co_return answer;
    std::optional<std::string> listing;
    if (host.HasHandlers(PromptAttachment::kName))
      listing = (co_await host.Announce(PromptAttachment{own, kCommandsMod, "skill_listing"}))
                    .text.value_or("");
    if (listing == own) listing.reset();
    if (std::exchange(reworded_, listing) == listing) co_return answer;
    co_await ChangeNotes(host, [&](Notes& notes) { notes.listing = listing; });
    Offer(host);
    co_return answer;
  }

  Task<UiInvalidate::Answer> ForgetWording(Host& host, const UiInvalidate& event,
                                           Next<UiInvalidate> next) {
    if (event.event == PromptAttachment::kName) {
      // As an effect, so that in a replay a timer's call comes before the same turn.
      (void)co_await host.SetState("listing was invalidated", true);
      has_asked_ = false;
    }
    co_return co_await next(event);
  }

  // The rules take Skill for a tool that only looks, which it is not if the skill gives rights.
  Task<ToolCheck::Answer> Check(Host& host, const ToolCheck& call, Next<ToolCheck> next) const {
    const ToolCheck::Answer answer = co_await next(call);
    if (call.tool != "Skill" || answer.decision != Decision::kAllow) co_return answer;
    const auto skill = ForModel(StringMember(call.input, "skill"));
    if (!skill) co_return ToolCheck::Deny(skill.error().message);
    if (!GivesRights(*skill.value()) || call.input.contains("file")) co_return answer;
    rules::Policy policy = co_await setup_->policy_of(host);
    const StateValue grants = (co_await host.GetState(kGrantsKey)).value();
    for (const Json& text : grants.value) {
      auto rule = rules::Rule::Parse(text, rules::Stance::kPermits, {}, "the slash command");
      if (rule && !policy.rules_locked) policy.allow.push_back(std::move(rule).value());
    }
    ToolCheck judged = call;
    judged.read_only = false;
    if (policy.Judge(judged, rules::FileView(rules::PathFacts())).answer.decision ==
        Decision::kAllow)
      co_return answer;
    co_return ToolCheck::Ask("the skill allows tools or has hooks");
  }

  Task<Feedback> AfterBatch(Host& host, const PostToolBatch& batch, Next<PostToolBatch> next) {
    Feedback answer = co_await next(batch);
    if (host.session().agent && (co_await ReadNotes(host)).is_compacted)
      co_await Restore(host, answer.context);
    const std::set<fs::path> files = TouchedFiles(host, batch);
    if (files.empty()) co_return answer;
    co_await Discover(host, NewFolders(files, searched_));
    if (listed_.size() < catalogue_->all().size()) co_await Announce(host, files, answer.context);
    co_return answer;
  }

  Task<Briefing> AfterCompaction(Host& host, const SessionStart& event, Next<SessionStart> next) {
    Briefing answer = co_await next(event);
    if (event.source == "clear") co_await ChangeNotes(host, [](Notes& all) { all.loaded.clear(); });
    if (event.source == "compact" || event.source == "clear")
      co_await Restore(host, answer.context);
    co_return answer;
  }

  // Nothing if the model may load no skill.
  std::optional<Tool> MakeTool(const SessionInfo& session) {
    const auto& all = catalogue_->all();
    if (std::ranges::none_of(all, [](auto* each) { return each->is_for_model && !each->refusal; }))
      return std::nullopt;
    Json schema = ParseSchema(R"json({"type": "object", "required": ["skill"], "properties": {
          "skill": {"type": "string", "description": "Its name."},
          "args": {"type": "string", "description": "Its arguments, if it takes any."}}})json")
                      .value();
    if (std::ranges::any_of(all, [&](auto* each) { return IsOutOfReach(session, *each); }))
      schema["properties"]["file"] = {
          {"type", "string"}, {"description", "A path in the skill's folder, to read that file."}};
    return Tool{.name = "Skill",
                .description = kSkillDescription +
                               (reworded_ ? "\n" + *reworded_ : catalogue_->Listing(listed_)),
                .input_schema = std::move(schema),
                .read_only = true,
                .run = std::bind_front(&Skills::Load, shared_from_this()),
                .normalize = std::bind_front(&Skills::Normalize, shared_from_this()),
                .delegates = true};
  }

 private:
  Result<const SlashCommand*> ForModel(const std::string& name) const {
    BOOST_OUTCOME_TRY(const SlashCommand* skill, catalogue_->Find(name));
    if (skill == nullptr)
      return Error{ErrorCode::kNotFound,
                   Concat("there is no skill called \"", Abbreviate(name, 100), "\"")};
    if (!skill->is_for_model) return Error{ErrorCode::kRefused, "only the user may start /" + name};
    if (skill->refusal) return Error{ErrorCode::kRefused, *skill->refusal};
    return skill;
  }

  void Offer(Host& host) {
    if (std::optional<Tool> tool = MakeTool(host.session()))
      host.SetTools({std::move(*tool)}).value();
  }

  // So that a rule holds under whichever name the skill is asked for.
  void Normalize(Json& input, const fs::path& /*cwd*/) const {
    std::string name(absl::StripAsciiWhitespace(StringMember(input, "skill")));
    if (name.starts_with('/')) name.erase(0, 1);
    const auto skill = catalogue_->Find(name);
    input["skill"] = skill && skill.value() != nullptr ? skill.value()->FullName() : name;
    if (StringMember(input, "file").empty()) input.erase("file");
  }

  Task<ToolResult> Load(Host& host, const ToolInvocation& call) const {
    const std::string& name = StringMember(call.input, "skill");
    const auto found = ForModel(name);
    if (!found) co_return ToolResult::Failure(found.error().message);
    const SlashCommand* skill = found.value();
    if (call.input.contains("file"))
      co_return co_await ReadOwnFile(host, *skill, StringMember(call.input, "file"));
    Result<Use> use =
        co_await UseCommand(host, *skill, StringMember(call.input, "args"), Starter::kModel);
    if (!use) co_return ToolResult::Failure(use.error().message);
    std::string text = std::move(use.value().text);
    for (const std::string& note : co_await AttachMentions(host, std::move(use.value().written)))
      text += "\n\n" + note;
    co_return ToolResult::Success(std::move(text), {{"success", true}, {"commandName", name}});
  }

  Task<> Discover(Host& host, std::vector<fs::path> folders) {
    if (folders.empty()) co_return;
    const auto search = [&]() -> Task<Result<Json>> {
      co_return co_await RunBlocking([&] {
        Json found = Json::array();
        for (const fs::path& folder : folders) {
          if (!setup_->skills_in(host.session().root / folder).empty()) found.push_back(folder);
        }
        return found;
      });
    };
    const Result<Json> found = co_await host.Perform({"skills.find", folders, true, search});
    for (const std::string folder : found ? found.value() : Json::array()) {
      if (std::ranges::count((co_await ReadNotes(host)).folders, folder) != 0) continue;
      co_await ChangeNotes(host, [&](Notes& notes) { notes.folders.push_back(folder); });
      for (const SlashCommand* skill : catalogue_->AddFolder(host.session().root, folder)) {
        if (skill->refusal)
          (void)co_await host.Log(Concat(skill->file, " is left out: ", *skill->refusal),
                                  Severity::kWarning);
      }
      Offer(host);
    }
  }

  // In the conversation, since a change of the tool's description would void the provider's cache.
  Task<> Announce(Host& host, const std::set<fs::path>& files,
                  std::vector<std::string>& into) const {
    std::vector<const SlashCommand*> due;
    co_await ChangeNotes(host, [&](Notes& notes) {
      for (const SlashCommand* each : catalogue_->all()) {
        if (std::ranges::count(notes.announced, each->file) != 0 ||
            !CoversAny(each->paths, each->paths_base, files, host.session().root))
          continue;
        due.push_back(each);
        notes.announced.push_back(each->file);
      }
    });
    if (const std::string listing = catalogue_->Listing(due); !listing.empty())
      into.push_back("For the files that you work on, the tool Skill has these too:" + listing);
  }

  static Task<> Restore(Host& host, std::vector<std::string>& into) {
    std::ranges::move(TextsAfterCompaction(co_await ReadNotes(host)), std::back_inserter(into));
    co_await ChangeNotes(host, [](Notes& notes) {
      notes.announced.clear();
      notes.is_compacted = false;
    });
  }

  std::shared_ptr<const Setup> setup_;
  std::shared_ptr<Catalogue> catalogue_;
  std::vector<const SlashCommand*> listed_;  // In the tool's description.
  std::optional<std::string> reworded_;
  bool has_asked_ = false;
  std::set<fs::path> searched_;  // In this opening.
};

// A subagent has no SessionStart, so its skills return after its next calls.
Task<Observed> NoteCompaction(Host& host, const PostCompact& event, Next<PostCompact> next) {
  co_await ChangeNotes(host, [](Notes& notes) {
    notes.is_compacted = !notes.loaded.empty() || !notes.announced.empty();
  });
  co_return co_await next(event);
}

}  // namespace

void RegisterSkills(Registrar& on, std::shared_ptr<const Setup> setup,
                    std::shared_ptr<Catalogue> catalogue) {
  const bool has_any = !setup->commands.empty();
  const auto skills = std::make_shared<Skills>(std::move(setup), std::move(catalogue));
  // A mod may list the tools at the session's start, before Open has settled this one.
  if (std::optional<Tool> first = skills->MakeTool(on.session())) {
    first->gives_way = true;
    on.Tool(std::move(*first));
  }
  on.Event<SessionOpen>(std::bind_front(&Skills::Open, skills));
  on.Event<PostToolBatch>(std::bind_front(&Skills::AfterBatch, skills));
  if (has_any) on.Event<TurnStart>(std::bind_front(&Skills::RewordListing, skills));
  if (has_any) on.Event<UiInvalidate>(std::bind_front(&Skills::ForgetWording, skills));
  if (has_any) on.Event<ToolCheck>(std::bind_front(&Skills::Check, skills));
  if (on.session().agent) {
    on.Event<PostCompact>(NoteCompaction);
  } else {
    on.Event<SessionStart>(std::bind_front(&Skills::AfterCompaction, skills));
  }
}

}  // namespace modrail::mods::commands
