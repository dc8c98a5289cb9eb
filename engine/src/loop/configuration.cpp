#include "engine/src/loop/configuration.hpp"

#include "engine/src/loop/offering.hpp"
#include "engine/src/session/attachments.hpp"
#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"

namespace modrail::engine {
namespace {

using Sections = std::vector<PromptSection>;

// The id of the instructions once a mod has changed them: they are then a block of context alone.
constexpr std::string_view kMovedInstructions = "claudeMd:moved";

bool IsShapedByMods(const Leg& leg) {
  return Rewords(leg, PromptCompose::kName) || Rewords(leg, PromptSectionText::kName) ||
         Rewords(leg, PromptContext::kName);
}

PromptSection* FindSection(Sections& sections, std::string_view id) {
  const auto found = std::ranges::find(sections, id, &PromptSection::id);
  return found == sections.end() ? nullptr : &*found;
}

std::string JoinedPrompt(std::vector<std::string> texts, const SessionSettings& settings) {
  if (settings.system_prompt) texts.push_back(*settings.system_prompt);
  std::string system;
  for (const std::string& text : texts) system.append(system.empty() ? "" : "\n\n").append(text);
  return system;
}

std::string JoinedPrompt(const Sections& sections, const SessionSettings& settings) {
  std::vector<std::string> texts;
  for (const PromptSection& section : sections) {
    if (!section.text.empty()) texts.push_back(section.text);
  }
  return JoinedPrompt(std::move(texts), settings);
}

// The shared sections come first. An empty one only holds a place, for the text that has its id.
Sections InOrder(const Sections& assembled) {
  Sections sections;
  for (const SectionScope scope : {SectionScope::kShared, SectionScope::kSession}) {
    for (const PromptSection& section : assembled) {
      if (section.scope != scope) continue;
      PromptSection* earlier = FindSection(sections, section.id);
      if (earlier != nullptr && earlier->text.empty()) {
        *earlier = section;
      } else if (earlier == nullptr || !section.text.empty()) {
        sections.push_back(section);
      }
    }
  }
  return sections;
}

std::int64_t TokensOfText(const std::string& text) {
  constexpr std::int64_t kBytesPerUsualToken = 4;
  return (std::ssize(text) + kBytesPerUsualToken - 1) / kBytesPerUsualToken;
}

std::optional<std::vector<PartSize>> SizesOfFiles(const std::vector<InstructionFile>& files) {
  if (files.empty()) return std::nullopt;
  std::vector<PartSize> sizes;
  sizes.reserve(files.size());
  for (const InstructionFile& file : files)
    sizes.push_back({file.path, TokensOfText(file.content), file.kind});
  return sizes;
}

Task<> Assemble(kernel::Scope scope, SessionConfigured& configured) {
  Leg& leg = Leg::Of(scope);
  const SessionSettings& settings = leg.state().settings;
  PromptParts parts = (co_await kernel::Ask(scope, PromptAssemble{settings.root})).answer;
  parts.sections = InOrder(parts.sections);
  configured.instructions = SizesOfFiles(parts.instruction_files);
  if (!IsShapedByMods(leg)) {
    configured.system = JoinedPrompt(parts.sections, settings);
    configured.parts.reset();
    leg.wiring().prompt.assembled = std::move(parts);
    co_return;
  }
  PromptSection* instructions = FindSection(parts.sections, kInstructionsName);
  if (instructions != nullptr && configured.parts &&
      FindSection(configured.parts->sections, kMovedInstructions) != nullptr)
    instructions->id = kMovedInstructions;
  // The mods have their say before the next step.
  if (configured.system.empty()) configured.system = JoinedPrompt(parts.sections, settings);
  configured.parts = std::move(parts);
}

// Gives the digest of what the parts are assembled for by now.
std::string NoteAssembly(Leg& leg) {
  const SessionSettings& settings = leg.state().settings;
  PromptNotes& notes = leg.wiring().prompt;
  const std::string digest =
      ShortDigest({settings.root, settings.system_prompt.value_or(""), DumpJson(notes.mods)});
  notes.assembled_version = InvalidationsOf(leg.state(), PromptAssemble::kName);
  return notes.assembled_version == 0 ? digest
                                      : ShortDigest({digest, Concat(notes.assembled_version)});
}

bool ArePartsStale(const Leg& leg) {
  return leg.wiring().prompt.assembled_version !=
         InvalidationsOf(leg.state(), PromptAssemble::kName);
}

Task<> Reassemble(kernel::Scope scope) {
  Leg& leg = Leg::Of(scope);
  SessionConfigured configured = leg.state().configuration;
  configured.digest = NoteAssembly(leg);
  co_await Assemble(scope, configured);
  leg.wiring().prompt.reworded.reset();
  leg.wiring().prompt.composed_for_run.reset();
  leg.journal().Write(std::move(configured));
}

// Where no mod shapes the prompt and an earlier opening assembled it, only its whole is known.
PromptParts PartsOfPrompt(const Leg& leg) {
  const SessionConfigured& configured = leg.state().configuration;
  if (configured.parts) return *configured.parts;
  return leg.wiring().prompt.assembled.value_or(PromptParts{{{"system", configured.system}}});
}

Task<Sections> Reword(kernel::Scope scope) {
  Sections sections;
  PromptParts parts = PartsOfPrompt(Leg::Of(scope));
  for (int index = 0; PromptSection & section : parts.sections) {
    if (section.id == kMovedInstructions) continue;
    PromptSectionText event{section.id};
    if (!section.text.empty()) event.text = section.text;
    const kernel::Scope place = scope.Extended(Concat("/section", ++index));
    section.text = (co_await AskForWording(place, std::move(event))).text.value_or("");
    if (!section.text.empty()) sections.push_back(std::move(section));
  }
  co_return sections;
}

PromptCompose ComposeEvent(const Leg& leg, const std::vector<ToolDefinition>& tools) {
  const SessionSettings& settings = leg.state().settings;
  PromptCompose event{.cwd = settings.root,
                      .model = settings.model,
                      .output_style = PartsOfPrompt(leg).output_style};
  for (const ToolDefinition& tool : tools) event.tools.push_back(tool.name);
  if (!leg.root().state().settings.surface) event.traits.emplace_back("print");
  return event;
}

Task<Sections> Compose(kernel::Scope scope, PromptCompose event, Sections beneath) {
  const auto raised = co_await kernel::Ask(std::move(scope), std::move(event),
                                           PromptCompose::Answer::From(beneath));
  co_return raised.answer.Named();
}

// A mod's variables cannot be watched, so each prompt counts as a change.
bool IsPromptStale(const Leg& leg) {
  const PromptNotes& notes = leg.wiring().prompt;
  return leg.state().configuration.parts &&
         (notes.composed_for_run != leg.state().runs ||
          notes.composed_version != notes.VersionOfInputs(leg.state()));
}

Task<std::string> Recompose(kernel::Scope scope, const std::vector<ToolDefinition>& tools) {
  Leg& leg = Leg::Of(scope);
  PromptNotes& notes = leg.wiring().prompt;
  if (!notes.reworded || notes.composed_version != notes.VersionOfInputs(leg.state()))
    notes.reworded = co_await Reword(scope);
  const Sections sections = co_await Compose(scope, ComposeEvent(leg, tools), *notes.reworded);
  notes.composed_for_run = leg.state().runs;
  notes.composed_version = notes.VersionOfInputs(leg.state());
  co_return JoinedPrompt(sections, leg.state().settings);
}

// Whether an earlier leg has made this step's request, which another prompt would have to repeat.
bool HasAskedModel(const SessionState& state, Key step, Key composing) {
  return std::ranges::any_of(state.effects, [&](const auto& effect) {
    const Key key(effect.first);
    return !effect.second.subject.empty() && key.IsAtOrBeneath(step) &&
           !key.IsAtOrBeneath(composing);
  });
}

// A mod that changes the files alone means their block to follow.
void FollowFiles(const PromptContext& given, const std::string& root,
                 PromptContext::Answer& answer) {
  if (!answer.instruction_files || answer.instruction_files == given.instruction_files) return;
  const std::string text = RenderInstructions(*answer.instruction_files, root);
  const auto block = std::ranges::find(answer.blocks, kInstructionsName, &ContextBlock::name);
  if (block == answer.blocks.end() && given.blocks.empty()) {
    answer.blocks.insert(answer.blocks.begin(), {std::string(kInstructionsName), text});
  } else if (block != answer.blocks.end() && std::ranges::count(given.blocks, *block) != 0) {
    block->text = text;
  }
}

// Instructions that the mods leave as they are stay in the system prompt, and are not sent twice.
Task<std::vector<ContextBlock>> AskForBlocks(kernel::Scope scope) {
  Leg& leg = Leg::Of(scope);
  SessionConfigured configured = leg.state().configuration;
  PromptSection* kept = FindSection(configured.parts->sections, kInstructionsName);
  const PromptSection* instructions =
      kept != nullptr ? kept : FindSection(configured.parts->sections, kMovedInstructions);
  PromptContext given{.instruction_files = configured.parts->instruction_files};
  if (instructions != nullptr)
    given.blocks.push_back({std::string(kInstructionsName), instructions->text});
  PromptContext::Answer answer = co_await AskForWording(scope, given);
  FollowFiles(given, leg.state().settings.root, answer);
  if (kept != nullptr && std::erase(answer.blocks, given.blocks.front()) == 0) {
    kept->id = kMovedInstructions;
    leg.journal().Write(std::move(configured));
  }
  co_return answer.blocks;
}

}  // namespace

// The parts of the system prompt stay as first assembled unless the settings or the mods change,
// because a changed prefix costs the provider's cache and voids its signatures on earlier thinking.
Task<> Configure(Leg& leg, const kernel::Scope& scope, const std::vector<std::string>& mods) {
  const SessionState& state = leg.state();
  const SessionSettings& settings = state.settings;
  SessionConfigured configured = state.configuration;
  configured.tools = co_await OfferTools(scope);
  leg.wiring().prompt.mods = mods;
  configured.digest = NoteAssembly(leg);
  const bool has_changed = configured.digest != state.configuration.digest;
  if (leg.info().edition < 2 && has_changed) {
    const auto raised = co_await kernel::Ask(scope, PromptCompose{settings.root});
    configured.system = JoinedPrompt(raised.answer.sections, settings);
  } else if (has_changed || IsShapedByMods(leg) != configured.parts.has_value()) {
    co_await Assemble(scope, configured);
  }
  if (configured != state.configuration) leg.journal().Write(std::move(configured));
}

bool NeedsConfiguring(const Leg& leg) {
  return AreToolsStale(leg) || ArePartsStale(leg) || IsPromptStale(leg);
}

Task<> Reconfigure(Leg& leg) {
  const kernel::Scope step = leg.RunStation("step");
  const kernel::Scope composing = step.Extended("/system");
  if (ArePartsStale(leg)) co_await Reassemble(composing.Extended("/parts"));
  SessionConfigured configured = leg.state().configuration;
  if (AreToolsStale(leg)) configured.tools = co_await OfferTools(step);
  if (HasAskedModel(leg.state(), step.key(), composing.key())) {
    leg.journal().Claim(composing.key());
  } else if (IsPromptStale(leg) ||
             (configured.parts && configured.tools != leg.state().configuration.tools)) {
    configured.system = co_await Recompose(composing, configured.tools);
  }
  if (configured != leg.state().configuration) leg.journal().Write(std::move(configured));
}

Task<> AddContextBlocks(kernel::Scope scope, std::vector<std::string>& context) {
  Leg& leg = Leg::Of(scope);
  // The cache is lost anyway, so this is the time to ask for all anew.
  leg.wiring().prompt.reworded.reset();
  leg.wiring().prompt.composed_for_run.reset();
  if (!Rewords(leg, PromptContext::kName) || !leg.state().configuration.parts) co_return;
  scope = scope.Extended("/blocks");
  std::vector<std::string> texts;
  const std::vector<ContextBlock> blocks = co_await AskForBlocks(scope);
  for (const ContextBlock& block : blocks) {
    if (!block.text.empty()) texts.push_back(Concat("# ", block.name, "\n", block.text));
  }
  co_await Attach(scope, texts);
  context.insert(context.begin(), texts.begin(), texts.end());
}

PromptSizes MeasurePrompt(const SessionConfigured& configured) {
  PromptSizes sizes{.system = TokensOfText(configured.system),
                    .instructions = configured.instructions.value_or(std::vector<PartSize>())};
  if (!configured.parts ||
      std::ranges::count(configured.parts->sections, kMovedInstructions, &PromptSection::id) == 0) {
    for (const PartSize& file : sizes.instructions)
      sizes.system -= std::min(sizes.system, file.tokens);
  }
  for (const ToolDefinition& tool : configured.tools) {
    sizes.tools.push_back(
        {tool.name, TokensOfText(tool.name + tool.description + DumpJson(tool.input_schema))});
  }
  return sizes;
}

Task<Result<Json>> RenderPrompt(kernel::Scope scope, PromptRender request) {
  const Leg& leg = Leg::Of(scope);
  PromptCompose event = ComposeEvent(leg, leg.state().configuration.tools);
  event.model = request.model.value_or(event.model);
  event.tools = request.tools.value_or(event.tools);
  event.traits = request.traits.value_or(event.traits);
  if (request.output_style) event.output_style = request.output_style;
  std::optional<Sections> sections = leg.wiring().prompt.reworded;
  if (!sections) sections = co_await Reword(scope);
  co_return ToJson(co_await Compose(scope, std::move(event), *sections));
}

}  // namespace modrail::engine
