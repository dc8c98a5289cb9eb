#pragma once

// Where WebFetch may go, beyond what the rules say of a call's URL. It runs with the runner, so it
// keeps the sandbox's limits itself.

#include <optional>
#include <string>

#include "mods/web/url.hpp"
#include "platform/addresses.hpp"
#include "rules/policy.hpp"

namespace modrail::mods::web {

class Bounds {
 public:
  explicit Bounds(const rules::Policy& policy);

  // Whether an allow rule or the sandbox's list has its host, by more than a lone `*`.
  bool Names(const Url& url) const;
  // Why no approval takes a call there, if the sandbox's settings say so.
  std::optional<std::string> WhySandboxForbids(const Url& url) const;
  bool IsBeyondSandbox(const Url& url) const;

  // Why `url` must not be fetched from `address`, if so. A name may lead anywhere, so only an entry
  // that spells the address out opens one that is not public.
  std::optional<std::string> WhyNotAt(const Url& url, const IpAddress& address,
                                      bool is_of_this_machine) const;

 private:
  std::vector<std::string> named_;
  std::vector<std::string> denied_;
  std::optional<rules::HostRules> sandbox_;
};

// The address that the URL's host stands for without a look-up, if there is one.
std::optional<IpAddress> EvidentAddress(const Url& url);

}  // namespace modrail::mods::web
