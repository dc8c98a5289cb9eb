#include "engine/src/history/import/json_lines.hpp"

#include <zstd.h>

#include "modrail/base/text.hpp"

namespace modrail::engine {
namespace {

constexpr std::size_t kFileChunkBytes = 64 * 1024;

}  // namespace

JsonLines::JsonLines(const std::filesystem::path& path, ImportReport& report,
                     std::function<void(std::int64_t)> on_read)
    : file_(path, std::ios::binary),
      report_(report),
      on_read_(std::move(on_read)),
      may_be_one_object_(path.extension() == ".json") {
  if (!file_.is_open()) failure_ = SystemError("it cannot be read", errno);
  if (path.extension() == ".zst") decompressor_.reset(ZSTD_createDCtx(), ZSTD_freeDCtx);
}

std::optional<Json> JsonLines::Next() {
  while (std::optional<std::string> line = NextLine()) {
    if (WithoutBom(*line).find_first_not_of(" \t\r") == std::string::npos) continue;
    auto json = ParseJson(ValidUtf8(*line), kLineLimits);
    if (std::exchange(may_be_one_object_, false) && !json) {
      json = ParseJson(ValidUtf8(*line + "\n" + RestOfFile()), kLineLimits);
      if (!json && !failure_) failure_ = Error{ErrorCode::kInvalidArgument, json.error().message};
    }
    if (json && json.value().is_object()) return std::move(json).value();
    ++report_.skipped_lines;
    ++report_.broken_lines;
  }
  return std::nullopt;
}

// Of a line that is too long it keeps only enough to be refused.
std::optional<std::string> JsonLines::NextLine() {
  std::optional<std::string> line;
  while (text_used_ < text_.size() || Fill()) {
    const std::size_t end = std::min(text_.find('\n', text_used_), text_.size());
    if (!line) line.emplace();
    if (line->size() <= kLineLimits.bytes_max) line->append(text_, text_used_, end - text_used_);
    text_used_ = end + 1;
    if (end < text_.size()) break;
  }
  return line;
}

std::string JsonLines::RestOfFile() {
  std::string rest;
  while (rest.size() <= kLineLimits.bytes_max && (text_used_ < text_.size() || Fill()))
    rest.append(text_, std::exchange(text_used_, text_.size()));
  return rest;
}

bool JsonLines::Fill() {
  text_.clear();
  text_used_ = 0;
  return !failure_ && (decompressor_ ? Decompress() : ReadInto(text_));
}

bool JsonLines::ReadInto(std::string& buffer) {
  buffer.resize(kFileChunkBytes);
  file_.read(buffer.data(), std::ssize(buffer));
  if (file_.bad()) failure_ = SystemError("it cannot be read", errno);
  buffer.resize(static_cast<std::size_t>(file_.gcount()));
  on_read_(bytes_read_ += file_.gcount());
  return !buffer.empty();
}

bool JsonLines::Decompress() {
  while (text_.empty()) {
    if (packed_used_ == packed_.size()) {
      packed_used_ = 0;
      ReadInto(packed_);
    }
    const bool has_input = !packed_.empty();
    if (!has_input && !is_within_frame_) return false;
    text_.resize(kFileChunkBytes);
    ZSTD_inBuffer input{packed_.data(), packed_.size(), packed_used_};
    ZSTD_outBuffer output{text_.data(), text_.size(), 0};
    const std::size_t wanted = ZSTD_decompressStream(decompressor_.get(), &output, &input);
    packed_used_ = input.pos;
    text_.resize(output.pos);
    is_within_frame_ = wanted != 0;
    const bool is_damaged = ZSTD_isError(wanted) != 0;
    if (!is_damaged && (has_input || !text_.empty() || !is_within_frame_)) continue;
    failure_ = Error{ErrorCode::kInvalidArgument,
                     Concat("it cannot be decompressed: ",
                            is_damaged ? ZSTD_getErrorName(wanted) : "it is cut short")};
    return false;
  }
  return true;
}

}  // namespace modrail::engine
