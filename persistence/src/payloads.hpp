#pragma once

// A long string in a record is stored once, under its digest. In the record's body it is replaced
// by the byte 0x01, which JSON text cannot hold, and the digest's 64 hexadecimal digits. This form
// is permanent, and the view `events` reads it too.

#include <functional>
#include <string>
#include <string_view>

namespace modrail {

// Gives `json` with its long strings taken out, those for which `store(digest, literal)` is true.
std::string ExtractPayloads(std::string_view json,
                            const std::function<bool(const std::string&, std::string_view)>& store);

// The reverse, with `load(digest)` giving each literal.
std::string InlinePayloads(std::string_view body,
                           const std::function<std::string(std::string_view)>& load);

bool HasPayloads(std::string_view body);
// `body` as JSON, with an empty string for each of its payloads.
std::string WithEmptyPayloads(std::string_view body);

}  // namespace modrail
