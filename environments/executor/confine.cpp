#include <netinet/in.h>
#include <seccomp.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "environments/executor/modes.hpp"
#include "environments/sandbox/proxy_socket.hpp"
#include "platform/orphan_guard.hpp"

namespace modrail::environments {
namespace {

void Require(bool holds, const char* action) {
  if (!holds) throw ResultError(SystemError(action, errno));
}

void HandOverProxySocket() {
  const Descriptor listener(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in address{AF_INET, htons(kProxyPort), {htonl(INADDR_LOOPBACK)}, {}};
  Require(bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
              listen(listener.get(), SOMAXCONN) == 0 &&
              DescriptorMessage().Send(kHandOverDescriptor, listener.get()),
          "cannot listen for the proxy");
}

class Filter {
 public:
  void Refuse(int call, std::initializer_list<scmp_arg_cmp> conditions = {}) {
    errno = -seccomp_rule_add_array(context_.get(), SCMP_ACT_ERRNO(EPERM), call, conditions.size(),
                                    conditions.begin());
    Require(errno == 0, "cannot make the seccomp filter");
  }

  void Load() {
    errno = -seccomp_load(context_.get());
    Require(errno == 0, "cannot load the seccomp filter");
  }

 private:
  // A call of another architecture, such as a 32-bit program's, kills its thread.
  std::unique_ptr<void, decltype(&seccomp_release)> context_{seccomp_init(SCMP_ACT_ALLOW),
                                                             seccomp_release};
};

// A network namespace confines these families. A Unix socket can be reached through a read-only
// mount, and others, such as VSOCK, know no namespaces.
void RefuseOtherSockets(Filter& filter, bool allows_unix_sockets) {
  for (scmp_datum_t family = 0; family < AF_NETLINK; ++family) {
    if (family != AF_INET && family != AF_INET6 && (family != AF_UNIX || !allows_unix_sockets))
      filter.Refuse(SCMP_SYS(socket), {{0, SCMP_CMP_EQ, family, 0}});
  }
  filter.Refuse(SCMP_SYS(socket), {{0, SCMP_CMP_GT, AF_NETLINK, 0}});
  if (allows_unix_sockets) return;
  // Such a pair can send to any address. For Unix sockets, the second type means the first.
  constexpr scmp_datum_t kTypeMask = 0xF;
  for (const scmp_datum_t type : {SOCK_DGRAM, SOCK_RAW})
    filter.Refuse(SCMP_SYS(socketpair), {{1, SCMP_CMP_MASKED_EQ, kTypeMask, type}});
}

void GiveUpSystemCalls(bool allows_unix_sockets) {
  Filter filter;
  RefuseOtherSockets(filter, allows_unix_sockets);
  // A ring can make sockets too, and the user's keyrings hold credentials.
  for (const int call :
       {SCMP_SYS(io_uring_setup), SCMP_SYS(io_uring_enter), SCMP_SYS(io_uring_register),
        SCMP_SYS(keyctl), SCMP_SYS(add_key), SCMP_SYS(request_key)})
    filter.Refuse(call);
  filter.Load();
}

}  // namespace

int Confine(bool allows_unix_sockets) {
  HandOverProxySocket();
  closefrom(kHandOverDescriptor);
  // Otherwise a command could trace this process, or take its connection to the runner.
  Require(prctl(PR_SET_DUMPABLE, 0) == 0, "cannot protect the executor");
  GiveUpSystemCalls(allows_unix_sockets);
  ForgoOrphanGuard();
  const pid_t server = fork();
  Require(server >= 0, "cannot start the executor");
  if (server == 0) return ServeStandardStreams();
  int status = 0;
  for (pid_t ended = 0; ended != server && (ended >= 0 || errno == EINTR);) ended = wait(&status);
  _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

}  // namespace modrail::environments
