#include "modrail/mods/memory.hpp"

#include <re2/re2.h>

#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "modrail/mods/memory_indexes.hpp"
#include "mods/memory/capture.hpp"

namespace modrail::mods {
namespace memory {
namespace {

constexpr const char* kGuide =
    R"(You have a memory that lasts between sessions. Recall from it with memory_search, memory_get and memory_index.
To remember something that will matter later and that the project's files do not say, Write one fact to one .md file in a folder below:

---
name: short-name
description: one line that tells when this is relevant
metadata:
  type: user, feedback, project or reference
---
The fact. Refer to another as [[its-name]].

Then add a line about it to MEMORY.md in the same folder. Correct a memory rather than add a second, and never store a secret.
The folders:)";

constexpr const char* kOptedOut = "Nothing more of this session is written to memory.";

Folders FoldersFor(const std::vector<MemoryLayer>& layers, const SessionInfo& session) {
  std::vector<Folder> folders;
  for (const MemoryLayer& layer : layers) {
    if (!RE2::FullMatch(layer.name, R"([\w-]{1,64})") || layer.path.empty() ||
        std::ranges::count(layers, layer.name, &MemoryLayer::name) > 1)
      throw std::invalid_argument(
          "each layer needs a path, and a name of its own of 1 to 64 letters, digits, _ and -");
    folders.emplace_back(LayerOf(layer, session.principal), session.root);
  }
  return std::make_shared<const std::vector<Folder>>(std::move(folders));
}

// What a principal's own folders stand in for, and stand among.
std::vector<Folder> ForeignFolders(const std::vector<MemoryLayer>& layers,
                                   const SessionInfo& session) {
  std::vector<Folder> folders;
  for (const MemoryLayer& layer : layers) {
    const MemoryLayer own = LayerOf(layer, session.principal);
    if (own == layer) continue;
    folders.emplace_back(layer, session.root);
    folders.emplace_back(MemoryLayer{layer.name, std::filesystem::path(own.path).parent_path()},
                         session.root);
  }
  return folders;
}

// The first edition added it to PromptCompose.
template <class E>
Task<typename E::Answer> AddGuide(const Folders& folders, Host&, const E& event, Next<E> next) {
  typename E::Answer answer = co_await next(event);
  std::string guide(kGuide);
  for (const Folder& folder : *folders)
    guide += Concat("\n- ", folder.layer().name, ": ", folder.path().string(),
                    folder.layer().read_only ? " (read-only)" : "");
  if constexpr (std::is_same_v<E, PromptCompose>) {
    answer.sections.push_back(std::move(guide));
  } else {
    answer.sections.push_back({"memory", std::move(guide)});
  }
  co_return answer;
}

Task<Briefing> AddIndex(const Folders& folders, Host& host, const SessionStart& event,
                        Next<SessionStart> next) {
  Briefing briefing = co_await next(event);
  const Json shown = (co_await host.GetState("shown")).value().value;
  // On resume the model has it already, unless it has changed.
  const auto look = [&] {
    const std::string heads = IndexHeads(*folders);
    return Json(event.source == "resume" && shown == ShortDigest({heads}) ? "" : heads);
  };
  const Result<Json> heads = co_await OnDisk(host, "memory.index", event.source, true, look);
  if (!heads) {
    (void)co_await host.Log("the index of memory is left out: " + heads.error().message,
                            Severity::kWarning);
  } else if (const std::string text = heads.value(); !text.empty()) {
    briefing.context.push_back(text);
    (void)co_await host.SetState("shown", ShortDigest({text}));
  }
  co_return briefing;
}

void AddOptOut(Registrar& on, const std::shared_ptr<Capturer>& capturer) {
  const auto opt_out = [capturer](Host& host) -> Task<ToolResult> {
    const Result<void> recorded = co_await capturer->OptOut(host);
    co_return recorded
        ? ToolResult::Success(kOptedOut)
        : ToolResult::Failure(
              Concat(kOptedOut, " But that could not be recorded: ", recorded.error().message));
  };
  on.Tool(
      {.name = "memory_opt_out",
       .description =
           "Stops this session from writing to memory, for good. Use it only when the user asks.",
       .safe_to_repeat = true,
       .run = [opt_out](Host& host, const ToolInvocation&) { return opt_out(host); }});
  on.Command({"memory", "Stops this session from writing to memory, for good", "off"});
  on.Event<CommandRun>(
      {{"command", "memory"}},
      [opt_out](Host& host, const CommandRun& run, Next<CommandRun>) -> Task<CommandRun::Answer> {
        if (run.args != "off") co_return CommandRun::Refuse("Usage: /memory off");
        const ToolResult result = co_await opt_out(host);
        co_return result.is_error ? CommandRun::Refuse(result.text())
                                  : CommandRun::Answer{result.text()};
      });
}

void Register(Registrar& on, const Json& given) {
  const auto options = FromJson<MemoryOptions>(given, Strictness::kStrict).value();
  const Folders folders = FoldersFor(options.layers, on.session());
  std::vector<std::string> indexes;
  for (const Folder& folder : *folders) indexes.push_back((folder.path() / "MEMORY.md").string());
  on.session().Shared<MemoryIndexes>()->paths = std::move(indexes);
  const auto capturer =
      std::make_shared<Capturer>(folders, ForeignFolders(options.layers, on.session()));
  on.Event<SessionOpen>(
      [capturer, opts_out = !options.capture](Host& host, const SessionOpen& event,
                                              Next<SessionOpen> next) -> Task<Observed> {
        co_await capturer->Open(host, opts_out);
        co_return co_await next(event);
      });
  if (on.session().edition < 2) {
    on.Event<PromptCompose>(std::bind_front(AddGuide<PromptCompose>, folders));
  } else {
    on.Event<PromptAssemble>(std::bind_front(AddGuide<PromptAssemble>, folders));
  }
  on.Event<SessionStart>(std::bind_front(AddIndex, folders));
  on.Event<PreToolUse>({{"tool", {"Write", "Edit", "memory_opt_out"}}},
                       std::bind_front(&Capturer::Permit, capturer));
  on.Event<ToolRun>(std::bind_front(&Capturer::Run, capturer));
  on.Veto(std::bind_front(&Capturer::Veto, capturer));
  for (Tool& tool : RecallTools(folders)) on.Tool(std::move(tool));
  AddOptOut(on, capturer);
}

}  // namespace
}  // namespace memory

MemoryLayer LayerOf(MemoryLayer layer, const std::string& principal) {
  if (principal.empty() || layer.read_only) return layer;
  const std::string folder = (std::filesystem::path(layer.path) / "").parent_path();
  layer.path = Concat(
      folder, "-of/",
      RE2::FullMatch(principal, R"(\w[\w.@-]{0,63})") ? principal : "=" + Sha256({principal}));
  return layer;
}

Mod Memory(const MemoryOptions& options) { return {"memory", memory::Register, ToJson(options)}; }

}  // namespace modrail::mods
