#pragma once

#include <cstddef>
#include <cstdio>
#include <functional>
#include <string>
#include <string_view>

#include "modrail/base/json.hpp"

namespace modrail {

// `text` with each control character but line feed and tab spelled out, so that what a model, a
// tool or a log says cannot drive the terminal.
std::string Printable(std::string_view text);

// The same on one line, with runs of white space as one space, cut to `bytes_max`.
std::string OneLine(std::string_view text, std::size_t bytes_max);

// To stdout and to stderr, as given and at once.
void PrintResult(std::string_view text);
void PrintDiagnostic(std::string_view text);
// Until it is called with null, `print` is given all that the functions here would print, and only
// one thread may print. It writes with WriteDirectly.
void DivertPrinting(std::function<void(std::FILE* stream, std::string_view text)> print);
void WriteDirectly(std::FILE* stream, std::string_view text);
// To stderr, as "warning: MESSAGE" and a line break. The message is made printable.
void PrintWarning(std::string_view message);
// Compact JSON in which no character can drive a terminal.
std::string PrintableJson(const Json& value);
// That, as one line of stdout.
void PrintJson(const Json& value);

// Whether stdout and stderr lead to the same terminal, pipe or file.
bool OutputsAreOne();

// Whether there is a person to ask: stdin and stderr are both terminals.
bool HasTerminal();

// All of stdin without a byte-order mark. It stops just past `bytes_max`, so that an endless pipe
// can be refused.
std::string ReadStdin(std::size_t bytes_max);

}  // namespace modrail
