#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace modrail::test {

namespace fs = std::filesystem;

// A temporary folder, with a space and an accent in its name as users' folders have.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  const fs::path& path() const { return path_; }
  std::string operator/(std::string_view name) const { return path_ / name; }
  // Gives the file's path.
  std::string Write(std::string_view name, std::string_view content) const;
  std::string Read(std::string_view name) const;
  bool Has(std::string_view name) const { return fs::exists(path_ / name); }

 private:
  fs::path path_;
};

std::string ReadWhole(const fs::path& path);

// Runs `sql` on a connection of its own, as the sqlite3 program would. Columns are joined by "|".
std::vector<std::string> Sql(const std::string& path, const std::string& sql);

// Waits, within a generous bound, until the process has ended. Says whether it has.
bool ProcessEnds(int id);

}  // namespace modrail::test
