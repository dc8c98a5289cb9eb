#include <absl/strings/str_replace.h>

#include <re2/re2.h>

#include "environments/options.hpp"
#include "environments/remote/programs.hpp"
#include "modrail/base/codec.hpp"
#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"

namespace modrail::environments {
namespace {

// The login shell reads the line, and this quoting means the same to all the usual ones.
std::string ShellLine(const Words& words) {
  std::string line;
  for (const std::string& word : words)
    line += Concat(line.empty() ? "'" : " '", absl::StrReplaceAll(word, {{"'", R"('"'"')"}}), "'");
  return line;
}

class SshLauncher final : public Launcher {
 public:
  SshLauncher(Order order, Options options, std::string host, std::string directory)
      : order_(std::move(order)),
        options_(std::move(options)),
        host_(std::move(host)),
        directory_(std::move(directory)) {}

  Task<Result<Site>> Check() override {
    static const RE2 answer(R"((?s).*\nmodrail\n(/[^\n]*)\n([^\n]*)\n)");
    BOOST_OUTCOME_CO_TRY(options_.program, FindClient(options_.program, {"ssh"}));
    const auto said = co_await RunClient(
        There({"sh", "-c",
               R"(echo; echo modrail; echo "$HOME"; cd -- "$1" >/dev/null 2>&1 && pwd -P || echo)",
               "sh", directory_}));
    if (!said) co_return WithCure(said.error());
    Site site{.description = Concat("The tools run on the machine ", host_, ", over SSH."),
              .options = ToJson(options_)};
    if (!RE2::FullMatch(said.value(), answer, &site.home, &site.root))
      co_return Error{
          ErrorCode::kIo,
          Concat(host_, " did not run sh, and said: ", Abbreviate(ValidUtf8(said.value()), 300))};
    if (site.root.empty() && !order_.only_clears_up)
      co_return Error{ErrorCode::kNotFound,
                      Concat(host_, " has no folder ", directory_, "; make it first")};
    BOOST_OUTCOME_CO_TRY(const std::string bytes, co_await RunBlocking([&] {
                           return ReadFile(order_.executor, SIZE_MAX / 2, {});
                         }));
    site.folder = folder_ = site.home + "/.cache/modrail/environments";
    executor_ = Concat(site.home, "/.cache/modrail/executor-", QuickDigest({bytes}));
    co_return site;
  }

  Task<Result<void>> Start(std::string) override {
    return BringExecutor(order_.executor, executor_, std::bind_front(&SshLauncher::There, this));
  }

  Words ExecutorCommand(const std::string&, const Words& arguments) const override {
    return There(Words{executor_} + arguments);
  }

  Task<Result<bool>> Exists(std::string name) override {
    BOOST_OUTCOME_CO_TRY(
        const std::string said,
        co_await RunClient(There({"sh", "-c", R"(if [ -d "$1" ]; then echo present; fi)", "sh",
                                  Concat(folder_, "/", name)})));
    co_return boost::outcome_v2::success(said.ends_with("present\n"));
  }

  // That is the executor's folder. The user's own is never touched.
  Task<Result<void>> Remove(std::string name) override {
    BOOST_OUTCOME_CO_TRY(
        co_await RunClient(There({"sh", "-c", R"(chmod -R u+w "$1" 2>/dev/null; rm -rf "$1")", "sh",
                                  Concat(folder_, "/", name)})));
    co_return Ok();
  }

 private:
  // These go before the user's configuration. Nothing of this machine's is forwarded there.
  Words There(const Words& words) const {
    Words command{*options_.program, "-T"};
    for (const char* option :
         {"BatchMode=yes", "StrictHostKeyChecking=yes", "ForwardAgent=no", "ForwardX11=no",
          "ClearAllForwardings=yes", "GSSAPIDelegateCredentials=no", "RemoteCommand=none",
          "ConnectTimeout=20", "ServerAliveInterval=15"})
      command = command + Words{"-o", option};
    return command + Words{"--", host_, ShellLine(words)};
  }

  Error WithCure(Error error) const {
    if (error.message.find("Host key verification failed") != std::string::npos)
      error.message +=
          Concat(" Check the key of ", host_, ", and accept it by connecting once with ssh");
    if (error.message.find("Permission denied") != std::string::npos)
      error.message += " No password can be typed here; use a key or an agent";
    return error;
  }

  Order order_;
  Options options_;
  std::string host_;  // With any user.
  std::string directory_;
  std::string folder_;
  std::string executor_;
};

Result<std::unique_ptr<Launcher>> MakeSshLauncher(const Order& order) {
  static const RE2 form(R"((\w[\w.@-]*@)?(?:\[([\da-fA-F:.]+)\]|(\w[\w.-]*)):(?:~/?)?([^\n]*))");
  std::string user;
  std::string address;
  std::string host;
  std::string directory;
  if (!RE2::FullMatch(order.target, form, &user, &address, &host, &directory) ||
      order.target.ends_with(':'))
    return Error{ErrorCode::kInvalidArgument,
                 "write it as ssh:[USER@]HOST:DIR; a port goes in ~/.ssh/config"};
  BOOST_OUTCOME_TRY(Options options, FromJson<Options>(order.options));
  return std::make_unique<SshLauncher>(order, std::move(options), user + address + host,
                                       directory.starts_with('/') ? directory : "./" + directory);
}

}  // namespace

Kind SshKind() { return {"ssh", MakeSshLauncher, /*isolates=*/false}; }

}  // namespace modrail::environments
