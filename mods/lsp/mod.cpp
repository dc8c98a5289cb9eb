#include <algorithm>

#include "modrail/base/text.hpp"
#include "mods/common/credentials.hpp"
#include "mods/lsp/diagnostics.hpp"
#include "mods/lsp/lsp.hpp"
#include "mods/lsp/query.hpp"
#include "mods/lsp/sight.hpp"

namespace modrail::mods::lsp {
namespace {

// The servers of a session, which its subagents share.
struct SharedLanguageServers {
  std::string owner;  // The session whose close ends them.
  std::map<std::string, std::unique_ptr<LanguageClient>> clients;
  ProjectWatch watch;
  std::set<std::string> troubles;  // Those that the user has been told of.
};

class LanguageTools {
 public:
  LanguageTools(const SessionInfo& session, std::shared_ptr<const Setup> setup)
      : setup_(std::move(setup)),
        workplace_(Workplace::Of(session)),
        shared_(session.Shared<SharedLanguageServers>()) {}

  void Normalize(Json& input, const std::filesystem::path& cwd) const {
    input["filePath"] = FullPath(StringMember(input, "filePath"), cwd);
  }

  Task<ToolResult> Run(Host& host, const ToolInvocation& call) {
    Result<ToolResult> result = co_await Answer(host, call.input);
    co_return result ? std::move(result).value() : ToolResult::Failure(result.error().message);
  }

  // Whether there is an effect follows from the events alone, so that a replay has the same. From
  // the first edit on, each step has one, since diagnostics may come late.
  Task<Feedback> AfterBatch(Host& host, const PostToolBatch& batch, Next<PostToolBatch> next) {
    Feedback feedback = co_await next(batch);
    const std::vector<std::string> written = WrittenBy(batch, host.cwd());
    if (std::ranges::any_of(batch.tool_calls,
                            std::bind_front(&LanguageTools::MayChangeUnseen, this)))
      shared_->watch.Doubt();
    has_written_ = has_written_ || !written.empty();
    if (!has_written_) co_return feedback;
    const rules::Policy policy = co_await setup_->policy_of(host);
    const auto look = [&] { return Diagnose(host, policy, written); };
    const Result<Json> found = co_await host.Perform({"lsp.diagnostics", written, true, look});
    if (!found) co_return feedback;
    for (const Json& trouble : Member(found.value(), "troubles"))
      (void)co_await host.Log(trouble, Severity::kWarning);
    if (const std::string& text = StringMember(found.value(), "text"); !text.empty())
      feedback.context.push_back(text);
    co_return feedback;
  }

  Task<PromptSubmit::Answer> Submit(Host&, const PromptSubmit& event,
                                    Next<PromptSubmit> next) const {
    shared_->watch.Doubt();
    co_return co_await next(event);
  }

  Task<Observed> End(Host&, const SessionClose& event, Next<SessionClose> next) const {
    std::vector<Task<>> dismissals;
    for (const auto& [name, client] : shared_->clients) {
      if (event.goes_on != true) dismissals.push_back(client->Dismiss());
    }
    if (!dismissals.empty()) co_await WhenAll(std::move(dismissals));
    co_return co_await next(event);
  }

 private:
  bool MayChangeUnseen(const PostToolBatch::Call& call) const {
    if (call.tool != "Write" && call.tool != "Edit")
      return call.tool != "Read" && call.tool != "Glob" && call.tool != "Grep" &&
             call.tool != "LSP";
    const Server* server = ServerFor(StringMember(call.input, "file_path"));
    return server == nullptr || !server->gives_diagnostics;
  }

  Task<> TellOfChanges(const Host& host, const std::vector<std::string>& written) const {
    std::vector<FileChange> changes =
        co_await shared_->watch.Look(*workplace_->environment, workplace_->RootFor(host.session()));
    std::erase_if(changes, [&](const FileChange& each) {
      return std::ranges::count(written, each.path) != 0;
    });
    for (const auto& [name, client] : shared_->clients) client->NoteChanges(changes);
  }
  std::string FullPath(const std::string& path, const std::filesystem::path& cwd) const {
    const std::string& home = workplace_->layout.home;
    const bool from_home = !home.empty() && path.starts_with("~/");
    return (cwd / (from_home ? home + path.substr(1) : path)).lexically_normal();
  }

  const Server* ServerFor(const std::string& path) const {
    const auto found = std::ranges::find_if(
        setup_->servers, [&](const Server& each) { return LanguageOf(each, path).has_value(); });
    return found == setup_->servers.end() ? nullptr : &*found;
  }

  std::vector<std::string> WrittenBy(const PostToolBatch& batch,
                                     const std::filesystem::path& cwd) const {
    std::set<std::string> paths;
    for (const PostToolBatch::Call& call : batch.tool_calls) {
      if ((call.tool != "Write" && call.tool != "Edit") || call.reply.is_error) continue;
      const std::string path = FullPath(StringMember(call.input, "file_path"), cwd);
      if (const Server* server = ServerFor(path); server != nullptr && server->gives_diagnostics)
        paths.insert(path);
    }
    return {paths.begin(), paths.end()};
  }

  Task<Result<LanguageClient*>> Started(const Host& host, const Server& server) const {
    const auto executor = co_await asio::this_coro::executor;
    std::unique_ptr<LanguageClient>& client = shared_->clients[server.name];
    if (!client) client = std::make_unique<LanguageClient>(executor, server);
    if (client->is_running()) co_return client.get();
    Command command = server.command;
    command.environment["CLAUDE_PROJECT_DIR"] = command.directory =
        workplace_->RootFor(host.session());
    WithholdCredentials(host, setup_->env, setup_->client_keys, command);
    BOOST_OUTCOME_CO_TRY(client->Start(workplace_->environment,
                                       workplace_->LaunchOf(shared_->owner, std::move(command))));
    co_return client.get();
  }

  Task<Result<ToolResult>> Answer(Host& host, const Json& input) {
    const std::string& path = StringMember(input, "filePath");
    const Server* server = ServerFor(path);
    if (server == nullptr)
      co_return ToolResult::Success("No language server is configured for a file like " + path);
    const rules::Policy policy = co_await setup_->policy_of(host);
    // A rule that denies all of Read names no path, and so has not stopped this call.
    if (std::ranges::any_of(policy.deny, [](const rules::Rule& rule) {
          return rule.is_bare() && rule.NamesTool("Read");
        }))
      co_return Error{ErrorCode::kRefused, "a rule denies all reading"};
    BOOST_OUTCOME_CO_TRY(Document document, co_await ReadDocument(host.session(), path));
    BOOST_OUTCOME_CO_TRY(LanguageClient * client, co_await Started(host, *server));
    touched_.insert(path);
    co_await TellOfChanges(host, {});
    co_return co_await AnswerQuery(host, *client, policy, input, std::move(document));
  }

  // Gives the server its share of the files, and notes in `troubles` what is new of its failures.
  Task<> Consult(Host& host, const Server& server, std::vector<std::string> paths, Json& troubles) {
    std::erase_if(paths, [&](const std::string& path) { return ServerFor(path) != &server; });
    if (paths.empty()) co_return;
    const Result<LanguageClient*> started = co_await Started(host, server);
    if (!started) co_return Note(started.error(), troubles);
    LanguageClient& client = *started.value();
    co_await TellOfChanges(host, paths);
    co_await client.Refresh(host.session(), paths);
    for (const std::string& path : paths) {
      if (paths.size() > 1) client.Outdate(path);
      Result<Document> read = co_await ReadDocument(host.session(), path);
      if (read) client.Show(path, std::move(read).value(), /*was_written=*/true);
      touched_.insert(path);
    }
    co_await client.AwaitDiagnostics(paths);
    if (!client.is_running()) Note(client.Trouble(), troubles);
  }

  void Note(const Error& error, Json& troubles) const {
    if (shared_->troubles.insert(error.message).second)
      troubles.push_back("no diagnostics: " + error.message);
  }

  std::map<std::string, std::vector<std::string>> TakeNews(const Host& host) {
    std::map<std::string, std::vector<std::string>> by_path;
    for (const auto& [name, client] : shared_->clients) {
      for (const auto& [path, file] : client->files()) {
        if (!client->server().gives_diagnostics || !file.is_judged || !touched_.contains(path))
          continue;
        auto lines = news_.Take(path, ShortPath(path, host.cwd()), file, host.secrets());
        if (!lines.empty()) by_path[path] = std::move(lines);
      }
    }
    return by_path;
  }

  Task<Result<Json>> Diagnose(Host& host, const rules::Policy& policy,
                              const std::vector<std::string>& written) {
    Json troubles = Json::array();
    std::vector<Task<>> consultations;
    consultations.reserve(setup_->servers.size());
    for (const Server& server : setup_->servers)
      consultations.push_back(Consult(host, server, written, troubles));
    co_await WhenAll(std::move(consultations));
    const auto by_path = TakeNews(host);
    std::set<std::string> paths;
    for (const auto& [path, lines] : by_path) paths.insert(path);
    BOOST_OUTCOME_CO_TRY(const Sights sights,
                         co_await SightsOf(host.session(), policy, host.cwd(), std::move(paths)));
    std::vector<std::vector<std::string>> shown;
    for (const auto& [path, lines] : by_path) {
      if (sights.at(path) == Sight::kWhole) shown.push_back(lines);
    }
    co_return Json{{"text", NewsInWords(shown)}, {"troubles", std::move(troubles)}};
  }

  std::shared_ptr<const Setup> setup_;
  std::shared_ptr<Workplace> workplace_;
  std::shared_ptr<SharedLanguageServers> shared_;
  std::set<std::string> touched_;  // The files that this conversation has written or asked about.
  DiagnosticNews news_;
  bool has_written_ = false;
};

void RegisterLanguageTools(const std::shared_ptr<const Setup>& setup, Registrar& on, const Json&) {
  const SessionInfo& session = on.session();
  if (session.edition < 2) return;
  if (const auto shared = session.Shared<SharedLanguageServers>(); shared->owner.empty()) {
    shared->owner = session.id;
    on.Keep(std::shared_ptr<void>(nullptr, [shared](void*) {
      for (const auto& [name, client] : shared->clients) client->Stop();
    }));
  }
  const auto tools = std::make_shared<LanguageTools>(session, setup);
  Tool tool = LspTool();
  for (const Server& server : setup->servers) {
    for (const auto& [extension, language] : server.languages) tool.description += " *" + extension;
  }
  tool.normalize = std::bind_front(&LanguageTools::Normalize, tools);
  tool.run = std::bind_front(&LanguageTools::Run, tools);
  on.Tool(std::move(tool));
  on.Event<PostToolBatch>(std::bind_front(&LanguageTools::AfterBatch, tools));
  on.Event<PromptSubmit>(std::bind_front(&LanguageTools::Submit, tools));
  if (session.Shared<SharedLanguageServers>()->owner == session.id)
    on.Event<SessionClose>(std::bind_front(&LanguageTools::End, tools));
}

}  // namespace

Mod MakeMod(Setup setup) {
  return {"builtin-lsp",
          std::bind_front(RegisterLanguageTools, std::make_shared<const Setup>(std::move(setup)))};
}

}  // namespace modrail::mods::lsp
