#include "mods/lsp/client.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <set>

#include "environments/piped_peer.hpp"
#include "modrail/base/text.hpp"

namespace modrail::mods::lsp {
namespace {

constexpr std::size_t kOpenFilesMax = 32;
constexpr int kNoSuchMethod = -32601;
constexpr int kContentModified = -32801;
constexpr int kFileCreated = 1;
constexpr int kFileDeleted = 3;

constexpr const char* kClientCapabilities = R"({
  "general": {"positionEncodings": ["utf-16"]},
  "workspace": {"configuration": true, "diagnostics": {"refreshSupport": true}},
  "textDocument": {
    "synchronization": {"didSave": true},
    "publishDiagnostics": {"versionSupport": true},
    "diagnostic": {"dynamicRegistration": true},
    "hover": {"contentFormat": ["markdown", "plaintext"]},
    "documentSymbol": {"hierarchicalDocumentSymbolSupport": true},
    "definition": {}, "implementation": {}, "references": {}, "callHierarchy": {}}})";

Result<std::vector<Json>> ReadFrame(RpcPeer&, std::string_view body) {
  BOOST_OUTCOME_TRY(Json message, ParseJson(body));
  std::vector<Json> messages;
  if (message.is_object()) messages.push_back(std::move(message));
  return messages;
}

Json SectionOf(const Json& settings, const std::string& section) {
  if (settings.contains(section)) return settings[section];
  const Json* found = &settings;
  for (const auto name : absl::StrSplit(section, '.', absl::SkipEmpty()))
    found = &Member(*found, std::string(name));
  return *found;
}

bool RegistersPulling(const Json& params) {
  return std::ranges::any_of(Member(params, "registrations"), [](const Json& each) {
    return StringMember(each, "method") == "textDocument/diagnostic";
  });
}

}  // namespace

Json LanguageClient::OpenFile::diagnostics() const {
  Json all = pulled.is_array() ? pulled : Json::array();
  const std::set<Json> known(all.begin(), all.end());
  for (const Json& each : pushed) {
    if (!known.contains(each)) all.push_back(each);
  }
  return all;
}

Task<Result<Document>> ReadDocument(const SessionInfo& session, std::string path) {
  const auto workplace = Workplace::Of(session);
  environments::AccessFiles<FsRead> read;
  read.event.path = std::move(path);
  read.event.base64 = true;
  read.cwd = "/";
  if (workplace->is_local())
    read.log_files.assign(session.log_files.begin(), session.log_files.end());
  BOOST_OUTCOME_CO_TRY(const std::string base64, co_await workplace->environment->Ask(read));
  std::string bytes;
  absl::Base64Unescape(base64, &bytes);
  co_return Document(bytes);
}

std::optional<std::string> LanguageOf(const Server& server, const std::filesystem::path& path) {
  const std::string name = path.filename();
  for (std::size_t dot = name.find('.'); dot != std::string::npos; dot = name.find('.', dot + 1)) {
    for (const std::string& ending : {name.substr(dot), absl::AsciiStrToLower(name.substr(dot))}) {
      if (server.languages.contains(ending)) return server.languages.at(ending);
    }
  }
  return std::nullopt;
}

Result<void> LanguageClient::Start(std::shared_ptr<environments::Environment> environment,
                                   environments::Launch launch) {
  if (is_running()) return Ok();
  if (starts_ > server_.restarts_max)
    return Error{ErrorCode::kIo, Trouble().message + "; it is not started again in this session"};
  ++starts_;
  const std::filesystem::path folder =
      (std::filesystem::path(launch.directory) / server_.folder / "")
          .lexically_normal()
          .parent_path();
  launch.directory = folder;
  // The peer calls none of these once it has ended, which it does before this client goes.
  RpcPeer::Protocol protocol{.message_bytes_max = JsonLimits().bytes_max,
                             .read = ReadFrame,
                             .listen = std::bind_front(&LanguageClient::Listen, this),
                             .on_end = [this] { changed_.NotifyAll(); },
                             .has_headers = true};
  BOOST_OUTCOME_TRY(peer_, environments::StartPeerIn(executor_, std::move(environment),
                                                     std::move(launch), std::move(protocol)));
  capabilities_.reset();
  is_pulled_ = false;
  files_.clear();
  folders_ = Json::array({{{"uri", UriOf(folder)}, {"name", folder.filename()}}});
  start_alarm_ = Clock::System()->After(executor_, server_.start_timeout, [this] {
    peer_->End(Concat("did not start within ", server_.start_timeout.count(), " ms"));
  });
  // It may not see this process, and would exit if it were told to watch it.
  Json params{{"processId", nullptr},         {"clientInfo", {{"name", "modrail"}}},
              {"rootUri", UriOf(folder)},     {"rootPath", folder},
              {"workspaceFolders", folders_}, {"capabilities", Json::parse(kClientCapabilities)}};
  if (!server_.initialization_options.is_null())
    params["initializationOptions"] = server_.initialization_options;
  peer_->Request({{"method", "initialize"}, {"params", std::move(params)}},
                 std::bind_front(&LanguageClient::TakeGreeting, this));
  return Ok();
}

Task<> LanguageClient::Dismiss() {
  constexpr std::chrono::seconds kPatience{1};
  if (!is_running() || !capabilities_) co_return;
  peer_->Request({{"method", "shutdown"}}, [this](const Result<Json>& response) {
    if (response) peer_->Send({{"method", "exit"}});
  });
  co_await WaitUntil(kPatience, [] { return false; });
}

void LanguageClient::Stop() {
  if (peer_) peer_->End("was let go");
}

Error LanguageClient::Trouble() const {
  const std::string why = peer_ ? peer_->ended().value_or("runs") : "was not started";
  return {ErrorCode::kIo, Concat("the language server ", server_.name, " ", Abbreviate(why, 1500))};
}

void LanguageClient::TakeGreeting(const Result<Json>& response) {
  start_alarm_.reset();
  if (!response) return peer_->End("sent what is no JSON: " + response.error().message);
  if (const Json& error = Member(response.value(), "error"); !error.is_null())
    return peer_->End("refused to start: " + StringMember(error, "message"));
  capabilities_.emplace(Member(Member(response.value(), "result"), "capabilities"));
  is_pulled_ = Member(*capabilities_, "diagnosticProvider").is_object();
  Notify("initialized", Json::object());
  if (!server_.settings.is_null())
    Notify("workspace/didChangeConfiguration", {{"settings", server_.settings}});
  for (const auto& [path, file] : files_) SendText(path, /*is_open=*/false);
  changed_.NotifyAll();
}

void LanguageClient::Listen(RpcPeer& peer, const Json& message) {
  const std::string& method = StringMember(message, "method");
  const Json& params = Member(message, "params");
  if (message.contains("id")) {
    Json answer = AnswerTo(method, params);
    answer["id"] = message["id"];
    peer.Send(std::move(answer));
    const bool begins = method == "client/registerCapability" && RegistersPulling(params);
    if (begins) is_pulled_ = true;
    if (begins || method == "workspace/diagnostic/refresh") PullAllBut({});
  } else if (method == "textDocument/publishDiagnostics") {
    const Json& version = Member(params, "version");
    const Json& diagnostics = Member(params, "diagnostics");
    tells_versions_ = tells_versions_ || version.is_number();
    // That is how it takes leave of a closed file, which may be open again by now.
    if (tells_versions_ && !version.is_number() && diagnostics.empty()) return;
    TakeDiagnostics(PathOfUri(StringMember(params, "uri")).value_or(""), version, diagnostics,
                    &OpenFile::pushed);
  }
}

Json LanguageClient::AnswerTo(const std::string& method, const Json& params) const {
  if (method == "workspace/configuration") {
    Json sections = Json::array();
    for (const Json& item : Member(params, "items"))
      sections.push_back(SectionOf(server_.settings, StringMember(item, "section")));
    return {{"result", std::move(sections)}};
  }
  if (method == "workspace/workspaceFolders") return {{"result", folders_}};
  if (method.starts_with("client/") || method.starts_with("window/") ||
      method.ends_with("/refresh"))
    return {{"result", nullptr}};
  return {{"error", {{"code", kNoSuchMethod}, {"message", "modrail does not serve this"}}}};
}

void LanguageClient::TakeDiagnostics(const std::string& path, const Json& version,
                                     const Json& diagnostics, Json OpenFile::* kind) {
  const auto file = files_.find(path);
  if (file == files_.end() || !diagnostics.is_array() ||
      (version.is_number() && version < file->second.version))
    return;
  file->second.*kind = diagnostics;
  file->second.is_judged = true;
  is_silent_ = false;
  starts_ = 1;
  changed_.NotifyAll();
}

void LanguageClient::Notify(const char* method, Json params) {
  if (capabilities_) peer_->Send({{"method", method}, {"params", std::move(params)}});
}

void LanguageClient::SendText(const std::string& path, bool is_open) {
  if (!capabilities_) return;
  const OpenFile& file = files_.at(path);
  const Json named{{"uri", UriOf(path)}};
  Json versioned{{"uri", UriOf(path)}, {"version", file.version}};
  if (is_open) {
    Notify("textDocument/didChange",
           {{"textDocument", std::move(versioned)},
            {"contentChanges", Json::array({{{"text", file.document.text()}}})}});
  } else {
    versioned["languageId"] = LanguageOf(server_, path).value_or("");
    versioned["text"] = file.document.text();
    Notify("textDocument/didOpen", {{"textDocument", std::move(versioned)}});
  }
  // Some check a file, or those that include it, only when it is saved.
  if (const Json& save = Member(Member(*capabilities_, "textDocumentSync"), "save");
      save == true || save.is_object())
    Notify("textDocument/didSave", {{"textDocument", named}});
  has_news_ = true;
  Pull(path);
}

// An answer is a verdict. What a server volunteers about a new file may be a first, empty guess.
void LanguageClient::Pull(const std::string& path) {
  if (!server_.gives_diagnostics || !is_pulled_ || !files_.contains(path)) return;
  ++pulls_;
  peer_->Request({{"method", "textDocument/diagnostic"},
                  {"params", {{"textDocument", {{"uri", UriOf(path)}}}}}},
                 [this, path, version = files_.at(path).version](const Result<Json>& response) {
                   --pulls_;
                   changed_.NotifyAll();
                   if (response)
                     TakeDiagnostics(path, version,
                                     Member(Member(response.value(), "result"), "items"),
                                     &OpenFile::pulled);
                 });
}

void LanguageClient::PullAllBut(const std::vector<std::string>& paths) {
  for (const auto& [path, file] : files_) {
    if (std::ranges::count(paths, path) == 0) Pull(path);
  }
}

void LanguageClient::Close(const std::string& path) {
  if (files_.erase(path) != 0)
    Notify("textDocument/didClose", {{"textDocument", {{"uri", UriOf(path)}}}});
}

void LanguageClient::Show(const std::string& path, Document document, bool was_written) {
  // Otherwise clangd first judges it by the headers as they were.
  if (files_.contains(path) && files_.at(path).is_outdated && tells_versions_ && !is_pulled_)
    Close(path);
  const bool is_open = files_.contains(path);
  if (!is_open && files_.size() >= kOpenFilesMax) {
    const auto use = [](const auto& each) { return each.second.used; };
    Close(std::string(std::ranges::min_element(files_, {}, use)->first));
  }
  OpenFile& file = files_[path];
  file.used = ++counter_;
  if (is_open && file.document.text() == document.text()) return;
  file = {std::move(document), counter_, counter_};
  if (was_written && !is_open) {
    Notify("workspace/didChangeWatchedFiles",
           {{"changes", Json::array({{{"uri", UriOf(path)}, {"type", kFileCreated}}})}});
  }
  SendText(path, is_open);
}

void LanguageClient::Outdate(const std::string& path) {
  if (files_.contains(path)) files_.at(path).is_outdated = true;
}

// A scan does not tell a new file from a changed one, and servers take the first for both.
void LanguageClient::NoteChanges(const std::vector<FileChange>& changes) {
  Json told = Json::array();
  bool has_source = false;
  for (const FileChange& each : changes) {
    if (files_.contains(each.path) && !each.is_gone) continue;
    told.push_back(
        {{"uri", UriOf(each.path)}, {"type", each.is_gone ? kFileDeleted : kFileCreated}});
    has_source = has_source || LanguageOf(server_, each.path);
  }
  if (told.empty() || !is_running()) return;
  Notify("workspace/didChangeWatchedFiles", {{"changes", std::move(told)}});
  for (auto& [path, file] : files_) file.is_outdated = file.is_outdated || has_source;
}

Task<> LanguageClient::Refresh(const SessionInfo& session, std::vector<std::string> except) {
  std::vector<std::string> paths;
  for (const auto& [path, file] : files_) {
    if (std::ranges::count(except, path) == 0) paths.push_back(path);
  }
  for (const std::string& path : paths) {
    Result<Document> read = co_await ReadDocument(session, path);
    if (!read) {
      Close(path);
    } else if (files_.contains(path) && files_.at(path).document.text() != read.value().text()) {
      Show(path, std::move(read).value(), /*was_written=*/false);
      for (const std::string& each : except) Outdate(each);
    }
  }
}

Task<> LanguageClient::WaitUntil(Duration limit, std::function<bool()> holds) {
  const auto wait = [&]() -> Task<bool> {
    while (is_running() && !holds()) co_await changed_.Wait();
    co_return true;
  };
  co_await Clock::System()->Within(limit, wait());
}

Task<Result<Json>> LanguageClient::Ask(std::string method, Json params) {
  constexpr int kTriesMax = 5;
  constexpr std::chrono::milliseconds kPause{200};
  while (is_running() && !capabilities_) co_await changed_.Wait();
  const auto peer = peer_;
  const Clock::Alarm alarm = Clock::System()->After(executor_, server_.request_timeout, [&] {
    peer->End(
        Concat("did not answer ", method, " within ", server_.request_timeout.count(), " ms"));
  });
  for (int tries = 1;; ++tries) {
    Result<Json> response = co_await peer->Exchange({{"method", method}, {"params", params}});
    if (!response) co_return is_running() ? response.error() : Trouble();
    starts_ = 1;
    const Json& error = Member(response.value(), "error");
    if (error.is_null())
      co_return boost::outcome_v2::success(std::move(response.value()["result"]));
    // That is what a server says while it loads the project.
    if (Member(error, "code") != kContentModified || tries == kTriesMax) {
      co_return Error{ErrorCode::kIo,
                      Concat("the language server ", server_.name, " refused ", method, ": ",
                             Abbreviate(StringMember(error, "message"), 1000))};
    }
    co_await Clock::System()->Sleep(kPause * tries);
  }
}

Task<> LanguageClient::AwaitDiagnostics(std::vector<std::string> paths) {
  const auto are_judged = [&] {
    return std::ranges::all_of(paths, [&](const std::string& path) {
      return !files_.contains(path) || files_.at(path).is_judged;
    });
  };
  // A change may have broken the files that use it.
  if (std::exchange(has_news_, false)) PullAllBut(paths);
  // Some say nothing of a file that is as sound as it was, and must not slow down every edit.
  co_await WaitUntil(server_.diagnostics_timeout / (is_silent_ ? 10 : 1), are_judged);
  if (!are_judged()) is_silent_ = true;
  if (!is_silent_ && pulls_ > 0)
    co_await WaitUntil(server_.diagnostics_timeout / 5, [this] { return pulls_ == 0; });
}

}  // namespace modrail::mods::lsp
