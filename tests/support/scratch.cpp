#include "tests/support/scratch.hpp"

#include <fstream>
#include <sstream>
#include <thread>

#include <sqlite3.h>

namespace modrail::test {

Scratch::Scratch() {
  std::string pattern = fs::temp_directory_path() / "modrail tést-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot make " + pattern);
  path_ = fs::canonical(pattern);
}

Scratch::~Scratch() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string Scratch::Write(std::string_view name, std::string_view content) const {
  fs::create_directories((path_ / name).parent_path());
  std::ofstream(path_ / name, std::ios::binary) << content;
  return path_ / name;
}

std::string Scratch::Read(std::string_view name) const { return ReadWhole(path_ / name); }

std::string ReadWhole(const fs::path& path) {
  std::ostringstream content;
  content << std::ifstream(path, std::ios::binary).rdbuf();
  return content.str();
}

std::vector<std::string> Sql(const std::string& path, const std::string& sql) {
  std::vector<std::string> rows;
  const auto add_row = [](void* context, int count, char** values, char**) {
    std::string& row = static_cast<std::vector<std::string>*>(context)->emplace_back();
    for (int i = 0; i < count; ++i)
      row.append(i == 0 ? "" : "|").append(values[i] ? values[i] : "NULL");
    return 0;
  };
  sqlite3* database = nullptr;
  sqlite3_open(path.c_str(), &database);
  sqlite3_busy_timeout(database, 10'000);
  const int code = sqlite3_exec(database, sql.c_str(), add_row, &rows, nullptr);
  const std::string message = sqlite3_errmsg(database);
  sqlite3_close(database);
  if (code != SQLITE_OK) throw std::runtime_error(message);
  return rows;
}

bool ProcessEnds(int id) {
  for (int tries = 0; tries < 1000; ++tries) {
    const std::string status = ReadWhole("/proc/" + std::to_string(id) + "/stat");
    if (status.empty() || status.find(") Z ") != std::string::npos) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return false;
}

}  // namespace modrail::test
