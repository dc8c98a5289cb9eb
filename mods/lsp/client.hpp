#pragma once

#include <map>
#include <memory>

#include "modrail/base/clock.hpp"
#include "mods/common/workplace.hpp"
#include "mods/lsp/lsp.hpp"
#include "mods/lsp/positions.hpp"
#include "mods/lsp/watch.hpp"
#include "platform/rpc_peer.hpp"

namespace modrail::mods::lsp {

// The text of a file where the tools act.
Task<Result<Document>> ReadDocument(const SessionInfo& session, std::string path);

// One language server, over all its starts. It lives on the runner's executor, and the process ends
// with it. Each Error names the server and the cause.
class LanguageClient {
 public:
  struct OpenFile {
    Document document;
    std::int64_t version = 0;
    std::int64_t used = 0;   // The higher, the later.
    bool is_judged = false;  // Whether the diagnostics are those of this version.
    // A server may volunteer some, and give others when it is asked.
    Json pushed;
    Json pulled;
    bool is_outdated = false;  // Whether a file that it may include has changed unnoticed.

    Json diagnostics() const;
  };

  LanguageClient(const asio::any_io_executor& executor, Server server)
      : executor_(executor), server_(std::move(server)), changed_(executor) {}
  LanguageClient(const LanguageClient&) = delete;
  LanguageClient& operator=(const LanguageClient&) = delete;
  ~LanguageClient() { Stop(); }

  // Starts it unless it runs, and does not wait. `launch` starts in the project.
  Result<void> Start(std::shared_ptr<environments::Environment> environment,
                     environments::Launch launch);
  // Asks it to exit, so that it removes its temporary files, and waits a moment for that.
  Task<> Dismiss();
  void Stop();
  bool is_running() const { return peer_ && !peer_->ended(); }
  // Why it does not run.
  Error Trouble() const;

  // Tells it what the file holds now, or will once it has started. `was_written` says that the file
  // may be new.
  void Show(const std::string& path, Document document, bool was_written);
  // The same for all other files that it has open, which a command may have changed.
  Task<> Refresh(const SessionInfo& session, std::vector<std::string> except);

  // Tells it of changes to files that it does not have open.
  void NoteChanges(const std::vector<FileChange>& changes);
  // Says that what the file includes may have changed with it.
  void Outdate(const std::string& path);

  // Gives the result. A server that is too slow to start or to answer is ended.
  Task<Result<Json>> Ask(std::string method, Json params);
  // Waits for a bounded time until it has judged these files.
  Task<> AwaitDiagnostics(std::vector<std::string> paths);

  const Server& server() const { return server_; }
  const std::map<std::string, OpenFile>& files() const { return files_; }

 private:
  void TakeGreeting(const Result<Json>& response);
  void Listen(RpcPeer& peer, const Json& message);
  Json AnswerTo(const std::string& method, const Json& params) const;
  void TakeDiagnostics(const std::string& path, const Json& version, const Json& diagnostics,
                       Json OpenFile::* kind);
  void Pull(const std::string& path);
  void PullAllBut(const std::vector<std::string>& paths);
  void Notify(const char* method, Json params);
  void SendText(const std::string& path, bool is_open);
  void Close(const std::string& path);
  Task<> WaitUntil(Duration limit, std::function<bool()> holds);

  asio::any_io_executor executor_;
  Server server_;
  Condition changed_;
  std::shared_ptr<RpcPeer> peer_;
  Clock::Alarm start_alarm_;
  Json folders_;
  std::optional<Json> capabilities_;  // Once it has started.
  std::map<std::string, OpenFile> files_;
  std::int64_t counter_ = 0;
  int starts_ = 0;          // Since it last did any work.
  bool is_silent_ = false;  // Whether it has said nothing since a wait ran out.
  bool is_pulled_ = false;  // Whether it gives diagnostics when it is asked.
  int pulls_ = 0;           // That it has yet to answer.
  bool tells_versions_ = false;
  bool has_news_ = false;  // Whether a file has changed since all were last pulled.
};

// The language of `path`, if it is one of the server's.
std::optional<std::string> LanguageOf(const Server& server, const std::filesystem::path& path);

}  // namespace modrail::mods::lsp
