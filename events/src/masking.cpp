// The part of secrets.hpp that masks and unmasks.

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <map>

#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "modrail/events/message.hpp"
#include "modrail/events/secrets.hpp"

namespace modrail {
namespace {

constexpr std::string_view kMask = kSecretMask;

std::string DigestOfSecret(const std::string& secret) {
  // Enough to tell a session's few apart, too few to test a guess.
  constexpr std::size_t kDigits = 6;
  return ShortDigest({secret}).substr(0, kDigits);
}

// The length lets a replay that lacks the secret make one up. It tells nothing of a long key, but
// would help to guess a password.
std::string NameOfSecret(const std::string& secret) {
  constexpr std::size_t kLongBytesMin = 24;
  if (secret.size() < kLongBytesMin) return DigestOfSecret(secret);
  return DigestOfSecret(secret) + "-" + std::to_string(secret.size());
}

// In one order before and after masking, which moves the members whose names it changes.
void ForEachMaskable(auto& value, std::span<const std::string> secrets, const auto& visit) {
  if (value.is_string()) visit(value);
  if (!value.is_structured()) return;
  for (const auto& item : value.items()) {
    if (MaskSecrets(item.key(), secrets).find(kMask) == std::string::npos)
      ForEachMaskable(item.value(), secrets, visit);
  }
}

}  // namespace

bool IsPlaceholder(std::string_view secret) {
  const bool word = std::ranges::all_of(
      secret, [](char c) { return absl::ascii_isalpha(c) || c == '_' || c == '-'; });
  return secret.size() < (word ? 16 : 8) || secret == kMask;
}

std::string MaskSecrets(std::string text, std::span<const std::string> secrets) {
  for (const std::string& secret : secrets) {
    if (text.find(secret) != std::string::npos && !IsPlaceholder(secret))
      absl::StrReplaceAll({{secret, kSecretMask}}, &text);
  }
  return text;
}

std::string StreamMasker::Take(std::string_view piece, std::span<const std::string> secrets) {
  std::string text = MaskSecrets(Finish().append(piece), secrets);
  std::size_t safe = text.size();
  for (const std::string& secret : secrets) {
    std::size_t start = text.size() - std::min(text.size(), secret.size());
    while (start < safe && !secret.starts_with(std::string_view(text).substr(start))) ++start;
    safe = std::min(safe, start);
  }
  kept_ = text.substr(safe);
  text.resize(safe);
  return text;
}

std::vector<std::string> NameSecretsIn(const Json& value, std::span<const std::string> secrets) {
  constexpr char kFence = '\xFF';  // No UTF-8 has it.
  std::vector<std::string> names;
  if (secrets.empty()) return names;
  ForEachMaskable(value, secrets, [&](const Json& string) {
    const auto& plain = string.get_ref<const std::string&>();
    const auto is_in = [&](std::string_view part) { return plain.find(part) != std::string::npos; };
    if (!is_in(kMask) && std::ranges::none_of(secrets, is_in)) return;
    const auto fenced = [](const std::string& name) { return kFence + name + kFence; };
    std::string text = absl::StrReplaceAll(ValidUtf8(plain), {{kSecretMask, fenced("")}});
    for (const std::string& secret : secrets)
      absl::StrReplaceAll({{secret, fenced(NameOfSecret(secret))}}, &text);
    for (std::size_t open = 0; (open = text.find(kFence, open)) != std::string::npos;) {
      const std::size_t close = text.find(kFence, open + 1);
      names.push_back(text.substr(open + 1, close - open - 1));
      open = close + 1;
    }
  });
  if (std::ranges::all_of(names, &std::string::empty)) names.clear();
  return names;
}

bool Unmask(Json& value, std::span<const std::string> names, std::span<const std::string> secrets) {
  if (names.empty()) return true;
  std::map<std::string, std::string_view> known{{"", kMask}};
  for (const std::string& secret : secrets) {
    known.emplace(NameOfSecret(secret), secret);
    known.emplace(DigestOfSecret(secret), secret);  // As release 0.1 named it.
  }
  bool had_all = true;
  ForEachMaskable(value, {}, [&](Json& string) {
    std::string whole;
    std::string_view rest = string.get_ref<const std::string&>();
    for (std::size_t at = 0; !names.empty() && (at = rest.find(kMask)) != std::string_view::npos;) {
      const auto secret = known.find(names.front());
      had_all = had_all && secret != known.end();
      whole.append(rest.substr(0, at)).append(secret != known.end() ? secret->second : kMask);
      rest.remove_prefix(at + kMask.size());
      names = names.subspan(1);
    }
    string = whole.append(rest);
  });
  return had_all;
}

}  // namespace modrail
