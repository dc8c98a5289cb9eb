#include "persistence/src/payloads.hpp"

#include "modrail/base/digest.hpp"

namespace modrail {
namespace {

constexpr std::size_t kPayloadBytesMin = 2048;
constexpr char kReferenceMark = '\x01';
constexpr std::size_t kDigestLength = 64;

// The position just past the string literal that opens at `start`.
std::size_t EndOfLiteral(std::string_view json, std::size_t start) {
  std::size_t end = start + 1;
  while (end < json.size() && json[end] != '"') end += json[end] == '\\' ? 2 : 1;
  return std::min(end + 1, json.size());
}

}  // namespace

std::string ExtractPayloads(
    std::string_view json, const std::function<bool(const std::string&, std::string_view)>& store) {
  if (json.size() < kPayloadBytesMin) return std::string(json);
  std::string body;
  std::size_t copied = 0;
  for (std::size_t start = json.find('"'); start != std::string_view::npos;) {
    const std::size_t end = EndOfLiteral(json, start);
    if (end - start >= kPayloadBytesMin) {
      const std::string_view literal = json.substr(start, end - start);
      const std::string digest = Sha256({literal});
      if (store(digest, literal)) {
        body.append(json.substr(copied, start - copied)).append(1, kReferenceMark).append(digest);
        copied = end;
      }
    }
    start = json.find('"', end);
  }
  return body.append(json.substr(copied));
}

std::string InlinePayloads(std::string_view body,
                           const std::function<std::string(std::string_view)>& load) {
  std::string json;
  for (std::size_t mark = 0; (mark = body.find(kReferenceMark)) != std::string_view::npos;) {
    const std::string_view digest = body.substr(mark + 1, kDigestLength);
    json.append(body.substr(0, mark)).append(load(digest));
    body.remove_prefix(mark + 1 + digest.size());
  }
  return json.append(body);
}

bool HasPayloads(std::string_view body) {
  return body.find(kReferenceMark) != std::string_view::npos;
}

std::string WithEmptyPayloads(std::string_view body) {
  return InlinePayloads(body, [](std::string_view) { return "\"\""; });
}

}  // namespace modrail
