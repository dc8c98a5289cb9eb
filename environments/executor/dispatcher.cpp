#include "environments/executor/dispatcher.hpp"

#include "modrail/base/codec.hpp"

namespace modrail::environments {
namespace {

constexpr int kServerErrorCode = -32000;

}  // namespace

template <class... Request>
void Dispatcher::AddMethods() {
  (methods_.emplace(Request::kMethod, std::bind_front(&Dispatcher::Call<Request>, this)), ...);
}

template <class Request>
Task<Result<Json>> Dispatcher::Call(Json request) {
  BOOST_OUTCOME_CO_TRY(Request decoded, FromJson<Request>(request));
  try {
    BOOST_OUTCOME_CO_TRY(const auto answer, co_await Do(std::move(decoded)));
    co_return ToJson(answer);
  } catch (...) {
    if (IsCancellation(std::current_exception())) throw;
    co_return Error{ErrorCode::kInternal, ExceptionMessage(std::current_exception())};
  }
}

Dispatcher::Dispatcher(asio::any_io_executor executor, std::optional<std::filesystem::path> folder)
    : executor_(std::move(executor)) {
  AddMethods<Hello, Dismiss, RunShell, PeekAtShell, AwaitShell, ReadShell, KillShell, RunProgram,
             EndProcesses, FindProcesses, StartPiped, ReadPiped, WritePiped, KillPiped, UseFiles,
             LookAtPaths, LookWithinReach, ListTree, ReadTree, WriteTree, ScanFiles, ReadContents,
             RestoreFiles, CopyPaths, AccessFiles<FsRead>, AccessFiles<FsWrite>,
             AccessFiles<FsExists>, AccessFiles<FsStat>, AccessFiles<FsList>,
             AccessFiles<FsAncestors>>();
  if (folder) once_.emplace(*folder / "requests");
}

Task<Result<Greeting>> Dispatcher::Do(Hello request) {
  service_.commands().Limit(request.limits, executor_);
  is_dismissed_ = false;
  co_return Greeting{kProtocolVersion, once_ ? once_->instance() : "", is_working()};
}

Task<Result<Done>> Dispatcher::Do(EndProcesses request) {
  if (once_ && !request.session) co_await once_->CancelAll();
  co_return co_await service_.Do(std::move(request));
}

Task<Result<Done>> Dispatcher::Do(Dismiss) {
  is_dismissed_ = true;
  co_return Done();
}

Task<> Dispatcher::EndAll() { (void)co_await Do(EndProcesses()); }

void Dispatcher::Serve(Descriptor from, Descriptor to, std::function<void()> on_end) {
  const auto jobs = std::make_shared<Jobs>();
  RpcPeer::Over(executor_, std::move(from), std::move(to),
                {.message_bytes_max = kMessageLimits.bytes_max,
                 .read = [](RpcPeer&, std::string_view line) { return ReadMessage(line); },
                 .listen = std::bind_front(&Dispatcher::Take, this, jobs),
                 .on_end =
                     [jobs, on_end = std::move(on_end)] {
                       for (const auto& [id, job] : std::exchange(*jobs, {})) job->Cancel();
                       on_end();
                     }});
}

void Dispatcher::Take(const std::shared_ptr<Jobs>& jobs, RpcPeer& peer, Json message) {
  std::erase_if(*jobs, [](const auto& each) { return each.second->done(); });
  if (message["method"] == kCancelMethod) {
    const Json& params = message["params"];
    if (once_) once_->Cancel(StringMember(params, "once"));
    if (const auto job = jobs->extract(params.value("id", std::int64_t{0}))) job.mapped()->Cancel();
  } else if (message["id"].is_number_integer()) {
    const std::int64_t id = message["id"];
    (*jobs)[id] = Job::Start(executor_, Answer(peer.shared_from_this(), std::move(message)));
  }
}

Task<> Dispatcher::Answer(std::shared_ptr<RpcPeer> peer, Json message) {
  Result<Json> answer = co_await Perform(message);
  Json response{{"id", message["id"]}};
  if (answer) {
    response["result"] = std::move(answer).value();
  } else {
    response["error"] = {{"code", kServerErrorCode},
                         {"message", answer.error().message},
                         {"data", ToJson(Failure{answer.error()})}};
  }
  peer->Send(std::move(response));
}

Task<Result<Json>> Dispatcher::Perform(Json& message) {
  const std::string& name = StringMember(message, "method");
  if (name == kPingMethod) co_return Json::object();
  if (!methods_.contains(name))
    co_return Error{ErrorCode::kInvalidArgument, "the executor has no method " + name};
  BOOST_OUTCOME_CO_TRY(Envelope envelope, FromJson<Envelope>(message["params"]));
  const Method& method = methods_.at(name);
  if (!once_ || envelope.once.id.empty()) co_return co_await method(std::move(envelope.request));
  co_return co_await once_->Do(envelope.once, std::bind_front(method, std::move(envelope.request)));
}

}  // namespace modrail::environments
