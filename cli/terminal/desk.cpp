#include "cli/terminal/desk.hpp"

#include <cstdio>

#include "cli/terminal/style.hpp"
#include "modrail/base/text.hpp"
#include "modrail/mods/configuration.hpp"
#include "platform/terminal.hpp"

namespace modrail::cli {
namespace {

constexpr std::chrono::milliseconds kUsualIdleDelay{60'000};
constexpr std::chrono::milliseconds kUnansweredDelay{6'000};
constexpr std::size_t kQueuedCommandsMax = 100;

// Claude Code keeps it among its own notes.
std::chrono::milliseconds ReadIdleDelay() {
  const mods::Places places = mods::Places::FromEnvironment();
  const Result<Json> notes = mods::ReadSettingsFile(
      places.claude_state.empty() ? places.home / ".claude.json" : places.claude_state);
  const Json given = notes ? Member(notes.value(), "messageIdleNotifThresholdMs") : Json();
  if (!given.is_number()) return kUsualIdleDelay;
  return std::chrono::milliseconds(std::llround(std::clamp(given.get<double>(), 0.0, 1e9)));
}

bool HearsNotifications(const Listener& listener) {
  return listener.pattern == Notification::kName || listener.pattern == "classic.*" ||
         listener.pattern == "*";
}

// Many terminals show the first code as a notification. The others at least ring.
Result<Observed> RingTerminal(const UiNotify& event) {
  if (!CanRedraw()) return Error{ErrorCode::kRefused, "the terminal takes no control codes"};
  const std::string text = Concat("modrail: ", event.title ? *event.title + ": " : "", event.text);
  (void)std::fputs(Concat("\x1b]9;", OneLine(text, 500), "\a\a").c_str(), stderr);
  return Observed();
}

template <class E, class F>
void ServeAtOnce(Registrar& on, F function) {
  on.Serve<E>(
      [function](const E& event, const std::filesystem::path&) -> Task<Result<typename E::Value>> {
        co_return function(event);
      });
}

}  // namespace

void Desk::Serve(Registrar& on) {
  if (!editor_) return;
  ServeAtOnce<PromptRead>(on, [this](const PromptRead&) { return Draft(); });
  ServeAtOnce<PromptFill>(on, std::bind_front(&Desk::Fill, this));
  ServeAtOnce<UiCommand>(on, std::bind_front(&Desk::Queue, this));
  ServeAtOnce<UiNotify>(on, RingTerminal);
}

PromptDraft Desk::Draft() const {
  const std::string before = editor_->BeforeCursor(editor_->size());
  return {before + editor_->AfterCursor(editor_->size()), std::ssize(before)};
}

PromptDraft Desk::Fill(const PromptFill& event) {
  const std::string old = event.mode == "insert" ? "" : editor_->Take();
  editor_->Insert(event.mode == "append" ? old + event.text : event.text);
  if (listener_) listener_();
  return Draft();
}

Result<Observed> Desk::Queue(const UiCommand& event) {
  const std::string name = event.command == "reload-skills" ? "reload-plugins" : event.command;
  if ((name != "exit" && name != "quit" && name != "reload-plugins") ||
      commands_.size() >= kQueuedCommandsMax)
    return Error{ErrorCode::kRefused, "the prompt loop does not run that for a mod"};
  const std::string line = event.origin == "builtin-settings" ? kOptionChanged : "/" + name;
  if (std::ranges::count(commands_, line) == 0) commands_.push_back(line);
  if (listener_) listener_();
  return Observed();
}

std::optional<std::chrono::milliseconds> Desk::IdleDelay() {
  if (session_ == nullptr || !*session_ ||
      std::ranges::none_of((*session_)->Listeners(), HearsNotifications))
    return std::nullopt;
  if (!idle_delay_) idle_delay_ = ReadIdleDelay();
  return idle_delay_;
}

Clock::Alarm Desk::BeginQuestion(std::string waiting_for, Notification notification) {
  Tell(SessionActivity{"waiting", std::move(waiting_for)});
  const auto delay = IdleDelay();
  if (!delay) return {};
  return Clock::System()->After(
      executor_, std::min(*delay, kUnansweredDelay),
      [this, notification = std::move(notification)] { Tell(notification); });
}

void Desk::EndQuestion() {
  if (session_ != nullptr && *session_)
    Tell(SessionActivity{(*session_)->state().run_open() ? "busy" : "idle"});
}

Clock::Alarm Desk::BeginIdleness() {
  const auto delay = IdleDelay();
  if (!delay) return {};
  return Clock::System()->After(executor_, *delay, [this] {
    if (editor_->size() == 0)
      Tell(Notification{"modrail is waiting for your input", "idle_prompt"});
  });
}

}  // namespace modrail::cli
