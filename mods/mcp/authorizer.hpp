#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "modrail/base/async.hpp"
#include "mods/mcp/logins.hpp"
#include "mods/mcp/server.hpp"
#include "platform/http.hpp"

namespace modrail::mods::mcp {

// Gives the requests to one server their credentials: the entry's headers, what its helper prints,
// or else the token of a login, which it renews. It never begins a login.
class Authorizer : public std::enable_shared_from_this<Authorizer> {
 public:
  explicit Authorizer(Server server) : server_(std::move(server)) {}

  // For the next request. Names are in lower case.
  Task<Result<Variables>> Headers();
  // As they last were, for a message that is not worth a renewal.
  const Variables& last_headers() const { return headers_; }

  // After a 401 or 403 to a request that had the headers `sent`: whether there are better ones now.
  Task<Result<bool>> Renew(HttpResponse refusal, Variables sent);
  // Notes what the server wants, for `check` and the next login, and gives the cure in words.
  Task<Error> GiveUp(HttpResponse refusal, Variables sent);
  // Takes back such a note, since the server has served a request.
  Task<> NoteSuccess();

  // `text` without any credential that has been sent.
  std::string Masked(std::string text) const;

 private:
  Task<Result<void>> RunHelper();
  Task<Result<void>> ReadLogin();
  // Replaces the access token `stale`, unless another process has.
  Task<Result<void>> Refresh(std::string stale);
  static Task<Result<void>> RefreshUnderLock(std::shared_ptr<Authorizer> self, std::string stale);
  void Compose();
  bool UsesLogin() const { return !given_ || !given_->contains("authorization"); }

  Server server_;
  Mutex turn_;
  std::optional<Variables> given_;  // By the entry and its helper.
  Login login_;
  Variables headers_;
  std::vector<std::string> secrets_;
};

// The command that logs in to the server, for a person to paste.
std::string LoginCommand(const Server& server);
// Whether the entry's "headers" have a token of their own.
bool HasOwnToken(const Server& server);

}  // namespace modrail::mods::mcp
