#include "mods/lsp/query.hpp"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "modrail/base/text.hpp"
#include "modrail/events/secrets.hpp"
#include "mods/lsp/sight.hpp"

namespace modrail::mods::lsp {
namespace {

constexpr std::size_t kAnswerBytesMax = 30'000;
constexpr std::size_t kFindingsShownMax = 200;
constexpr std::size_t kExcerptBytesMax = 200;

constexpr auto kMethodOfOperation = std::to_array<std::pair<std::string_view, const char*>>({
    {"goToDefinition", "textDocument/definition"},
    {"findReferences", "textDocument/references"},
    {"hover", "textDocument/hover"},
    {"documentSymbol", "textDocument/documentSymbol"},
    {"workspaceSymbol", "workspace/symbol"},
    {"goToImplementation", "textDocument/implementation"},
    {"prepareCallHierarchy", "textDocument/prepareCallHierarchy"},
    {"incomingCalls", "callHierarchy/incomingCalls"},
    {"outgoingCalls", "callHierarchy/outgoingCalls"},
});

// By the protocol's numbers.
constexpr std::array kSymbolKinds{
    "symbol",   "file",        "module",      "namespace", "package",   "class",         "method",
    "property", "field",       "constructor", "enum",      "interface", "function",      "variable",
    "constant", "string",      "number",      "boolean",   "array",     "object",        "key",
    "null",     "enum member", "struct",      "event",     "operator",  "type parameter"};

// A place that an answer names.
struct Finding {
  std::string path;  // Empty if it is in no file, as in an archive.
  Json position;
  std::string symbol;  // Without one, its line is shown.
};

std::string SymbolInWords(const Json& symbol, const std::string& container) {
  const auto kind = static_cast<std::size_t>(CountIn(symbol, "kind"));
  const std::string& within = container.empty() ? StringMember(symbol, "containerName") : container;
  return Concat(kSymbolKinds.at(kind < kSymbolKinds.size() ? kind : 0), " ",
                StringMember(symbol, "name"), within.empty() ? "" : " in ", within);
}

// The first of these members that `object` has, or else `object` itself.
const Json* MemberOrWhole(const Json* object, std::initializer_list<const char*> keys) {
  const auto* key =
      std::ranges::find_if(keys, [&](const char* each) { return object->contains(each); });
  return key == keys.end() ? object : &(*object)[*key];
}

// Takes locations, links, symbols of all three forms, and calls. `path` is the file that was asked
// about.
void Gather(const Json& answer, const std::string& path, const std::string& container,
            std::vector<Finding>& into) {
  if (answer.is_array()) {
    for (const Json& each : answer) Gather(each, path, container, into);
  }
  if (!answer.is_object()) return;
  const Json& item = *MemberOrWhole(&answer, {"from", "to"});
  const Json& place = *MemberOrWhole(&item, {"location"});
  const std::string& uri = StringMember(place, place.contains("targetUri") ? "targetUri" : "uri");
  const Json& range = *MemberOrWhole(&place, {"targetSelectionRange", "selectionRange", "range"});
  into.push_back({uri.empty() ? path : PathOfUri(uri).value_or(""), Member(range, "start"),
                  item.contains("name") ? SymbolInWords(item, container) : ""});
  Gather(Member(item, "children"), path, StringMember(item, "name"), into);
}

std::string HoverText(const Json& contents) {
  if (contents.is_string()) return contents;
  if (!contents.is_array()) return StringMember(contents, "value");
  std::string text;
  for (const Json& each : contents) text.append(text.empty() ? "" : "\n\n").append(HoverText(each));
  return text;
}

class Query {
 public:
  Query(Host& host, LanguageClient& client, const rules::Policy& policy, const Json& input)
      : host_(host),
        client_(client),
        policy_(policy),
        input_(input),
        cwd_(host.cwd()),
        operation_(StringMember(input, "operation")),
        path_(StringMember(input, "filePath")) {}

  Task<Result<ToolResult>> Run(Document document) {
    BOOST_OUTCOME_CO_TRY(const Json params, ParamsFor(document));
    co_await client_.Refresh(host_.session(), {path_});
    client_.Show(path_, std::move(document), /*was_written=*/false);
    // Until it has read the file, a server may know none of the project's symbols.
    if (operation_ == "workspaceSymbol" || operation_ == "findReferences")
      co_await client_.AwaitDiagnostics({path_});
    BOOST_OUTCOME_CO_TRY(const Json answer, co_await Ask(params));
    auto wording = operation_ == "hover" ? Hover(answer, params) : List(answer);
    BOOST_OUTCOME_CO_TRY(std::string text, co_await std::move(wording));
    text =
        Cut(text.empty() ? "The language server found nothing." : std::move(text), kAnswerBytesMax);
    co_return ToolResult::Success(text, {{"operation", operation_},
                                         {"filePath", path_},
                                         {"result", text},
                                         {"resultCount", count_},
                                         {"fileCount", files_.size()}});
  }

 private:
  // A secret is masked first, since a part of it could not be.
  std::string Cut(std::string text, std::size_t bytes_max) const {
    return Abbreviate(MaskSecrets(std::move(text), host_.secrets()), bytes_max);
  }

  Result<Json> ParamsFor(const Document& document) const {
    if (operation_ == "workspaceSymbol") return Json{{"query", StringMember(input_, "query")}};
    Json params{{"textDocument", {{"uri", UriOf(path_)}}}};
    if (operation_ == "documentSymbol") return params;
    const std::int64_t line = CountIn(input_, "line");
    if (line == 0 || !input_.contains("character"))
      return Error{ErrorCode::kInvalidArgument, operation_ + " needs a line and a character"};
    if (line > document.line_count())
      return Error{ErrorCode::kInvalidArgument, Concat(path_, " has no line ", line)};
    params["position"] = document.PositionOf(line, CountIn(input_, "character"));
    if (operation_ == "findReferences") params["context"] = {{"includeDeclaration", true}};
    return params;
  }

  Task<Result<Json>> Ask(Json params) {
    if (operation_.ends_with("Calls")) {
      BOOST_OUTCOME_CO_TRY(const Json items,
                           co_await client_.Ask("textDocument/prepareCallHierarchy", params));
      if (!items.is_array() || items.empty()) co_return Json::array();
      params = {{"item", items[0]}};
    }
    const auto* row = std::ranges::find(kMethodOfOperation, operation_,
                                        [](const auto& each) { return each.first; });
    co_return co_await client_.Ask(row->second, std::move(params));
  }

  // The file that was asked about has passed the rules, or been approved.
  Task<Result<Sights>> Judge(const std::vector<Finding>& findings) const {
    std::set<std::string> paths;
    for (const Finding& each : findings) {
      if (!each.path.empty() && each.path != path_) paths.insert(each.path);
    }
    BOOST_OUTCOME_CO_TRY(Sights sights,
                         co_await SightsOf(host_.session(), policy_, cwd_, std::move(paths)));
    sights[path_] = Sight::kWhole;
    co_return sights;
  }

  // A hover quotes the declaration, with its value and its comment.
  Task<Result<std::string>> Hover(const Json& answer, const Json& params) {
    std::string text = HoverText(Member(answer, "contents"));
    if (text.empty()) co_return text;
    if (policy_.RestrictsReading()) {
      BOOST_OUTCOME_CO_TRY(const Json defined,
                           co_await client_.Ask("textDocument/definition", params));
      std::vector<Finding> findings;
      Gather(defined, path_, "", findings);
      // Not every server tells the two apart.
      if (const auto declared = co_await client_.Ask("textDocument/declaration", params))
        Gather(declared.value(), path_, "", findings);
      BOOST_OUTCOME_CO_TRY(const Sights sights, co_await Judge(findings));
      if (std::ranges::any_of(sights, [](const auto& each) { return each.second == Sight::kNone; }))
        co_return "It is declared in a file that the rules keep from being read.";
    }
    count_ = 1;
    files_.try_emplace(path_);
    co_return text;
  }

  Task<std::string> LineOf(const Finding& finding) {
    if (!files_.contains(finding.path)) {
      Result<Document> read = co_await ReadDocument(host_.session(), finding.path);
      files_[finding.path] = read ? std::move(read).value() : Document();
    }
    const Document& document = files_.at(finding.path);
    std::string text = finding.symbol.empty()
                           ? std::string(document.Line(CountIn(finding.position, "line")))
                           : finding.symbol;
    absl::StripAsciiWhitespace(&text);
    co_return Concat(ShortPath(finding.path, cwd_), ":", document.InWords(finding.position), ": ",
                     Cut(std::move(text), kExcerptBytesMax), "\n");
  }

  Task<Result<std::string>> List(const Json& answer) {
    constexpr std::size_t kNamesMax = 5;
    std::vector<Finding> findings;
    Gather(answer, path_, "", findings);
    BOOST_OUTCOME_CO_TRY(const Sights sights, co_await Judge(findings));
    std::string text;
    std::set<std::string> outside;
    std::size_t withheld = 0;
    for (const Finding& each : findings) {
      const Sight sight = each.path.empty() ? Sight::kNone : sights.at(each.path);
      if (sight == Sight::kName && outside.size() < kNamesMax) outside.insert(each.path);
      if (sight != Sight::kWhole) {
        ++withheld;
      } else if (++count_ <= kFindingsShownMax) {
        text += co_await LineOf(each);
      }
    }
    if (count_ > kFindingsShownMax) text += Concat("(and ", count_ - kFindingsShownMax, " more)\n");
    if (withheld > 0)
      text += Concat("(", withheld, " left out, in files that may not be read unasked)\n");
    for (const std::string& path : outside) text += Concat("(Read would ask for ", path, ")\n");
    co_return text;
  }

  Host& host_;
  LanguageClient& client_;
  const rules::Policy& policy_;
  const Json& input_;
  std::string cwd_;
  std::string operation_;
  std::string path_;
  std::size_t count_ = 0;
  std::map<std::string, Document> files_;  // Those that the answer shows.
};

}  // namespace

Tool LspTool() {
  Json schema = ParseSchema(R"json({"type": "object", "properties": {
      "operation": {"type": "string"},
      "filePath": {"type": "string", "minLength": 1, "description": "For workspaceSymbol, any file of the language."},
      "line": {"type": "integer", "minimum": 1, "description": "From 1, as Read numbers them."},
      "character": {"type": "integer", "minimum": 1, "description": "Within the line, from 1."},
      "query": {"type": "string", "description": "For workspaceSymbol: a name, or a part of one."}},
      "required": ["operation", "filePath"], "additionalProperties": false})json")
                    .value();
  for (const auto& [operation, method] : kMethodOfOperation)
    schema["properties"]["operation"]["enum"].push_back(operation);
  return {
      .name = "LSP",
      .description =
          "Asks a language server about code: where the name at a line and character is defined, "
          "used, implemented or called, what its type is (hover), and which symbols a file or the "
          "project has. It serves these files:",
      .input_schema = std::move(schema),
      .read_only = true};
}

Task<Result<ToolResult>> AnswerQuery(Host& host, LanguageClient& client,
                                     const rules::Policy& policy, const Json& input,
                                     Document document) {
  co_return co_await Query(host, client, policy, input).Run(std::move(document));
}

}  // namespace modrail::mods::lsp
