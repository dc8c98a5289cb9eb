#pragma once

// The methods of `$`, with the arguments and values that scripts know from Claude Code.

#include "mods/remote/shapes.hpp"

namespace modrail::mods::remote {

// It asks the host before it first waits, so that calls keep the order in which they came.
Task<Result<Json>> CallMethod(Host host, Surroundings surroundings, std::string method,
                              Json arguments);

// Raises a host event without the options that it does not know. See DropUnknownOptions.
Task<Result<Json>> RequestLeniently(Host& host, const Surroundings& surroundings, std::string event,
                                    Json fields);

// What comes of calling `$.NOUN.VERB`.
enum class Support {
  kServed,
  kNeedsScreen,  // It is harmless, and gives a value of the right type, but does nothing.
  kOfMod,        // Its noun is not the host's, so it rejects unless a mod has added it.
  kMissing,      // It rejects.
};
Support SupportOf(std::string_view method);

bool IsServed(std::string_view method);
// Whether events or calls begin with it, here or in Claude Code.
bool IsNounOfHost(std::string_view noun);

// Whether it is one of Claude Code's calls on a screen. Hooks on such a one hear the mods' calls.
bool IsCallOnScreen(std::string_view method);
// The `e` of those hooks.
Json InputOfCallOnScreen(const Surroundings& surroundings, const std::string& method,
                         const Json& arguments);
// What a method that needs a screen gives, and nothing for any other.
std::optional<Json> ValueWithoutScreen(std::string_view method);

// The one call on a screen that the prompt loop serves, unless a mod has a hook on it.
inline constexpr std::string_view kCopyMethod = "ui.copy";
Task<Result<Json>> CopyToClipboard(Host& host, std::string text);

// `message`, with what the JSON library has said in it put into words for a mod's author.
std::string InPlainWords(std::string message);

// Scripts count in fractions too.
std::int64_t WholeMilliseconds(const Json& number);

// Whether the host for JavaScript serves it by itself, so that no other language has it.
bool IsOnlyForJavaScript(std::string_view method);

// Mods tell what went wrong with a file or a program by the message's last word.
void AppendErrno(Error& error);

}  // namespace modrail::mods::remote
