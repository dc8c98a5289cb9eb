#include "mods/web/bounds.hpp"

#include <re2/re2.h>

#include "modrail/base/text.hpp"

namespace modrail::mods::web {
namespace {

std::vector<std::string> DomainsOf(const std::vector<rules::Rule>& rules) {
  std::vector<std::string> domains;
  for (const rules::Rule& rule : rules) {
    if (!rule.domain().empty()) domains.push_back(rule.domain());
  }
  return domains;
}

std::vector<std::string> Matching(std::vector<std::string> entries, const RE2& form) {
  std::erase_if(entries, [&](const std::string& entry) { return !RE2::FullMatch(entry, form); });
  return entries;
}

}  // namespace

Bounds::Bounds(const rules::Policy& policy)
    : named_(DomainsOf(policy.allow)), denied_(DomainsOf(policy.deny)) {
  if (policy.containment) {
    sandbox_ = policy.containment->hosts;
    // Commands are denied the hosts of ask rules, since a connection cannot be asked about.
    for (const std::string& asked : DomainsOf(policy.ask)) {
      if (const auto entry = std::ranges::find(sandbox_->denied, asked);
          entry != sandbox_->denied.end())
        sandbox_->denied.erase(entry);
    }
    named_.insert(named_.end(), sandbox_->allowed.begin(), sandbox_->allowed.end());
    denied_.insert(denied_.end(), sandbox_->denied.begin(), sandbox_->denied.end());
  }
  static const RE2 more_than_any(R"([^*].*|\*[^:].*)");
  named_ = Matching(std::move(named_), more_than_any);
}

bool Bounds::Names(const Url& url) const { return rules::ListsHost(named_, url.place); }

std::optional<std::string> Bounds::WhySandboxForbids(const Url& url) const {
  if (!sandbox_) return std::nullopt;
  if (rules::ListsHost(sandbox_->denied, url.place))
    return "the sandbox's settings deny the host " + url.place.host;
  if (sandbox_->is_closed && !rules::ListsHost(sandbox_->allowed, url.place))
    return "the sandbox's settings allow only their own hosts, and not " + url.place.host;
  return std::nullopt;
}

bool Bounds::IsBeyondSandbox(const Url& url) const {
  return sandbox_ && !rules::ListsHost(sandbox_->allowed, url.place) && !Names(url);
}

std::optional<std::string> Bounds::WhyNotAt(const Url& url, const IpAddress& address,
                                            bool is_of_this_machine) const {
  static const RE2 of_addresses(R"(\d[\d.*:]*|[\[\]0-9a-fA-F.]*:[\[\]0-9a-fA-F:.]*)");
  const rules::HostAndPort spelled{Unmapped(address).to_string(), url.place.port};
  const std::string where = url.place.host == spelled.host
                                ? spelled.host + " is"
                                : Concat(url.place.host, " leads to ", spelled.host, ", which is");
  if (rules::ListsHost(Matching(denied_, of_addresses), spelled)) return where + " denied";
  const bool is_localhost = url.place.host == "localhost" && address.is_loopback();
  if ((KindOfAddress(address) == AddressKind::kPublic && !is_of_this_machine) ||
      rules::ListsHost(Matching(named_, of_addresses), spelled) || (is_localhost && Names(url)))
    return std::nullopt;
  return Concat(where,
                " on this machine or a private network. The user can allow that with the rule "
                "WebFetch(domain:",
                is_localhost ? url.place.host : spelled.host, ")");
}

std::optional<IpAddress> EvidentAddress(const Url& url) {
  if (url.place.host == "localhost") return boost::asio::ip::address_v4::loopback();
  boost::system::error_code is_name;
  const IpAddress address = boost::asio::ip::make_address(url.place.host, is_name);
  return is_name ? std::nullopt : std::optional(address);
}

}  // namespace modrail::mods::web
