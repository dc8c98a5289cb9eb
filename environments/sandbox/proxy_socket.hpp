#pragma once

// The proxy runs in the runner, on a socket that listens in the sandbox's network. So no relay is
// needed within, and no Unix socket.

#include <sys/socket.h>

#include <array>
#include <cstring>

#include "platform/files.hpp"

namespace modrail::environments {

inline constexpr int kProxyPort = 3128;        // On the sandbox's own loopback.
inline constexpr int kHandOverDescriptor = 3;  // The executor's end of the socket pair.

// A message of one byte that carries one descriptor.
class DescriptorMessage {
 public:
  DescriptorMessage() = default;
  DescriptorMessage(const DescriptorMessage&) = delete;
  DescriptorMessage& operator=(const DescriptorMessage&) = delete;

  bool Send(int socket, int descriptor) {
    *CMSG_FIRSTHDR(&message_) = {CMSG_LEN(sizeof descriptor), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(CMSG_DATA(CMSG_FIRSTHDR(&message_)), &descriptor, sizeof descriptor);
    return sendmsg(socket, &message_, MSG_NOSIGNAL) == 1;
  }

  // It does not wait, and gives -1 if none has come.
  Descriptor Receive(int socket) {
    int descriptor = -1;
    if (recvmsg(socket, &message_, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) == 1 &&
        message_.msg_controllen > 0)
      std::memcpy(&descriptor, CMSG_DATA(CMSG_FIRSTHDR(&message_)), sizeof descriptor);
    return Descriptor(descriptor);
  }

 private:
  char byte_ = 0;
  iovec data_{&byte_, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control_{};
  msghdr message_{nullptr, 0, &data_, 1, control_.data(), control_.size(), 0};
};

}  // namespace modrail::environments
