// When to compact, which results to move out, and how many images to keep.
#include <algorithm>

#include "modrail/base/text.hpp"
#include "modrail/mods/builtin.hpp"
#include "mods/common/compaction_point.hpp"
#include "mods/common/options.hpp"

namespace modrail::mods {
namespace context {
namespace {

constexpr std::int64_t kBytesPerToken = 4;
constexpr std::int64_t kCompactAtPercent = 80;
constexpr std::int64_t kPreviewBytes = 2'000;
constexpr std::int64_t kResultBytesMin = 2 * kPreviewBytes;

struct Options {
  std::optional<std::int64_t> window_tokens;
  std::optional<std::int64_t> compact_at_percent;
  std::optional<std::int64_t> result_bytes_max;
  std::optional<std::int64_t> batch_bytes_max;
  std::optional<std::int64_t> image_bytes_max;
  MODRAIL_FIELDS(Options, window_tokens, compact_at_percent, result_bytes_max, batch_bytes_max,
                 image_bytes_max)
};

// The bounds for one model.
struct Budget {
  std::int64_t result_bytes;
  std::int64_t batch_bytes;
  std::int64_t image_bytes;
};

std::optional<std::int64_t> WindowOf(const Options& options, const std::string& model) {
  if (options.window_tokens) return options.window_tokens;
  // Common among each provider's models. One with a smaller window compacts when it overflows.
  if (model.starts_with("anthropic/")) return 200'000;
  return model.starts_with("openai/") ? std::optional(128'000) : std::nullopt;
}

Budget BudgetFor(const Options& options, const std::string& model) {
  const auto window = WindowOf(options, model);
  // One result may fill a quarter of the window, up to a little more than a whole Read.
  const std::int64_t result_bytes = options.result_bytes_max.value_or(std::clamp<std::int64_t>(
      window.value_or(200'000) * kBytesPerToken / 4, kResultBytesMin, 110'000));
  return {result_bytes, options.batch_bytes_max.value_or(2 * result_bytes),
          options.image_bytes_max.value_or(20'000'000)};
}

// The variables can only bring the point forward.
bool IsFull(const Options& options, const TuningValues& values, const std::string& model,
            std::int64_t tokens) {
  const auto window = WindowOf(options, model);
  if (!window) return false;
  const auto usual = static_cast<double>(options.compact_at_percent.value_or(kCompactAtPercent));
  const double percent = values.Number("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE", usual).value_or(usual);
  const auto room = static_cast<double>(WindowForCompaction(values, *window));
  return tokens >= static_cast<std::int64_t>(room * percent / 100);
}

Options Checked(Options options) {
  const auto require = [](const char* name, std::optional<std::int64_t> value, std::int64_t least,
                          std::int64_t most) {
    if (value && (*value < least || *value > most))
      throw std::invalid_argument(
          Concat("bad options: ", name, " must be from ", least, " to ", most));
  };
  constexpr std::int64_t kHuge = 1'000'000'000;
  require("window_tokens", options.window_tokens, 1, kHuge);
  require("compact_at_percent", options.compact_at_percent, 1, 100);
  require("result_bytes_max", options.result_bytes_max, kResultBytesMin, kHuge);
  require("batch_bytes_max", options.batch_bytes_max, kResultBytesMin, kHuge);
  require("image_bytes_max", options.image_bytes_max, 0, kHuge);
  return options;
}

std::string Preview(const NewResult& result) {
  const std::string_view start = Head(result.text, kPreviewBytes);
  return Concat(start, "\n[This is the start of ", result.text.size(),
                " bytes. For more, call ReadResult with tool_use_id \"", result.tool_use_id,
                "\" and offset ", start.size(), ".]");
}

Task<ContextCheck::Answer> Check(Options options, Host& host, const ContextCheck& event,
                                 Next<ContextCheck> next) {
  if (event.window_tokens)
    options.window_tokens =
        std::min(*event.window_tokens, options.window_tokens.value_or(*event.window_tokens));
  const Budget budget = BudgetFor(options, event.model);
  std::multimap<std::int64_t, const NewResult*, std::greater<>> largest_first;
  std::int64_t batch_bytes = 0;
  for (const NewResult& result : event.new_results) {
    largest_first.emplace(std::ssize(result.text), &result);
    batch_bytes += std::ssize(result.text);
  }
  ContextCheck::Answer answer;
  std::int64_t tokens = event.tokens;
  for (const auto& [bytes, result] : largest_first) {
    if (bytes <= kResultBytesMin ||
        (bytes <= budget.result_bytes && batch_bytes <= budget.batch_bytes))
      break;
    answer.moved.push_back({result->tool_use_id, Preview(*result)});
    const std::int64_t saved = bytes - std::ssize(answer.moved.back().text);
    batch_bytes -= saved;
    tokens -= saved / kBytesPerToken;
  }
  if (event.image_bytes > budget.image_bytes) answer.image_bytes_max = budget.image_bytes;
  const TuningValues values(host);
  if (!host.session().Shared<CompactionPoint>()->IsOff(values) &&
      IsFull(options, values, event.model, tokens))
    answer.compact = true;
  if (answer != ContextCheck::Answer()) co_return answer;
  co_return co_await next(event);
}

Task<ToolResult> ReadPart(const Options& options, Host& host, const ToolInvocation& call) {
  const Result<std::string> whole =
      co_await host.ReadResult(StringMember(call.input, "tool_use_id"));
  if (!whole) co_return ToolResult::Failure(whole.error().message);
  const std::string& text = whole.value();
  const auto offset = static_cast<std::size_t>(
      std::min(call.input.value("offset", 0.0), static_cast<double>(text.size())));
  const Budget budget = BudgetFor(options, host.model());
  const std::string_view rest = Tail(text, text.size() - offset);
  const std::string_view part = Head(rest, std::min(budget.result_bytes, budget.batch_bytes) / 2);
  const std::size_t end = text.size() - rest.size() + part.size();
  co_return ToolResult::Success(
      end == text.size()
          ? Concat(part, "\n[The end of ", end, " bytes.]")
          : Concat(part, "\n[Of ", text.size(), " bytes. The next offset is ", end, ".]"));
}

void Register(Registrar& on, const Json& given) {
  const Options options = Checked(ReadOptions<Options>(given));
  on.session().Shared<CompactionPoint>()->percent =
      options.compact_at_percent.value_or(kCompactAtPercent);
  on.ContextWindow(std::bind_front(WindowOf, options));
  on.Event<ContextCheck>(std::bind_front(Check, options));
  on.Tool({.name = "ReadResult",
           .description = "Reads one part of a tool's result that was too large to be shown whole.",
           .input_schema =
               ParseSchema(R"json({"type": "object", "required": ["tool_use_id"], "properties": {
             "tool_use_id": {"type": "string"},
             "offset": {"type": "integer", "minimum": 0, "description": "In bytes."}}})json")
                   .value(),
           .read_only = true,
           .run = std::bind_front(ReadPart, options),
           .for_every_agent = true});
}

}  // namespace
}  // namespace context

Mod Context(Json options) { return {"context", context::Register, std::move(options)}; }

}  // namespace modrail::mods
