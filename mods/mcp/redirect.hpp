#pragma once

#include <string>

#include "modrail/base/result.hpp"
#include "platform/files.hpp"
#include "platform/variables.hpp"

namespace modrail::mods::mcp {

// Takes the redirect that ends a login: from a browser on this machine, at a port on loopback, or
// from a person who pastes its address on stdin.
class RedirectListener {
 public:
  // With 0, any free port.
  static Result<RedirectListener> Open(int port);

  const std::string& uri() const { return uri_; }
  // Blocks until a redirect has `state`, for ten minutes at most, and gives its query.
  Result<Variables> Await(const std::string& state) const;

 private:
  Descriptor socket_;
  std::string uri_;
};

}  // namespace modrail::mods::mcp
