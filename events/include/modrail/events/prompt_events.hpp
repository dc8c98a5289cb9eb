#pragma once

// The events that make what a model is told besides the conversation: the system prompt, the tools,
// and the texts that go along with messages.
//
// All are plain values, which own their contents and belong to no thread. A host event that has an
// `Echo` is a built-in mod's question to the others, and that is its value if none of them answers.

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <boost/mp11/list.hpp>

#include "modrail/base/fields.hpp"
#include "modrail/events/host_events.hpp"

namespace modrail {

// Whether a section reads the same in every session.
enum class SectionScope { kShared, kSession };
BOOST_DESCRIBE_ENUM(SectionScope, kShared, kSession)

struct PromptSection {
  std::string id;    // A mod's own is "MOD:NAME".
  std::string text;  // An empty one is not sent.
  SectionScope scope = SectionScope::kSession;
  MODRAIL_FIELDS(PromptSection, id, text, scope)
};

struct OutputStyle {
  std::string name;
  bool is_keeping_coding_instructions = false;
  MODRAIL_FIELDS(OutputStyle, name, is_keeping_coding_instructions)
};

struct InstructionFile {
  std::string path;
  std::string kind;  // "managed", "user", "project" or "local".
  std::string content;
  std::optional<std::string> parent;  // The file that imports it.
  MODRAIL_FIELDS(InstructionFile, path, kind, content, parent)
};

// The id of the section, and the name of the block, that holds the files of instructions.
inline constexpr std::string_view kInstructionsName = "claudeMd";

// The text of that section or block, for the project at `root`.
std::string RenderInstructions(const std::vector<InstructionFile>& files,
                               const std::filesystem::path& root);

// What a system prompt is made from.
struct PromptParts {
  std::vector<PromptSection> sections;
  std::vector<InstructionFile> instruction_files;
  std::optional<OutputStyle> output_style;
  MODRAIL_FIELDS(PromptParts, sections, instruction_files, output_style)
};

// Gathers the parts of the system prompt that stay, once for a session and its set of mods. The
// built-in mods add theirs here.
struct PromptAssemble {
  static constexpr std::string_view kName = "prompt.assemble";
  std::string cwd;
  MODRAIL_FIELDS(PromptAssemble, cwd)

  using Answer = PromptParts;
};

// One of the assembled sections, which a handler may reword. Without a `text` it is left out.
struct PromptSectionText {
  static constexpr std::string_view kName = "prompt.section";
  static constexpr std::array kRewritable{"text"};
  std::string name;
  std::optional<std::string> text;
  MODRAIL_FIELDS(PromptSectionText, name, text)

  struct Answer {
    std::optional<std::string> text;
    MODRAIL_FIELDS(Answer, text)
  };
};

// Gives the section whose text has this digest its id and its scope.
struct SectionLabel {
  std::string digest;
  std::string id;
  SectionScope scope = SectionScope::kSession;
  MODRAIL_FIELDS(SectionLabel, digest, id, scope)
};

// Builds the system prompt: a handler adds to the sections that `next` gives it. It is asked again
// for each prompt, and when state that it has read changes.
struct PromptCompose {
  static constexpr std::string_view kName = "prompt.compose";
  static constexpr std::array kRewritable{"tools", "traits", "output_style"};
  std::string cwd;
  std::string model;
  std::vector<std::string> tools;
  std::vector<std::string> traits;
  std::optional<OutputStyle> output_style;
  MODRAIL_FIELDS(PromptCompose, cwd, model, tools, traits, output_style)

  // Edit `sections` as plain texts, or work with their ids through `Named` and `From`.
  struct Answer {
    std::vector<std::string> sections;
    std::vector<SectionLabel> labels;
    MODRAIL_FIELDS(Answer, sections, labels)

    // A text that has no label gets an id that follows from it.
    std::vector<PromptSection> Named() const;
    static Answer From(const std::vector<PromptSection>& named);
    // Puts `section` in the place of the one that has its id, or else at the end.
    void Set(PromptSection section);
  };
};

struct ContextBlock {
  std::string name;
  std::string text;
  MODRAIL_FIELDS(ContextBlock, name, text)
};

// The blocks of text that go with a conversation's first message, and again after each compaction.
struct PromptContext {
  static constexpr std::string_view kName = "prompt.context";
  static constexpr std::array kRewritable{"blocks", "instruction_files"};
  std::vector<ContextBlock> blocks;
  // Those behind the block "claudeMd". To change them, change that too: see RenderInstructions.
  std::optional<std::vector<InstructionFile>> instruction_files;
  MODRAIL_FIELDS(PromptContext, blocks, instruction_files)

  struct Answer {
    std::vector<ContextBlock> blocks;
    std::optional<std::vector<InstructionFile>> instruction_files;
    MODRAIL_FIELDS(Answer, blocks, instruction_files)
  };
};

// A text that the mod `author` added on `event` is about to go along with a message. Without a
// `text` in the answer it is left out.
struct PromptAttachment {
  static constexpr std::string_view kName = "prompt.attachment";
  static constexpr std::array kRewritable{"text"};
  std::string text;
  std::string author;
  std::string event;
  MODRAIL_FIELDS(PromptAttachment, text, author, event)

  struct Answer {
    std::optional<std::string> text;
    MODRAIL_FIELDS(Answer, text)
  };
};

// Is the model told of this tool? One that is not offered can still be called, under all guards.
struct ToolOffer {
  static constexpr std::string_view kName = "tool.offer";
  std::string tool;
  MODRAIL_FIELDS(ToolOffer, tool)

  struct Answer {
    bool is_offered = true;
    MODRAIL_FIELDS(Answer, is_offered)
  };
};

// The words in which the model is told of a tool of the mod `provider`, and whether it must search
// for the tool first. An answer without `is_deferred` leaves that as it is.
struct ToolDescribe {
  static constexpr std::string_view kName = "tool.describe";
  static constexpr std::array kRewritable{"description", "is_deferred"};
  std::string tool;
  std::string description;
  std::string provider;
  std::optional<bool> is_deferred;
  MODRAIL_FIELDS(ToolDescribe, tool, description, provider, is_deferred)

  struct Answer {
    std::string description;
    std::optional<bool> is_deferred;
    MODRAIL_FIELDS(Answer, description, is_deferred)
  };
};

// Is the model told of this type of subagent, and may it start one? Mods always may.
struct AgentOffer {
  MODRAIL_HOST_EVENT("agent.offer", bool);
  std::string agent;
  std::string description;
  std::string source;  // As in AgentDefinition.
  MODRAIL_FIELDS(AgentOffer, origin, agent, description, source)
  static bool Echo() { return true; }
};

// The text of a skill or a markdown command, as the model is about to get it.
struct SkillPrompt {
  MODRAIL_HOST_EVENT("skill.prompt", std::string);
  static constexpr std::array kRewritable{"text"};
  std::string skill;
  std::string text;
  std::string path;
  std::optional<std::string> source;
  std::optional<std::string> plugin_name;
  Json frontmatter;
  MODRAIL_FIELDS(SkillPrompt, origin, skill, text, path, source, plugin_name, frontmatter)
  std::string Echo() const { return text; }
};

struct MentionedFile {
  std::optional<std::string> path;  // Without one, nothing is read.
  std::vector<std::string> context;
  std::optional<std::int64_t> offset;
  std::optional<std::int64_t> limit;
  MODRAIL_FIELDS(MentionedFile, path, context, offset, limit)
};

// A file that a prompt names after an `@` is about to be read.
struct PromptMention {
  MODRAIL_HOST_EVENT("prompt.mention", MentionedFile);
  static constexpr std::array kRewritable{"path", "offset", "limit"};
  std::string mention;
  std::string path;
  std::optional<std::int64_t> offset;  // The first line and how many, as after "#L10-20".
  std::optional<std::int64_t> limit;
  MODRAIL_FIELDS(PromptMention, origin, mention, path, offset, limit)
  MentionedFile Echo() const { return {path, {}, offset, limit}; }
};

// What the model is told to end a commit's message or a pull request's description with. An empty
// text tells it nothing.
struct AttributionText {
  MODRAIL_HOST_EVENT("attribution.text", std::string);
  static constexpr std::array kRewritable{"text"};
  std::string kind;  // "commit" or "pr".
  std::string text;
  MODRAIL_FIELDS(AttributionText, origin, kind, text)
  std::string Echo() const { return text; }
};

// The sections that `prompt.compose` gives now. What is not set here is the session's. Nothing is
// sent.
struct PromptRender {
  MODRAIL_HOST_EVENT("prompt.render", std::vector<PromptSection>);
  std::optional<std::string> model;
  std::optional<std::vector<std::string>> tools;
  std::optional<std::vector<std::string>> traits;
  std::optional<OutputStyle> output_style;
  MODRAIL_FIELDS(PromptRender, origin, model, tools, traits, output_style)
};

// How much of the context a file of instructions or a tool takes, by estimate.
struct PartSize {
  std::string name;  // A file's is its path.
  std::int64_t tokens = 0;
  std::optional<std::string> kind;  // That of an InstructionFile.
  MODRAIL_FIELDS(PartSize, name, tokens, kind)
};

struct PromptSizes {
  std::int64_t system = 0;  // Without the files of instructions.
  std::vector<PartSize> instructions;
  std::vector<PartSize> tools;
  MODRAIL_FIELDS(PromptSizes, system, instructions, tools)
};

// The estimated tokens of what goes with each request besides the conversation.
struct PromptMeasure {
  MODRAIL_HOST_EVENT("prompt.measure", PromptSizes);
  MODRAIL_FIELDS(PromptMeasure, origin)
};

// Has `event` asked again before the next step, if it is one that makes the system prompt or
// describes the tools.
struct UiInvalidate {
  MODRAIL_HOST_EVENT("ui.invalidate", Observed);
  std::string event;
  MODRAIL_FIELDS(UiInvalidate, origin, event)
};

using PromptEvents =
    boost::mp11::mp_list<PromptAssemble, PromptSectionText, PromptCompose, PromptContext,
                         PromptAttachment, ToolOffer, ToolDescribe, AgentOffer, SkillPrompt,
                         PromptMention, AttributionText, PromptRender, PromptMeasure, UiInvalidate>;

}  // namespace modrail
