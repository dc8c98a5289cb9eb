#pragma once

#include <filesystem>
#include <fstream>

#include "modrail/engine/history.hpp"

struct ZSTD_DCtx_s;

namespace modrail::engine {

// Room for the largest record.
inline constexpr JsonLimits kLineLimits{256 * 1024 * 1024, 140, 4 * JsonLimits().values_max};

// The JSON objects of a file, one a line. A file named `.json` may instead be one object on many
// lines, and one named `.zst` is decompressed. Other lines are counted in the report as broken.
class JsonLines {
 public:
  // `on_read` is told how many of the file's bytes have been read.
  JsonLines(const std::filesystem::path& path, ImportReport& report,
            std::function<void(std::int64_t)> on_read);

  std::optional<Json> Next();
  // Why the file could not be read to its end, if it could not.
  const std::optional<Error>& failure() const { return failure_; }

 private:
  std::optional<std::string> NextLine();
  std::string RestOfFile();
  bool Fill();
  bool ReadInto(std::string& buffer);
  bool Decompress();

  std::ifstream file_;
  ImportReport& report_;
  std::function<void(std::int64_t)> on_read_;
  bool may_be_one_object_;
  std::int64_t bytes_read_ = 0;
  std::string text_;
  std::size_t text_used_ = 0;
  std::shared_ptr<ZSTD_DCtx_s> decompressor_;
  std::string packed_;
  std::size_t packed_used_ = 0;
  bool is_within_frame_ = false;
  std::optional<Error> failure_;
};

}  // namespace modrail::engine
