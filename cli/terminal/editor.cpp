#include "cli/terminal/editor.hpp"

#include <fcntl.h>

#include <array>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <set>
#include <thread>

#include "cli/terminal/cells.hpp"
#include "cli/terminal/libedit.hpp"
#include "modrail/runner.hpp"
#include "platform/files.hpp"

namespace modrail::cli {
namespace {

constexpr int kHistoryEntriesMax = 1000;
// libedit keeps no more than this of a text that it leaves for the history.
constexpr std::size_t kDraftCharactersMax = 1000;

// Each is bound to Ctrl-\ and a letter, which no terminal passes on. The first are by Motion.
constexpr std::array kBoundCommands{L"ed-prev-char",        L"ed-next-char",    L"ed-prev-word",
                                    L"em-next-word",        L"ed-move-to-beg",  L"ed-move-to-end",
                                    L"ed-delete-next-char", L"ed-prev-history", L"ed-next-history",
                                    L"ed-prev-line",        L"ed-next-line"};
constexpr std::size_t kLineUpCommand = 9;
constexpr std::size_t kLineDownCommand = 10;

std::wstring KeysOfCommand(std::size_t index) {
  return {L'\x1c', static_cast<wchar_t>(L'a' + index)};
}

}  // namespace

// libedit asks for keys from deep within its searches and prefixes, so it runs on a thread of its
// own. That moves only while Feed waits for it, so the two never run together. It is given a
// pseudo-terminal, since it edits only on a terminal and changes that one's settings.
class Editor::Library {
 public:
  Library() {
    if (terminal_.get() < 0 || !nowhere_)
      throw ResultError(SystemError("cannot start the line editor", errno));
    const Utf8Locale locale;
    std::FILE* file = nowhere_.get();
    line_ =
        el_init_fd("modrail", file, file, file, terminal_.get(), terminal_.get(), terminal_.get());
    history_ = history_winit();
    if (line_ == nullptr || history_ == nullptr) throw std::bad_alloc();
    Configure();
    std::unique_lock lock(mutex_);
    thread_ = std::thread([this] { Edit(); });
    turn_.wait(lock, [this] { return is_waiting_; });
  }

  ~Library() {
    {
      const std::scoped_lock lock(mutex_);
      is_closing_ = true;
    }
    turn_.notify_all();
    thread_.join();
    el_end(line_);
    history_wend(history_);
  }

  void Feed(std::wstring keys) {
    std::unique_lock lock(mutex_);
    keys_ = std::move(keys);
    next_key_ = 0;
    is_waiting_ = false;
    turn_.notify_all();
    turn_.wait(lock, [this] { return is_waiting_; });
  }

  // Runs `action` as a command of libedit's, which ends a search first. It gives a CC_ code. A
  // prefix that waits for its key takes the first try.
  void Perform(std::function<int(EditLine*)> action) {
    constexpr int kTriesMax = 4;
    action_ = std::move(action);
    for (int tries = 0; action_ && tries < kTriesMax; ++tries) Feed(L"\n");
    action_ = nullptr;
  }

  void Remember(const std::wstring& text) {
    HistEventW event;
    history_w(history_, &event, H_ENTER, text.c_str());
    remembered_.insert(std::hash<std::wstring>()(text));
  }

  bool CanLeaveText() const {
    const std::wstring_view text(line().buffer, line().lastchar);
    return text.size() <= kDraftCharactersMax ||
           remembered_.contains(std::hash<std::wstring_view>()(text));
  }

  bool HasKeysOfVi() const {
    const wchar_t* name = L"";
    el_wget(line_, EL_EDITOR, &name);
    return std::wstring_view(name) == L"vi";
  }

  const LineInfoW& line() const { return *el_wline(line_); }

 private:
  static Library& Of(EditLine* line) {
    void* self = nullptr;
    el_wget(line, EL_CLIENTDATA, &self);
    return *static_cast<Library*>(self);
  }

  static int NextKey(EditLine* line, wchar_t* key) {
    Library& self = Of(line);
    std::unique_lock lock(self.mutex_);
    while (self.next_key_ == self.keys_.size() && !self.is_closing_) {
      self.is_waiting_ = true;
      self.turn_.notify_all();
      self.turn_.wait(lock);
    }
    *key = self.is_closing_ ? L'\0' : self.keys_[self.next_key_++];
    return self.is_closing_ ? 0 : 1;
  }

  static unsigned char RunAction(EditLine* line, wint_t /*key*/) {
    const auto action = std::exchange(Of(line).action_, nullptr);
    return action ? action(line) : CC_NORM;
  }

  // In the second map too, which is that of vi's commands.
  void Bind(const std::wstring& keys, const wchar_t* command) {
    el_wset(line_, EL_BIND, keys.c_str(), command, nullptr);
    el_wset(line_, EL_BIND, L"-a", keys.c_str(), command, nullptr);
  }

  void Configure() {
    HistEventW event;
    history_w(history_, &event, H_SETSIZE, kHistoryEntriesMax);
    history_w(history_, &event, H_SETUNIQUE, 1);
    el_wset(line_, EL_HIST, history_w.Find().value(), history_);
    el_wset(line_, EL_CLIENTDATA, this);
    el_wset(line_, EL_GETCFN, &NextKey);
    el_wset(line_, EL_EDITOR, L"emacs");
    Bind(L"^R", L"em-inc-search-prev");
    Bind(L"^W", L"ed-delete-prev-word");
    el_source(line_, nullptr);
    el_wset(line_, EL_EDITMODE, 1);
    el_wset(line_, EL_ADDFN, L"modrail-action", L"Acts for the program", &RunAction);
    Bind(L"^J", L"modrail-action");
    for (std::size_t index = 0; index < kBoundCommands.size(); ++index)
      Bind(KeysOfCommand(index), kBoundCommands.at(index));
    // It would start another program on the pseudo-terminal.
    el_wset(line_, EL_BIND, L"-a", L"v", L"ed-unassigned", nullptr);
  }

  bool IsClosing() {
    const std::scoped_lock lock(mutex_);
    return is_closing_;
  }

  void Edit() {
    const Utf8Locale locale;
    for (int count = 0; !IsClosing();) el_wgets(line_, &count);
  }

  Descriptor terminal_{posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC)};
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> nowhere_{std::fopen("/dev/null", "r+e"),
                                                           std::fclose};
  EditLine* line_ = nullptr;
  HistoryW* history_ = nullptr;
  std::set<std::size_t> remembered_;  // Hashes.
  std::function<int(EditLine*)> action_;
  std::mutex mutex_;
  std::condition_variable turn_;
  std::wstring keys_;
  std::size_t next_key_ = 0;
  bool is_waiting_ = false;
  bool is_closing_ = false;
  std::thread thread_;
};

Editor::Editor() : library_(std::make_unique<Library>()) {}

Editor::~Editor() = default;

void Editor::Press(std::string_view keys) {
  // Esc alone would swallow the next key, however much later that comes.
  if (keys == "\x1b" && !library_->HasKeysOfVi()) return;
  std::wstring wide = Widened(keys);
  if (wide.find(L'\x12') != std::wstring::npos && !library_->CanLeaveText())
    std::erase(wide, L'\x12');
  if (size() <= kPromptBytesMax) library_->Feed(std::move(wide));
}

void Editor::Move(Motion motion) {
  const LineInfoW& line = library_->line();
  auto command = static_cast<std::size_t>(motion);
  if (motion == Motion::kUp && std::count(line.buffer, line.cursor, L'\n') > 0) {
    command = kLineUpCommand;
  } else if (motion == Motion::kDown && std::count(line.cursor, line.lastchar, L'\n') > 0) {
    command = kLineDownCommand;
  } else if ((motion == Motion::kUp || motion == Motion::kDown) && !library_->CanLeaveText()) {
    return;
  }
  library_->Feed(KeysOfCommand(command));
}

void Editor::Insert(std::string_view text, int replaced) {
  if (size() > kPromptBytesMax) return;
  const std::wstring wide = Widened(text.substr(0, kPromptBytesMax + 1));
  library_->Perform([&](EditLine* line) {
    el_deletestr(line, replaced);
    el_winsertstr(line, wide.c_str());
    return CC_NORM;
  });
}

std::string Editor::Take() {
  std::string text;
  library_->Perform([&text](EditLine* line) {
    text = Narrowed({el_wline(line)->buffer, el_wline(line)->lastchar});
    return CC_FATAL;  // Its word for starting afresh.
  });
  return text;
}

void Editor::Remember(std::string_view text) { library_->Remember(Widened(text)); }

std::size_t Editor::size() const { return library_->line().lastchar - library_->line().buffer; }

std::string Editor::BeforeCursor(std::size_t count_max) const {
  const std::wstring_view text(library_->line().buffer, library_->line().cursor);
  return Narrowed(text.substr(text.size() - std::min(text.size(), count_max)));
}

std::string Editor::AfterCursor(std::size_t count_max) const {
  return Narrowed(
      std::wstring_view(library_->line().cursor, library_->line().lastchar).substr(0, count_max));
}

}  // namespace modrail::cli
