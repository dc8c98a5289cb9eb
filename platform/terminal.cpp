#include "platform/terminal.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <iostream>
#include <optional>

#include "modrail/base/text.hpp"

namespace modrail {
namespace {

// The code of the character that begins `text`, if it reorders what follows it.
std::optional<int> LeadingBidiControl(std::string_view text) {
  if (text.size() < 3 || text[0] != '\xE2') return std::nullopt;
  const int code = 0x2000 | (text[1] & 0x3F) << 6 | (text[2] & 0x3F);
  const bool reorders = (code >= 0x202A && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  return reorders ? std::optional(code) : std::nullopt;
}

// Writes controls as \u escapes, which JSON text may hold too.
std::string EscapeControls(const std::string& text) {
  std::string escaped;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    if (byte == 0xC2 && static_cast<unsigned char>(text[i + 1]) < 0xA0) {
      escaped += absl::StrFormat("\\u%04x", static_cast<unsigned char>(text[++i]));
    } else if (const auto code = LeadingBidiControl(std::string_view(text).substr(i))) {
      escaped += absl::StrFormat("\\u%04x", *code);
      i += 2;
    } else if (absl::ascii_iscntrl(byte) && byte != '\n' && byte != '\t') {
      escaped += absl::StrFormat("\\u%04x", byte);
    } else {
      escaped += text[i];
    }
  }
  return escaped;
}

std::function<void(std::FILE*, std::string_view)>& Diversion() {
  static std::function<void(std::FILE*, std::string_view)> print;
  return print;
}

void Write(std::FILE* stream, std::string_view text) {
  Diversion() ? Diversion()(stream, text) : WriteDirectly(stream, text);
}

}  // namespace

void DivertPrinting(std::function<void(std::FILE* stream, std::string_view text)> print) {
  Diversion() = std::move(print);
}

void WriteDirectly(std::FILE* stream, std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stream);
  std::fflush(stream);
}

std::string Printable(std::string_view text) {
  return EscapeControls(ValidUtf8(std::string(text)));
}

std::string OneLine(std::string_view text, std::size_t bytes_max) {
  std::string line(Head(text, 8 * bytes_max));
  std::ranges::replace_if(line, absl::ascii_isspace, ' ');
  absl::RemoveExtraAsciiWhitespace(&line);
  return Printable(Abbreviate(line, bytes_max));
}

void PrintResult(std::string_view text) { Write(stdout, text); }

void PrintDiagnostic(std::string_view text) { Write(stderr, text); }

void PrintWarning(std::string_view message) {
  PrintDiagnostic(Printable(Concat("warning: ", message, "\n")));
}

std::string PrintableJson(const Json& value) { return EscapeControls(DumpJson(value)); }

void PrintJson(const Json& value) { PrintResult(PrintableJson(value) + "\n"); }

bool OutputsAreOne() {
  struct stat out{};
  struct stat error{};
  return fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &error) == 0 &&
         out.st_dev == error.st_dev && out.st_ino == error.st_ino;
}

bool HasTerminal() { return isatty(STDIN_FILENO) != 0 && isatty(STDERR_FILENO) != 0; }

std::string ReadStdin(std::size_t bytes_max) {
  std::string text;
  for (std::array<char, 65536> buffer; std::cin && text.size() <= bytes_max + 3;) {
    std::cin.read(buffer.data(), buffer.size());
    text.append(buffer.data(), std::cin.gcount());
  }
  return std::string(WithoutBom(text));
}

}  // namespace modrail
