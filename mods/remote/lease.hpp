#pragma once

// What a borrower and a keeper say over their socket. The borrower sends a request, and the keeper
// answers with one byte that carries the process's pipes. The loan lasts until either hangs up.
// Before that, the borrower may say that the process is quiet, and the keeper how it has ended.

#include <array>
#include <optional>
#include <string>

#include "platform/files.hpp"
#include "platform/process.hpp"
#include "platform/variables.hpp"

namespace modrail::mods::remote {

inline constexpr char kAnyProcess = 'a';
inline constexpr char kNewProcess = 'n';
inline constexpr char kProcessIsQuiet = 'q';

// The keeper starts with its listening socket, and with that socket's file as a place.
inline constexpr int kKeepersListener = 3;
inline constexpr int kKeepersFile = 4;

struct LeaseRequest {
  char wish = 0;  // 0 if none came.
  // A new process starts with just these, since its host takes those of the first loan for given.
  Variables variables;
};

Task<bool> SendRequest(const Descriptor& socket, const LeaseRequest& request);
Task<LeaseRequest> ReceiveRequest(asio::posix::stream_descriptor& socket);

// The near ends of a process's stdin, stdout and stderr.
using Pipes = std::array<Descriptor, 3>;

// None of these waits, or raises SIGPIPE.
bool SendText(int socket, std::string_view text);
bool SendPipes(int socket, char kind, const Pipes& pipes);
std::optional<std::pair<char, Pipes>> ReceivePipes(int socket);
std::string ReadWhatIsThere(int descriptor);

Descriptor CopyOf(const Descriptor& descriptor);

// Names the view of the files that a process has, which a sandbox changes. Empty if it is hidden.
std::string MountsOf(const std::string& process);

}  // namespace modrail::mods::remote
