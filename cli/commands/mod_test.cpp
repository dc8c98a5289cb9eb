// `mod test`.

#include "cli/commands/flags.hpp"
#include "cli/project.hpp"
#include "modrail/base/text.hpp"
#include "modrail/mods/mod_tests.hpp"
#include "modrail/testing/scenario.hpp"
#include "platform/terminal.hpp"

namespace modrail::cli {
namespace {

namespace fs = std::filesystem;

bool IsTestFile(const fs::path& path) {
  return path.native().ends_with(".test.ts") || path.native().ends_with(".test.tsx");
}

// At any depth, but not in hidden folders or installed packages.
void AddTestFiles(const fs::path& folder, std::set<fs::path>& files) {
  std::error_code ignored;
  for (fs::recursive_directory_iterator
           each(folder, fs::directory_options::skip_permission_denied, ignored),
       end;
       each != end; each.increment(ignored)) {
    const std::string name = each->path().filename();
    if (name.starts_with('.') || name == "node_modules") {
      each.disable_recursion_pending();
    } else if (IsTestFile(name)) {
      files.insert(each->path().lexically_normal());
    }
  }
}

// A plugin has JSON files of many kinds, of which only those with an "expect" are scenarios.
bool IsScenario(const fs::path& file, bool is_among_others) {
  const std::string name = file.filename();
  if (!name.ends_with(".json") || name.starts_with("package") || name == "tsconfig.json")
    return false;
  if (!is_among_others) return true;
  const Result<Json> json = mods::ReadSettingsFile(file);
  return !json || json.value().contains("expect");
}

// Its test files, and the JSON files of its "scenarios", or else its own.
std::set<fs::path> FilesInFolder(const fs::path& folder) {
  std::set<fs::path> files;
  AddTestFiles(folder, files);
  std::error_code ignored;
  const bool has_scenarios = fs::is_directory(folder / "scenarios", ignored);
  const bool is_among_others = !has_scenarios && !files.empty();
  for (const auto& entry :
       fs::directory_iterator(has_scenarios ? folder / "scenarios" : folder, ignored)) {
    if (IsScenario(entry.path(), is_among_others)) files.insert(entry.path().lexically_normal());
  }
  return files;
}

Result<std::set<fs::path>> FindFilesToRun(const std::vector<std::string>& paths) {
  std::set<fs::path> files;
  std::error_code ignored;
  for (const fs::path path : paths) {
    if (!fs::exists(path, ignored))
      return Error{ErrorCode::kNotFound, path.string() + " does not exist"};
    std::set<fs::path> found =
        fs::is_directory(path, ignored) ? FilesInFolder(path) : std::set{path};
    if (found.empty())
      return Error{ErrorCode::kNotFound,
                   Concat("there is no scenario file in ", path.string(), ", and no *.test.ts")};
    files.merge(found);
  }
  return files;
}

// Those of the flags, or else the plugin that the file is in, or else NAME.ts beside NAME.test.ts.
mods::ConfigurationFlags FlagsForTests(const fs::path& file,
                                       const mods::ConfigurationFlags& given) {
  mods::ConfigurationFlags flags{
      .plugin_dirs = given.plugin_dirs, .mods = given.mods, .outer_agent = Json::object()};
  if (!flags.mods.empty() || !flags.plugin_dirs.empty()) return flags;
  std::error_code ignored;
  for (fs::path folder = file.parent_path(); folder.has_filename(); folder = folder.parent_path()) {
    if (fs::exists(folder / ".claude-plugin/plugin.json", ignored) ||
        fs::exists(folder / "hooks/hooks.json", ignored)) {
      flags.plugin_dirs = {folder};
      return flags;
    }
  }
  const fs::path namesake = (file.parent_path() / file.stem()).replace_extension(file.extension());
  if (fs::exists(namesake, ignored)) flags.mods = {namesake};
  return flags;
}

Task<std::vector<mods::TestOutcome>> RunTests(fs::path file,
                                              const mods::ConfigurationFlags& given) {
  const fs::path cache = mods::Places::FromEnvironment().cache;
  const auto configuration =
      mods::Configuration::Load(fs::current_path(), FlagsForTests(file, given), {.cache = cache});
  mods::TestOutcome broken;
  for (const mods::Problem& problem : configuration.problems()) {
    if (problem.severity == mods::Problem::Level::kError)
      broken.problems.push_back(Concat(problem.file, ": ", problem.message));
  }
  if (broken.problems.empty()) {
    auto outcomes = co_await mods::RunTestFile(file, configuration.mod_files(), cache);
    if (outcomes) co_return std::move(outcomes).value();
    broken.problems = {outcomes.error().message};
  }
  co_return std::vector{broken};
}

class TestReport {
 public:
  explicit TestReport(bool as_json) : as_json_(as_json) {}

  void AddScenario(const fs::path& file, std::vector<std::string> problems) {
    scenarios_.push_back({{"file", file}, {"passed", problems.empty()}, {"problems", problems}});
    Count(file, {.problems = std::move(problems)});
  }

  void AddTest(const fs::path& file, const mods::TestOutcome& test) {
    tests_.push_back({{"file", file},
                      {"name", test.name},
                      {"passed", test.problems.empty() && !test.skipped},
                      {"skipped", test.skipped ? Json(*test.skipped) : Json()},
                      {"problems", test.problems}});
    Count(file, test);
  }

  // Gives the exit status.
  int Finish() const {
    if (as_json_) {
      PrintJson({{"passed", passed_},
                 {"failed", failed_},
                 {"skipped", skipped_},
                 {"scenarios", scenarios_},
                 {"tests", tests_}});
    } else {
      PrintResult(Concat(passed_, " passed, ", failed_, " failed",
                         skipped_ > 0 ? Concat(", ", skipped_, " skipped") : "", "\n"));
    }
    return failed_ == 0 ? kExitDone : kExitFailed;
  }

 private:
  void Count(const fs::path& file, const mods::TestOutcome& outcome) {
    const bool has_failed = !outcome.problems.empty();
    ++(has_failed ? failed_ : outcome.skipped ? skipped_ : passed_);
    if (as_json_) return;
    const char* word = has_failed ? "FAIL  " : outcome.skipped ? "skip  " : "ok    ";
    PrintResult(Printable(
        Concat(word, file.string(), outcome.name.empty() ? "" : ": ", outcome.name, "\n")));
    for (const std::string& line :
         outcome.skipped ? std::vector{*outcome.skipped} : outcome.problems)
      PrintResult(Printable("        " + line + "\n"));
  }

  bool as_json_;
  Json scenarios_ = Json::array();
  Json tests_ = Json::array();
  std::int64_t passed_ = 0;
  std::int64_t failed_ = 0;
  std::int64_t skipped_ = 0;
};

Task<Result<int>> TestModCommand(Arguments arguments) {
  BOOST_OUTCOME_CO_TRY(
      const auto files,
      FindFilesToRun(arguments.paths.empty() ? std::vector<std::string>{"."} : arguments.paths));
  const mods::ConfigurationFlags flags = Override({}, arguments).flags;
  TestReport report(arguments.json);
  for (const fs::path& file : files) {
    if (IsTestFile(file)) {
      const auto outcomes = co_await RunTests(fs::absolute(file).lexically_normal(), flags);
      for (const mods::TestOutcome& outcome : outcomes) report.AddTest(file, outcome);
      continue;
    }
    const auto ran = co_await RunScenarioFile(
        fs::absolute(file),
        {.mods = arguments.linked_mods, .mod_files = flags.mods, .plugin_dirs = flags.plugin_dirs});
    report.AddScenario(file, ran ? ran.value() : std::vector{ran.error().message});
  }
  co_return report.Finish();
}

}  // namespace

void DefineModTest(CLI::App& app, Arguments& arguments) {
  CLI::App& mod = *app.get_subcommand("mod");
  CLI::App& test = AddCommand(mod, arguments, "test", TestModCommand,
                              "Run a mod's scenarios and its *.test.ts files. No key is needed",
                              "Example:\n  modrail mod test guard");
  test.add_option("paths", arguments.paths,
                  "Scenarios, test files, or folders of them; by default this one");
  AddRepeatable(test, "--mod", arguments.flags.mods,
                "Test this in the place of the scenarios' mods")
      ->type_name("FILE");
  AddRepeatable(test, "--plugin-dir", arguments.flags.plugin_dirs, "The same for a plugin")
      ->type_name("DIR");
  test.add_flag("--json", arguments.json, "Print JSON");
}

}  // namespace modrail::cli
