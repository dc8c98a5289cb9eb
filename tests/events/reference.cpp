// Prints docs/events.md: the event table, with the comment that stands above each struct.

#include <absl/strings/str_replace.h>

#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>

#include <boost/core/demangle.hpp>
#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "modrail/kernel/event_type.hpp"
#include "modrail/mod.hpp"
#include "tests/events/fields.hpp"

namespace modrail {
namespace {

constexpr const char* kIntroduction = R"(# Events

<!-- Generated from the event table: build/release/bin/event_reference > docs/events.md -->

A handler may rewrite the fields in **bold**; the others are pinned. A *gate* refuses when a handler
fails. The names are the same in C++, in matchers and in JSON, except that camel case is snake case in
C++. In JSON, an unset optional and an empty list are left out. Scripts see the events in
[Claude Code's shapes](script-mods.md#events).

In an answer, `context` is text for the model, and `halt` ends the run as blocked.
)";

std::string Headers() {
  std::ostringstream text;
  for (const auto& header :
       std::filesystem::directory_iterator(MODRAIL_SOURCE_DIR "/events/include/modrail/events"))
    text << std::ifstream(header.path()).rdbuf();
  return text.str();
}

template <class T>
std::string FieldList(const kernel::EventType* type = nullptr) {
  std::string list;
  std::size_t index = 0;
  ForEachField<T>([&](std::string_view name, auto) {
    const char* mark = type != nullptr && !type->fields[index++].pinned ? "**" : "";
    if (name != "origin" || !HostEvent<T>)
      list += Concat(list.empty() ? "" : ", ", mark, "`", name, "`", mark);
  });
  return list.empty() ? "none" : list;
}

template <class T>
std::string ValueInWords() {
  if constexpr (detail::kIs<T, std::vector>) {
    return "a list, each " + ValueInWords<typename T::value_type>();
  } else if constexpr (boost::describe::has_describe_members<T>::value) {
    return FieldList<T>();
  } else {
    return std::is_same_v<T, std::string> ? "a string"
           : std::is_same_v<T, bool>      ? "true or false"
           : std::is_same_v<T, Json>      ? "JSON"
                                          : "a number";
  }
}

template <class E>
std::string Row(const std::string& headers) {
  const kernel::EventType type = kernel::Describe<E>();
  const std::string name =
      absl::StrReplaceAll(boost::core::demangle(typeid(E).name()), {{"modrail::", ""}});
  std::string comment;
  if (!RE2::PartialMatch(headers, "\n\n// ((?:.+\n)+?)struct " + name + " \\{", &comment))
    throw std::logic_error(name + " has no comment");
  comment.pop_back();
  std::string answer = FieldList<typename E::Answer>();
  if constexpr (HostEvent<E>) answer = ValueInWords<typename E::Value>();
  return Concat("| `", E::kName, "`", type.gate ? " (gate)" : "", " | `", name, "` | ",
                FieldList<E>(&type), " | ", answer, " | ",
                absl::StrReplaceAll(comment, {{"\n// ", " "}}), " |\n");
}

std::string Page() {
  const std::string headers = Headers();
  const std::string head =
      "\n\n| Event | Struct | Fields | Answer | Meaning |\n|---|---|---|---|---|\n";
  std::array<std::set<std::string>, 3> rows;
  boost::mp11::mp_for_each<EventTable>([&]<class E>(const E&) {
    rows.at(HostEvent<E> ? 2 : E::kName.starts_with("classic.") ? 1 : 0).insert(Row<E>(headers));
  });
  const std::array titles{"The loop", "Classic events",
                          "Host calls\n\nEach also has `origin`, the mod that asks. It is answered "
                          "with a `deny`, or with a `value` of this form."};
  std::string page = kIntroduction;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    page += Concat("\n## ", titles.at(i), head);
    for (const std::string& row : rows.at(i)) page += row;
  }
  return page;
}

}  // namespace
}  // namespace modrail

int main() { std::cout << modrail::Page(); }
