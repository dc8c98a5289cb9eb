#include "mods/assembly/config/source.hpp"

#include <set>

#include <re2/re2.h>

#include "environments/sandbox/reservation.hpp"
#include "modrail/base/text.hpp"
#include "platform/files.hpp"

namespace modrail::mods::config {
namespace {

// A parser keeps only the last of two equal keys, which would drop the first's guards in silence.
// This pass keeps no values, since with a callback the library's time grows with their square.
std::optional<std::string> RepeatedKey(const std::string& text) {
  // People write comments as keys such as "//" and "_comment", often more than once.
  static const RE2 comment(R"((?i)(//|#|_|\$?comment).*)");
  std::vector<std::set<std::string>> keys(JsonLimits().depth_max + 1);  // By depth.
  std::optional<std::string> repeated;
  const auto watch = [&](int depth, Json::parse_event_t event, Json& value) {
    if (event == Json::parse_event_t::object_start) keys.at(depth + 1).clear();
    if (event == Json::parse_event_t::key && !keys.at(depth).insert(value).second &&
        !RE2::FullMatch(value.get<std::string>(), comment))
      repeated = value.dump();
    return false;
  };
  std::ignore = Json::parse(text, watch, /*allow_exceptions=*/false, /*ignore_comments=*/true);
  return repeated;
}

Result<Json> ParseSettings(std::string_view written) {
  const auto invalid = [](std::string why) {
    return Error{ErrorCode::kInvalidArgument, std::move(why)};
  };
  if (written.find('\0') != std::string_view::npos)
    return invalid("it is not UTF-8 (perhaps UTF-16); save it as UTF-8");
  BOOST_OUTCOME_TRY(CheckJsonText(written));
  const std::string text = WithWholeCharacters(std::string(WithoutBom(written)));
  if (text.find_first_not_of(" \t\r\n") == std::string::npos) return Json::object();
  try {
    Json json = Json::parse(text, nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true);
    if (!json.is_object()) return invalid("it must hold one JSON object, {...}");
    if (const auto key = RepeatedKey(text))
      return invalid(
          Concat("the key ", Abbreviate(*key, 200), " stands twice in one object; join the two"));
    return json;
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    return invalid(ValidUtf8(Abbreviate(what.substr(what.find(' ') + 1), 300)));
  }
}

}  // namespace

std::optional<Json> ReadJsonFile(const fs::path& file, bool required,
                                 std::vector<Problem>& problems) {
  if (std::error_code error; !required && !fs::exists(fs::symlink_status(file, error)) &&
                             error != std::errc::permission_denied) {
    return std::nullopt;
  }
  if (!required && environments::IsReservation(file)) return std::nullopt;
  const auto text = ReadFile(file, JsonLimits().bytes_max, {});
  auto json = text ? ParseSettings(text.value()) : text.error();
  if (json) return std::optional<Json>(std::in_place, std::move(json).value());
  problems.push_back({file, "", Problem::Level::kError, json.error().message});
  return std::nullopt;
}

std::optional<Source> ReadArgument(const std::string& argument, const std::string& flag,
                                   const fs::path& root, std::vector<Problem>& problems) {
  if (!absl::StripLeadingAsciiWhitespace(argument).empty() &&
      absl::StripLeadingAsciiWhitespace(argument).front() == '{') {
    auto json = ParseSettings(argument);
    if (json) return Source{flag, std::move(json).value(), Layer::kFlag, root};
    problems.push_back({flag, "", Problem::Level::kError, json.error().message});
    return std::nullopt;
  }
  const fs::path file = (root / argument).lexically_normal();
  auto json = ReadJsonFile(file, /*required=*/true, problems);
  if (!json) return std::nullopt;
  return Source{file, std::move(*json), Layer::kFlag, file.parent_path()};
}

Node Node::AsGuard(bool guard) const {
  Node node = *this;
  node.guard_ = guard;
  return node;
}

bool Node::Is(bool holds, const char* expected) const {
  if (!holds && *this)
    Report(Concat("must be ", expected, ", not ", Abbreviate(DumpJson(*json_), 60)));
  return holds;
}

Node Node::operator[](const std::string& key) const {
  Node child = *this;
  child.json_ = &Member(*json_, key);
  child.path_ += (path_.empty() ? "" : ".") + key;
  return child;
}

std::vector<Node> Node::Elements() const {
  std::vector<Node> elements;
  if (!Is(json_->is_array(), "an array, [...]")) return elements;
  for (const Json& element : *json_) {
    Node& child = elements.emplace_back(*this);
    child.json_ = &element;
    child.path_ += Concat("[", elements.size() - 1, "]");
  }
  return elements;
}

std::vector<std::pair<std::string, Node>> Node::Members() const {
  std::vector<std::pair<std::string, Node>> members;
  if (!Is(json_->is_object(), "an object, {...}")) return members;
  for (const auto& item : json_->items()) members.emplace_back(item.key(), (*this)[item.key()]);
  return members;
}

std::optional<std::string> Node::String() const {
  return Is(json_->is_string(), "a string") ? std::optional(json_->get<std::string>())
                                            : std::nullopt;
}

std::optional<bool> Node::Boolean() const {
  return Is(json_->is_boolean(), "true or false") ? std::optional(json_->get<bool>())
                                                  : std::nullopt;
}

std::optional<double> Node::Number() const {
  return Is(json_->is_number(), "a number") ? std::optional(json_->get<double>()) : std::nullopt;
}

std::vector<std::string> Node::Strings() const {
  std::vector<std::string> strings;
  for (const Node& element : Elements()) {
    if (auto text = element.String()) strings.push_back(std::move(*text));
  }
  return strings;
}

Variables Node::Texts() const {
  Variables texts;
  for (const auto& [name, value] : Members()) {
    if (value.json().is_number() || value.json().is_boolean()) {
      texts[name] = value.json().dump();
    } else if (auto text = value.String()) {
      texts[name] = std::move(*text);
    }
  }
  return texts;
}

void Node::Report(std::string message) const {
  problems_->push_back({file_, path_, guard_ ? Problem::Level::kError : Problem::Level::kWarning,
                        std::move(message)});
}

std::string Expand(const std::string& text, const Variables& variables, bool from_environment,
                   std::vector<std::string>* unset) {
  static const RE2 placeholder(R"((?s)(.*?)(\$\{([\w.-]+)(:-[^}]*)?\}))");
  re2::StringPiece rest(text);
  std::string expanded;
  for (std::string before, whole, name, fallback;
       RE2::Consume(&rest, placeholder, &before, &whole, &name, &fallback);) {
    const char* inherited = from_environment ? std::getenv(name.c_str()) : nullptr;
    const char* value = variables.contains(name) ? variables.at(name).c_str() : inherited;
    const bool falls_back =
        from_environment && !fallback.empty() && (value == nullptr || *value == '\0');
    if (value == nullptr && !falls_back && unset != nullptr) unset->push_back(name);
    expanded += before + (falls_back ? fallback.substr(2) : value != nullptr ? value : whole);
  }
  return expanded.append(rest.data(), rest.size());
}

}  // namespace modrail::mods::config
