#include "cli/terminal/raw_mode.hpp"

#include <termios.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <string_view>

#include "cli/terminal/style.hpp"

namespace modrail::cli {
namespace {

constexpr std::array kDeadlySignals{SIGABRT, SIGALRM, SIGBUS,  SIGFPE,  SIGHUP,
                                    SIGILL,  SIGINT,  SIGPIPE, SIGQUIT, SIGSEGV,
                                    SIGTERM, SIGTRAP, SIGUSR1, SIGUSR2, SIGXCPU};

// A signal's handler reads these.
std::atomic<bool> is_raw = false;
std::atomic<bool> marks_pastes = false;
termios found_settings;

void SendPasteCode(std::string_view code) {
  if (marks_pastes) (void)!write(STDERR_FILENO, code.data(), code.size());
}

void RestoreAndDie(int number) {
  RawMode::Leave();
  std::signal(number, SIG_DFL);
  std::raise(number);
}

// A signal that someone else handles or ignores is left to them.
void ReplaceHandlers(void (*from)(int), void (*to)(int)) {
  for (const int number : kDeadlySignals) {
    struct sigaction present{};
    if (sigaction(number, nullptr, &present) == 0 && present.sa_handler == from)
      std::signal(number, to);
  }
}

}  // namespace

RawMode::RawMode() {
  // In the background this stops the process, until the settings are no longer the shell's own.
  tcdrain(STDIN_FILENO);
  marks_pastes = CanRedraw();
  is_raw = tcgetattr(STDIN_FILENO, &found_settings) == 0;
  ReplaceHandlers(SIG_DFL, RestoreAndDie);
  Enter();
}

RawMode::~RawMode() {
  Leave();
  is_raw = false;
  ReplaceHandlers(RestoreAndDie, SIG_DFL);
}

void RawMode::Leave() {
  // In the background the settings are the shell's.
  const pid_t foreground = tcgetpgrp(STDIN_FILENO);
  if (!is_raw || (foreground > 0 && foreground != getpgrp())) return;
  SendPasteCode("\x1b[?2004l");
  tcsetattr(STDIN_FILENO, TCSANOW, &found_settings);
}

void RawMode::Enter() {
  if (!is_raw) return;
  termios settings = found_settings;
  settings.c_lflag &= ~(ICANON | ECHO | IEXTEN);
  settings.c_iflag &= ~(ICRNL | INLCR | IGNCR);
  // As a signal, Ctrl-C could overtake the keys before it, or be overtaken by those after it.
  settings.c_cc[VINTR] = _POSIX_VDISABLE;
  settings.c_cc[VMIN] = 1;
  settings.c_cc[VTIME] = 0;
  tcsetattr(STDIN_FILENO, TCSANOW, &settings);
  SendPasteCode("\x1b[?2004h");
}

}  // namespace modrail::cli
