#include "environments/files/notebook.hpp"

#include <absl/strings/ascii.h>

#include <re2/re2.h>

#include "environments/files/text_edit.hpp"
#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "modrail/events/secrets.hpp"

namespace modrail::environments {
namespace {

using OrderedJson = nlohmann::ordered_json;

constexpr std::size_t kCellsBytesMax = 100'000;
constexpr std::size_t kCellOutputBytesMax = 10'000;
constexpr std::size_t kCellsImageBytesMax = 5'000'000;  // Of base64, for all of one call.
constexpr std::size_t kCellsImagesMax = 20;
constexpr JsonLimits kNotebookLimits{.bytes_max = kFileBytesMax};

Result<Json> ParseNotebook(std::string_view content) {
  BOOST_OUTCOME_TRY(Json notebook, ParseJson(WithoutBom(content), kNotebookLimits));
  const Json& cells = Member(notebook, "cells");
  if (!cells.is_array() || !std::ranges::all_of(cells, &Json::is_object))
    return Error{ErrorCode::kInvalidArgument, "it has no list of cells"};
  return notebook;
}

// The format allows a text, or a list of its lines.
std::string JoinedLines(const Json& lines, std::string_view between = "") {
  std::string text;
  for (const Json& line : lines) {
    if (line.is_string()) text.append(text.empty() ? "" : between).append(line.get<std::string>());
  }
  return text;
}

std::string IdOfCell(const Json& cell, std::size_t index) {
  const std::string& id = StringMember(cell, "id");
  return id.empty() ? Concat("cell-", index) : id;
}

std::string LanguageOf(const Json& notebook) {
  const std::string& name =
      StringMember(Member(Member(notebook, "metadata"), "language_info"), "name");
  return name.empty() ? "python" : name;
}

std::string TextOfOutput(const Json& output) {
  static const RE2 colour("\x1b\\[[0-9;]*[A-Za-z]");
  std::string text = JoinedLines(Member(output, "text"));
  if (output.contains("ename")) {
    text = Concat(StringMember(output, "ename"), ": ", StringMember(output, "evalue"), "\n",
                  JoinedLines(Member(output, "traceback"), "\n"));
  }
  // What is displayed in another form has only the name of its class for a plain text.
  static const RE2 placeholder(R"(<IPython\.[\w.]+ object>\s*)");
  const Json& data = Member(output, "data");
  for (const char* type :
       {"text/plain", "text/markdown", "text/latex", "application/json", "text/html"}) {
    if (!data.contains(type) || (!text.empty() && !RE2::FullMatch(text, placeholder))) continue;
    text =
        std::string_view(type).ends_with("json") ? DumpJson(data[type]) : JoinedLines(data[type]);
  }
  RE2::GlobalReplace(&text, colour, "");
  return text;
}

// Gathers one result of Read.
class CellWriter {
 public:
  CellWriter(const FileCall& call, std::string language)
      : call_(call), language_(std::move(language)) {}

  bool is_full() const { return bytes_ >= kCellsBytesMax; }

  void Add(const Json& cell, std::size_t index) {
    const std::string& type = StringMember(cell, "cell_type");
    const std::string source = Shortened(JoinedLines(Member(cell, "source")), kCellsBytesMax);
    Json shown{{"cellType", type}, {"source", source}, {"cell_id", IdOfCell(cell, index)}};
    Say(Concat("[", type, " cell ", IdOfCell(cell, index), "]\n", source));
    if (type == "code") shown["language"] = language_;
    if (Member(cell, "execution_count").is_number())
      shown["execution_count"] = cell["execution_count"];
    for (const Json& output : Member(cell, "outputs")) {
      if (is_full()) {
        Say("(more outputs are left out)");
        break;
      }
      shown["outputs"].push_back(AddOutput(output));
    }
    cells.push_back(std::move(shown));
  }

  void Say(const std::string& line) {
    if (content.empty() || !std::holds_alternative<Text>(content.back()))
      content.emplace_back(Text());
    std::get<Text>(content.back()).text += line.ends_with('\n') ? line : line + "\n";
    bytes_ += line.size() + 1;
  }

  std::vector<Content> content;
  Json cells = Json::array();

 private:
  // A secret is masked first, since a part of one could not be.
  std::string Shortened(std::string text, std::size_t bytes_max) const {
    if (text.size() <= bytes_max) return text;
    text = MaskSecrets(std::move(text), call_.secrets);
    return Concat(Head(text, bytes_max / 2), "\n[the middle is left out]\n",
                  Tail(text, bytes_max / 2));
  }

  Json AddOutput(const Json& output) {
    const std::string text = Shortened(TextOfOutput(output), kCellOutputBytesMax);
    Json shown{{"output_type", StringMember(output, "output_type")}, {"text", text}};
    Say("[output]\n" + text);
    for (const char* type : {"image/png", "image/jpeg"}) {
      std::string data = JoinedLines(Member(Member(output, "data"), type));
      std::erase_if(data, absl::ascii_isspace);
      if (data.empty()) continue;
      if (images_ == kCellsImagesMax || image_bytes_ + data.size() > kCellsImageBytesMax) {
        Say("(an image is left out; read fewer cells to see it)");
        break;
      }
      ++images_;
      image_bytes_ += data.size();
      shown["image"] = {{"image_data", data}, {"media_type", type}};
      content.emplace_back(Image{type, std::move(data)});
      break;
    }
    return shown;
  }

  const FileCall& call_;
  std::string language_;
  std::size_t bytes_ = 0;
  std::size_t images_ = 0;
  std::size_t image_bytes_ = 0;
};

Error BadCellEdit(std::string why) { return {ErrorCode::kInvalidArgument, std::move(why)}; }

// A cell's own id goes before its place.
Result<std::size_t> FindCell(const Json& cells, const std::string& id) {
  for (std::size_t index = 0; index < cells.size(); ++index) {
    if (StringMember(cells[index], "id") == id) return index;
  }
  static const RE2 by_place(R"(cell-(\d{1,9}))");
  std::size_t index = 0;
  if (RE2::FullMatch(id, by_place, &index) && index < cells.size()) return index;
  return BadCellEdit(Concat("it has no cell \"", Abbreviate(id, 100), "\". Read shows the ids."));
}

OrderedJson SourceLines(const std::string& source) {
  OrderedJson lines = OrderedJson::array();
  for (std::size_t start = 0; start < source.size();) {
    const std::size_t end = std::min(source.find('\n', start), source.size() - 1) + 1;
    lines.push_back(source.substr(start, end - start));
    start = end;
  }
  return lines;
}

// What it printed is of the source that it had.
void FillCell(OrderedJson& cell, const std::string& type, const std::string& source) {
  cell["cell_type"] = type;
  cell["source"] = SourceLines(source);
  if (type == "code") {
    cell["execution_count"] = nullptr;
    cell["outputs"] = OrderedJson::array();
    cell.erase("attachments");
  } else {
    cell.erase("execution_count");
    cell.erase("outputs");
  }
}

// Cells have had ids since version 4.5, and are not valid with one before.
OrderedJson NewCell(const Json& notebook, const Json& input, std::string_view content) {
  OrderedJson cell{{"metadata", OrderedJson::object()}};
  FillCell(cell, StringMember(input, "cell_type"), StringMember(input, "new_source"));
  if (Member(notebook, "nbformat_minor") >= 5)
    cell["id"] = ShortDigest({content, DumpJson(input)}).substr(0, 8);
  return Json(cell);  // Jupyter sorts the members.
}

std::string InStyleOfNotebook(std::string_view original, const OrderedJson& notebook) {
  static const RE2 first_member(R"(^\s*\{\r?\n([ \t]*))");
  const std::string start(WithoutBom(original).substr(0, 100));
  std::string indent;
  const bool is_indented = RE2::PartialMatch(start, first_member, &indent);
  const std::string text = notebook.dump(is_indented ? static_cast<int>(indent.size()) : -1,
                                         indent.starts_with('\t') ? '\t' : ' ');
  return InStyleOf(original, original.ends_with('\n') ? text + "\n" : text);
}

Json InsertCell(OrderedJson& cells, std::size_t index, OrderedJson cell) {
  Json facts{{"cell_type", cell["cell_type"]}, {"cell_id", IdOfCell(cell, index)}};
  cells.insert(cells.begin() + static_cast<std::ptrdiff_t>(index), std::move(cell));
  return facts;
}

Json ChangeCell(OrderedJson& cells, std::size_t index, const Json& input) {
  const Json old = cells[index];
  const std::string type = input.value("cell_type", StringMember(old, "cell_type"));
  if (StringMember(input, "edit_mode") == "delete") {
    cells.erase(index);
  } else {
    FillCell(cells[index], type, StringMember(input, "new_source"));
  }
  return {{"cell_type", type},
          {"cell_id", IdOfCell(old, index)},
          {"old_source", JoinedLines(Member(old, "source"))},
          {"old_cell_type", StringMember(old, "cell_type")}};
}

}  // namespace

std::optional<ToolResult> ShowNotebook(const FileCall& call, std::string_view content,
                                       Knowledge& knowledge) {
  const Result<Json> notebook = ParseNotebook(content);
  if (!notebook) return std::nullopt;
  const Json& cells = notebook.value()["cells"];
  const std::size_t first = std::max<std::size_t>(call.CountAt("offset", 1), 1);
  const std::size_t last = std::min(first - 1 + call.CountAt("limit", cells.size()), cells.size());
  CellWriter writer(call, LanguageOf(notebook.value()));
  std::size_t number = first;
  for (; number <= last && !writer.is_full(); ++number) writer.Add(cells[number - 1], number - 1);
  const bool has_more = number <= cells.size();
  if (has_more || number == first)
    writer.Say(Concat("(the notebook has ", cells.size(), " cells",
                      has_more ? Concat("; go on with offset ", number, ")") : ")"));
  knowledge.sighting = AfterReading(knowledge.sighting, content, static_cast<std::int64_t>(first),
                                    has_more ? std::optional<std::int64_t>(number) : std::nullopt);
  return ToolResult{
      .content = std::move(writer.content),
      .structured = {
          {"type", "notebook"},
          {"file", {{"filePath", call.PathAt("file_path")}, {"cells", std::move(writer.cells)}}}}};
}

Result<EditedNotebook> EditNotebook(std::string_view content, const Json& input) {
  const Result<Json> parsed = ParseNotebook(content);
  if (!parsed) return BadCellEdit("it is no notebook: " + parsed.error().message);
  const std::string mode = input.value("edit_mode", "replace");
  const std::string& id = StringMember(input, "cell_id");
  if (mode == "insert" ? !input.contains("cell_type") : id.empty())
    return BadCellEdit(
        Concat("to ", mode, " a cell, give its ", mode == "insert" ? "cell_type." : "cell_id."));
  BOOST_OUTCOME_TRY(const std::size_t index,
                    id.empty() ? Result<std::size_t>(0) : FindCell(parsed.value()["cells"], id));
  OrderedJson notebook = OrderedJson::parse(WithWholeCharacters(std::string(WithoutBom(content))),
                                            nullptr, /*allow_exceptions=*/false);
  if (!notebook.is_object()) return BadCellEdit("it is no notebook.");
  Json facts = mode == "insert" ? InsertCell(notebook["cells"], id.empty() ? 0 : index + 1,
                                             NewCell(parsed.value(), input, content))
                                : ChangeCell(notebook["cells"], index, input);
  facts.update({{"new_source", StringMember(input, "new_source")},
                {"edit_mode", mode},
                {"language", LanguageOf(parsed.value())},
                {"error", ""}});
  return EditedNotebook{InStyleOfNotebook(content, notebook), std::move(facts)};
}

}  // namespace modrail::environments
