// Files, processes, HTTP and the environment, for other mods.

#include <absl/strings/str_split.h>
#include <unistd.h>

#include <re2/re2.h>

#include "environments/files/host_files.hpp"
#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "modrail/mods/builtin.hpp"
#include "mods/common/credentials.hpp"
#include "mods/common/options.hpp"
#include "mods/common/session_processes.hpp"
#include "mods/common/workplace.hpp"
#include "mods/system/fetch.hpp"
#include "mods/system/repository.hpp"
#include "mods/system/spawned.hpp"
#include "platform/files.hpp"
#include "platform/http.hpp"

namespace modrail::mods {
namespace outer_world {
namespace {

namespace fs = std::filesystem;
using environments::kValueBytesMax;

constexpr std::int64_t kDefaultTimeoutMs = 30'000;
constexpr std::int64_t kTimeoutMaxMs = 600'000;

struct Options {
  std::optional<Variables> env;
  std::optional<bool> hides_environment;  // From `env.get`, which then knows `env` alone.
  MODRAIL_FIELDS(Options, env, hides_environment)
};

// Where one session's calls are served.
struct Servant {
  std::shared_ptr<Workplace> workplace;
  std::string session_id;
  std::vector<std::string> log_files;

  bool GoesThere(const auto& event) const {
    return event.in_environment.value_or(false) && !workplace->is_local();
  }
};

template <class E>
Task<Result<typename E::Value>> AccessFiles(const Servant& servant, const E& event,
                                            const fs::path& cwd) {
  const Workplace& workplace = *servant.workplace;
  if (!servant.GoesThere(event))
    return workplace.here->Ask(
        environments::AccessFiles<E>{event, workplace.DirectoryHere(cwd), servant.log_files});
  return workplace.environment->Ask(environments::AccessFiles<E>{event, cwd},
                                    {std::is_same_v<E, FsWrite> ? RandomToken() : ""});
}

// Has `serve` act on the folder that stands for the project, if there is one.
template <class E, class F>
void ServeInStandIn(Registrar& on, F serve) {
  using Value = typename E::Value;
  on.Serve<E>([serve = std::move(serve), workplace = Workplace::Of(on.session())](
                  const E& event, const fs::path& cwd) -> Task<Result<Value>> {
    const StandIn stand_in = *workplace->stand_in;
    if (stand_in.copy.empty()) co_return co_await serve(event, cwd);
    BOOST_OUTCOME_CO_TRY(const E moved, FromJson<E>(InStandIn(stand_in, ToJson(event))));
    const fs::path there = InStandIn(stand_in, cwd.native());
    BOOST_OUTCOME_CO_TRY(const Value value, co_await serve(moved, there));
    co_return FromJson<Value>(OutOfStandIn(stand_in, ToJson(value)));
  });
}

template <class... E>
void ServeFiles(Registrar& on, const Servant& servant) {
  (ServeInStandIn<E>(on, std::bind_front(AccessFiles<E>, servant)), ...);
}

template <class E>
Task<Result<Observed>> ChangeFilesHere(const Servant& servant, const E& event,
                                       const fs::path& cwd) {
  auto change = [event, folder = servant.workplace->DirectoryHere(cwd),
                 logs = std::vector<fs::path>(servant.log_files.begin(), servant.log_files.end())] {
    return environments::Access(event, folder, logs);
  };
  co_return co_await RunBlocking(std::move(change));
}

template <class... E>
void ServeChangesHere(Registrar& on, const Servant& servant) {
  (ServeInStandIn<E>(on, std::bind_front(ChangeFilesHere<E>, servant)), ...);
}

Task<Result<ProcessResult>> RunThere(const Servant& servant, Command command,
                                     const ProcessOptions& options) {
  for (const auto& [name, key] : ProviderKeysOfProcess()) command.not_inherited.insert(name);
  command.not_inherited.insert("MODRAIL_LOG");
  const Workplace& workplace = *servant.workplace;
  return workplace.environment->Ask(
      environments::RunProgram{workplace.LaunchOf(servant.session_id, std::move(command)),
                               options.input, options.timeout.count(), kValueBytesMax},
      {RandomToken()});
}

// `env` is the settings'.
template <class E>
Command CommandOf(const E& event, const Variables& env, const fs::path& cwd) {
  Command command{event.argv,
                  cwd / event.cwd.value_or(""),
                  event.env.value_or(Variables()),
                  {event.unset.begin(), event.unset.end()}};
  for (const auto& variable : env) {
    if (!command.not_inherited.contains(variable.first)) command.environment.insert(variable);
  }
  return command;
}

// Mods add the folders in which they expect a program to the PATH that they give it.
Command FoundOnItsPath(Command command) {
  const auto folders = command.environment.find("PATH");
  std::string& program = command.arguments.front();
  if (folders == command.environment.end() || program.find('/') != std::string::npos)
    return command;
  const std::vector<std::string> all = absl::StrSplit(folders->second, ':', absl::SkipEmpty());
  for (const std::string& folder : all) {
    const fs::path file = command.directory / folder / program;
    if (std::error_code missing;
        fs::is_regular_file(file, missing) && access(file.c_str(), X_OK) == 0) {
      program = file;
      break;
    }
  }
  return command;
}

void ServeSpawning(Registrar& on, const Servant& servant, const Variables& env,
                   std::shared_ptr<Leftovers> leftovers) {
  const auto programs = std::make_shared<SpawnedPrograms>(std::move(leftovers));
  on.Keep(std::shared_ptr<void>(nullptr, [programs](void*) { programs->Close(); }));
  on.Serve<ProcessSpawn>([programs, servant, env](
                             const ProcessSpawn& spawn,
                             const fs::path& cwd) -> Task<Result<std::string>> {
    if (spawn.argv.empty()) co_return Error{ErrorCode::kInvalidArgument, "argv is empty"};
    co_return co_await programs->Start(
        FoundOnItsPath(CommandOf(spawn, env, servant.workplace->DirectoryHere(cwd))), spawn.input);
  });
  on.Event<ProcessSpawn>(
      [programs](Host& host, const ProcessSpawn& spawn, Next<ProcessSpawn> next) {
        programs->SetSecrets(host.secrets());
        return next(spawn);
      });
  on.Serve<ProcessRead>(
      [programs](const ProcessRead& read, const fs::path&) { return programs->Read(read.id); });
  on.Serve<ProcessStop>(
      [programs](const ProcessStop& stop, const fs::path&) -> Task<Result<Observed>> {
        programs->Stop(stop.id);
        co_return Observed();
      });
}

Task<Result<ProcessOutput>> Run(const Servant& servant, const Variables& env,
                                const std::shared_ptr<Leftovers>& leftovers, const ProcessRun& run,
                                const fs::path& agents_cwd) {
  const fs::path cwd =
      servant.GoesThere(run) ? agents_cwd : servant.workplace->DirectoryHere(agents_cwd);
  const std::int64_t timeout_ms = run.timeout_ms.value_or(kDefaultTimeoutMs);
  if (run.argv.empty()) co_return Error{ErrorCode::kInvalidArgument, "argv is empty"};
  if (timeout_ms < 1 || timeout_ms > kTimeoutMaxMs)
    co_return Error{ErrorCode::kInvalidArgument,
                    Concat("a timeout is from 1 to ", kTimeoutMaxMs, " ms")};
  Command command = CommandOf(run, env, cwd);
  const ProcessOptions options{.timeout = std::chrono::milliseconds(timeout_ms),
                               .output_bytes_max = kValueBytesMax,
                               .input = run.input,
                               .side_bytes_max = kValueBytesMax,
                               .leftovers = leftovers};
  auto running = servant.GoesThere(run) ? RunThere(servant, std::move(command), options)
                                        : RunProcess(FoundOnItsPath(std::move(command)), options);
  BOOST_OUTCOME_CO_TRY(ProcessResult ran, co_await std::move(running));
  if (ran.timed_out)
    co_return Error{ErrorCode::kTimeout,
                    Concat(run.argv[0], " was stopped after ", timeout_ms, " ms")};
  co_return ProcessOutput{ran.status, std::move(ran.output), std::move(ran.side), ran.output_is_cut,
                          ran.side_is_cut};
}

// Masking a path, or the like, would garble every later call that has it.
bool IsPublic(const std::string& name, const std::string& value) {
  static const RE2 describes_the_machine(
      "(.*_)?(PATH|HOME|DIR|ROOT|REGION|ZONE|ENV|MODE|LEVEL|MODEL|BRANCH|REPOSITORY|PROFILE|"
      "VERSION)|PWD|OLDPWD|TMPDIR|SHELL|USER|LOGNAME|HOSTNAME|LANG|LC_.*|TERM|TZ|EDITOR");
  std::error_code missing;
  return RE2::FullMatch(name, describes_the_machine) ||
         (value.starts_with('/') && fs::exists(value, missing));
}

Task<Result<EnvValue>> GetVariable(const Options& options, const EnvGet& get, const fs::path&) {
  EnvValue value;
  if (const char* text = std::getenv(get.name.c_str());
      text != nullptr && options.hides_environment != true)
    value.text = text;
  if (options.env && options.env->contains(get.name)) value.text = options.env->at(get.name);
  if (value.text && IsPublic(get.name, *value.text)) value.is_public = true;
  co_return value;
}

void Register(Registrar& on, const Json& given) {
  const auto options = ReadOptions<Options>(given);
  const SessionInfo& session = on.session();
  const Servant servant{
      Workplace::Of(session), session.id, {session.log_files.begin(), session.log_files.end()}};
  ServeFiles<FsRead, FsWrite, FsExists, FsStat, FsList, FsAncestors>(on, servant);
  ServeChangesHere<FsRemove, FsRename, FsCopy>(on, servant);
  const Variables env = options.env.value_or(Variables());
  // A mod detaches a program on purpose, as a helper for all sessions or for work after this one.
  const SessionProcesses processes = SessionProcesses::Register(on, /*outlive_it=*/true);
  ServeInStandIn<ProcessRun>(on, std::bind_front(Run, servant, env, processes.of_run));
  ServeSpawning(on, servant, env, processes.of_session);
  on.Serve<HttpFetch>(std::bind_front(FetchForMod, std::make_shared<HttpClient>(env)));
  on.Serve<SessionRepo>([servant](const SessionRepo&, const fs::path& cwd) {
    return FindRepository(servant.workplace->DirectoryHere(cwd));
  });
  on.Serve<EnvGet>(std::bind_front(GetVariable, options));
}

}  // namespace
}  // namespace outer_world

Mod System(Json options) { return {"system", outer_world::Register, std::move(options)}; }

}  // namespace modrail::mods
