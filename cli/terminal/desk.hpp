#pragma once

// What the mods of a session may use of the terminal, and what they are told of the person there.

#include <deque>
#include <functional>
#include <optional>

#include "cli/terminal/editor.hpp"
#include "modrail/runner.hpp"

namespace modrail::cli {

// It outlasts the sessions that it serves. Use it on the runner's one thread.
class Desk {
 public:
  explicit Desk(asio::any_io_executor executor) : executor_(std::move(executor)) {}

  // `session` must outlive all that follows.
  void Attach(std::optional<Session>& session) { session_ = &session; }
  // Serves the host events of the prompt loop, once OpenLine was called.
  void Serve(Registrar& on);

  // For the prompt loop, before its first session is opened.
  void OpenLine() { editor_.emplace(); }
  Editor& editor() { return *editor_; }
  // It is called when a mod has changed the line, or has added to `commands`.
  void OnChange(std::function<void()> listener) { listener_ = std::move(listener); }
  // The loop's own that mods have asked for, as they would be typed.
  std::deque<std::string>& commands() { return commands_; }
  // Among those, it stands for a reload that nobody has asked for, which the loop may leave out.
  static constexpr const char* kOptionChanged = "option changed";

  // Tells the mods that the session waits for an answer, and raises `notification` if it goes on
  // waiting for as long as the result lives.
  Clock::Alarm BeginQuestion(std::string waiting_for, Notification notification);
  void EndQuestion();
  // Raises the Notification of an idle prompt, unless the result is dropped or a line is begun.
  Clock::Alarm BeginIdleness();

 private:
  void Tell(const auto& event) {
    if (session_ != nullptr && *session_) (*session_)->Interject(event);
  }
  // Nothing if no handler waits for a Notification.
  std::optional<std::chrono::milliseconds> IdleDelay();
  PromptDraft Draft() const;
  PromptDraft Fill(const PromptFill& event);
  Result<Observed> Queue(const UiCommand& event);

  asio::any_io_executor executor_;
  std::optional<Session>* session_ = nullptr;
  std::optional<Editor> editor_;
  std::function<void()> listener_;
  std::deque<std::string> commands_;
  std::optional<std::chrono::milliseconds> idle_delay_;
};

}  // namespace modrail::cli
