#include "mods/web/html.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <libxml/HTMLparser.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <set>
#include <vector>

#include "modrail/base/late_function.hpp"
#include "modrail/base/text.hpp"

namespace modrail::mods::web {
namespace {

constexpr const char* kLibxml = LIBXML_VERSION >= 21400 ? "libxml2.so.16" : "libxml2.so.2";
MODRAIL_LATE_FUNCTION(kLibxml, htmlReadIO);
MODRAIL_LATE_FUNCTION(kLibxml, xmlFreeDoc);
MODRAIL_LATE_FUNCTION(kLibxml, xmlInitParser);

constexpr std::chrono::seconds kParsingTimeMax{5};
constexpr std::size_t kListIndentsMax = 8;

// The parser takes the page in pieces, which is the chance to stop one that was made to be slow.
struct HtmlSource {
  static int Read(void* context, char* buffer, int room) {
    auto& source = *static_cast<HtmlSource*>(context);
    if (std::chrono::steady_clock::now() > source.deadline) return 0;
    const std::size_t count = source.rest.copy(buffer, room);
    source.rest.remove_prefix(count);
    return static_cast<int>(count);
  }

  std::string_view rest;
  std::chrono::steady_clock::time_point deadline =
      std::chrono::steady_clock::now() + kParsingTimeMax;
};

std::string_view Characters(const xmlChar* text) {
  return text == nullptr ? "" : reinterpret_cast<const char*>(text);
}

std::optional<std::string_view> AttributeOf(const xmlNode& element, std::string_view name) {
  for (const xmlAttr* each = element.properties; each != nullptr; each = each->next) {
    if (Characters(each->name) == name)
      return each->children == nullptr ? "" : Characters(each->children->content);
  }
  return std::nullopt;
}

// A tab that is not the first, a folded section, or a part that React streams and then moves.
bool IsShownLater(const xmlNode& element) {
  return AttributeOf(element, "role") == "tabpanel" ||
         AttributeOf(element, "hidden") == "until-found" ||
         AttributeOf(element, "id").value_or("").starts_with("S:");
}

// What stands before and after its text. Without them, a power of ten would read as another number.
std::pair<std::string_view, std::string_view> MarksAround(std::string_view name) {
  if (name == "code") return {"`", "`"};
  if (name == "sup") return {"<sup>", "</sup>"};
  if (name == "sub") return {"<sub>", "</sub>"};
  if (name == "del" || name == "s" || name == "strike") return {"~~", "~~"};
  return {};
}

int FirstNumberOf(const xmlNode& list) {
  constexpr int kStartMax = 1'000'000;
  int start = 1;
  const bool is_given =
      absl::SimpleAtoi(std::string(AttributeOf(list, "start").value_or("")), &start);
  return is_given ? std::clamp(start, 1, kStartMax) : 1;
}

bool IsUnseen(const xmlNode& element) {
  static const std::set<std::string_view> names{"script", "style",  "noscript", "template",
                                                "svg",    "iframe", "select",   "canvas"};
  return names.contains(Characters(element.name)) ||
         (AttributeOf(element, "hidden") && !IsShownLater(element));
}

// How many line breaks stand around it.
int BreaksAround(std::string_view name) {
  static const std::set<std::string_view> paragraphs{"p",  "h1",    "h2",    "h3",    "h4",
                                                     "h5", "h6",    "pre",   "table", "blockquote",
                                                     "hr", "title", "figure"};
  static const std::set<std::string_view> lines{
      "div",  "li",    "ul",      "ol",      "dl",      "dt",      "dd",
      "tr",   "br",    "section", "article", "header",  "footer",  "nav",
      "main", "aside", "form",    "details", "summary", "caption", "address"};
  return paragraphs.contains(name) ? 2 : static_cast<int>(lines.contains(name));
}

// Empty unless it leads to another page.
std::string_view TargetOfLink(const xmlNode& element) {
  const std::string_view target = AttributeOf(element, "href").value_or("");
  return target.starts_with('#') || target.starts_with("javascript:") || target.starts_with("data:")
             ? ""
             : target;
}

// Breaks, spaces and opening marks wait for the text that they go before, so that an empty element
// leaves nothing.
class MarkdownWriter {
 public:
  // Says whether to go into it. If so, Leave follows.
  bool Enter(const xmlNode& node) {
    if (node.type == XML_TEXT_NODE) AddText(Characters(node.content));
    if (node.type != XML_ELEMENT_NODE || IsUnseen(node)) return false;
    const std::string_view name = Characters(node.name);
    open_.push_back({text_.size(), marks_.size()});
    if (verbatim_ > 0) {
      if (name == "br") text_ += '\n';
    } else {
      Break(BreaksAround(name));
      Open(node, name);
    }
    if (name == "pre") ++verbatim_;
    return true;
  }

  void Leave(const xmlNode& node) {
    const std::string_view name = Characters(node.name);
    const Opening opening = open_.back();
    open_.pop_back();
    if (name == "pre") --verbatim_;
    if (verbatim_ > 0) return;
    if (name == "ul" || name == "ol") lists_.pop_back();
    if (text_.size() == opening.text_bytes && name != "td" && name != "th") {
      marks_.resize(std::min(marks_.size(), opening.marks_bytes));
    } else {
      Close(node, name);
    }
    Break(BreaksAround(name));
  }

  std::string Finish() { return std::move(text_); }

 private:
  struct Opening {
    std::size_t text_bytes;
    std::size_t marks_bytes;
  };

  void Open(const xmlNode& node, std::string_view name) {
    if (name.size() == 2 && name[0] == 'h' && absl::ascii_isdigit(name[1]))
      marks_ += std::string(name[1] - '0', '#') + " ";
    if (name == "ul" || name == "ol") lists_.push_back(name == "ol" ? FirstNumberOf(node) : 0);
    if (name == "li") marks_ += MarkOfItem();
    if (name == "td" || name == "th") Put("| ");
    if (name == "pre") marks_ += "```\n";
    marks_ += MarksAround(name).first;
    if (name == "a" && !TargetOfLink(node).empty()) marks_ += '[';
    if (const auto words = name == "img" ? AttributeOf(node, "alt") : std::nullopt;
        words && !words->empty())
      AddText(Concat("(image: ", *words, ")"));
  }

  void Close(const xmlNode& node, std::string_view name) {
    if (name == "td" || name == "th") {
      breaks_ = 0;
      needs_space_ = true;
    }
    if (name == "tr") text_ += " |";
    if (name == "pre") text_ += text_.ends_with('\n') ? "```" : "\n```";
    text_ += MarksAround(name).second;
    if (name == "button") needs_space_ = true;
    if (name == "a" && !TargetOfLink(node).empty()) text_ += Concat("](", TargetOfLink(node), ")");
  }

  std::string MarkOfItem() {
    if (lists_.empty()) return "- ";
    const std::string indent(2 * std::min(lists_.size() - 1, kListIndentsMax), ' ');
    return lists_.back() == 0 ? indent + "- " : Concat(indent, lists_.back()++, ". ");
  }

  // What begins a cell stays on its row.
  void Break(int count) {
    if (!text_.ends_with("| ")) breaks_ = std::max(breaks_, count);
  }

  void Put(std::string_view piece) {
    if (!text_.empty() && breaks_ > 0) {
      text_.append(breaks_, '\n');
    } else if (!text_.empty() && needs_space_ && !text_.ends_with(' ')) {
      text_ += ' ';
    }
    breaks_ = 0;
    needs_space_ = false;
    text_.append(std::exchange(marks_, "")).append(piece);
  }

  void AddText(std::string_view text) {
    if (verbatim_ > 0)
      return Put(marks_.ends_with('\n') && text.starts_with('\n') ? text.substr(1) : text);
    while (!text.empty()) {
      const std::size_t length = std::min(text.find_first_of(" \t\r\n\f"), text.size());
      if (length > 0) Put(text.substr(0, length));
      needs_space_ = needs_space_ || length < text.size();
      text.remove_prefix(std::min(length + 1, text.size()));
    }
  }

  std::string text_;
  std::string marks_;
  int breaks_ = 0;
  bool needs_space_ = false;
  int verbatim_ = 0;
  std::vector<Opening> open_;
  std::vector<int> lists_;  // The next number of each, or 0 for one with bullets.
};

// Without recursion, since a page may be nested to any depth.
std::string MarkdownOfTree(const xmlDoc& document) {
  MarkdownWriter writer;
  std::vector<const xmlNode*> above;
  for (const xmlNode* node = document.children; node != nullptr || !above.empty();) {
    if (node == nullptr) {
      writer.Leave(*above.back());
      node = above.back()->next;
      above.pop_back();
    } else if (writer.Enter(*node)) {
      above.push_back(node);
      node = node->children;
    } else {
      node = node->next;
    }
  }
  return writer.Finish();
}

}  // namespace

Result<std::string> MarkdownOfHtml(const std::string& html) {
  BOOST_OUTCOME_TRY(const auto initialize, xmlInitParser.Find());
  [[maybe_unused]] static const bool is_initialized = (initialize(), true);
  constexpr int kOptions = HTML_PARSE_RECOVER | HTML_PARSE_NOERROR | HTML_PARSE_NOWARNING |
                           HTML_PARSE_NONET | HTML_PARSE_IGNORE_ENC |
                           static_cast<int>(XML_PARSE_HUGE);
  HtmlSource source{html};
  const std::unique_ptr<xmlDoc, void (*)(xmlDoc*)> document(
      htmlReadIO(HtmlSource::Read, nullptr, &source, nullptr, "UTF-8", kOptions), xmlFreeDoc);
  std::string text = document ? MarkdownOfTree(*document) : "";
  if (!source.rest.empty()) text += "\n\n(the rest of the page could not be read)";
  return ValidUtf8(std::move(text));
}

}  // namespace modrail::mods::web
