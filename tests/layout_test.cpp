// The rules of docs/architecture.md on what may include what.

#include <re2/re2.h>

#include "tests/support/await.hpp"
#include "tests/support/scratch.hpp"

namespace modrail::test {
namespace {

struct SourceFile {
  std::string text;
  std::vector<std::string> includes;  // The project's own.
};

// By the path from the project's root.
const std::map<std::string, SourceFile>& Sources() {
  static const auto sources = [] {
    std::map<std::string, SourceFile> all;
    const fs::path root = MODRAIL_SOURCE_DIR;
    for (const char* folder :
         {"base", "kernel", "events", "platform", "persistence", "engine", "rules", "environments",
          "snapshots", "mods", "testing", "views", "server", "debugger", "cli"}) {
      for (const auto& entry : fs::recursive_directory_iterator(root / folder)) {
        if (entry.path().extension() != ".cpp" && entry.path().extension() != ".hpp") continue;
        SourceFile& file = all[entry.path().lexically_relative(root)];
        file.text = ReadWhole(entry.path());
        re2::StringPiece rest(file.text);
        for (std::string header; RE2::FindAndConsume(&rest, "#include \"(.*)\"", &header);)
          file.includes.push_back(header);
      }
    }
    return all;
  }();
  return sources;
}

// Holds each include beneath `folder`, other than of that folder, to `pattern`.
void ExpectIncludes(const std::string& folder, const std::string& pattern) {
  const RE2 allowed(pattern + "|" + folder + "/.*");
  int checked = 0;
  for (const auto& [path, file] : Sources()) {
    if (!path.starts_with(folder + "/")) continue;
    for (const std::string& header : file.includes) {
      ++checked;
      EXPECT_TRUE(RE2::FullMatch(header, allowed)) << path << " includes " << header;
    }
  }
  EXPECT_GT(checked, 0) << folder;
}

std::vector<std::string> FoldersOf(const std::string& folder) {
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(fs::path(MODRAIL_SOURCE_DIR) / folder)) {
    if (entry.is_directory()) names.push_back(entry.path().filename());
  }
  return names;
}

TEST(Layout, IncludesRunOneWayAndModsUseOnlyThePublicInterface) {
  const std::string top = "|modrail/(mod|runner|testing|version)\\.hpp";
  const std::string program =
      "modrail/(base|events|persistence|engine|mods|testing)/.*|platform/.*" + top;
  ExpectIncludes("base", "modrail/base/.*");
  ExpectIncludes("kernel", "modrail/(base|kernel)/.*");
  ExpectIncludes("events",
                 "modrail/base/(codec|digest|fields|json|result|text)\\.hpp|modrail/events/.*");
  ExpectIncludes("platform", "modrail/base/.*");
  ExpectIncludes("persistence", "modrail/(base|events|persistence)/.*");
  ExpectIncludes("persistence/src", "modrail/(base|events|persistence)/.*");
  ExpectIncludes("engine", "modrail/(base|kernel|events|persistence|engine)/.*" + top);
  ExpectIncludes("rules", "modrail/(base|events)/.*|platform/.*");
  ExpectIncludes("environments", "modrail/(base|events|environments)/.*|(platform|rules)/.*");
  ExpectIncludes("snapshots",
                 "modrail/(base|events|persistence|engine)/.*|(platform|rules|environments)/.*");
  ExpectIncludes(
      "mods",
      "modrail/(base|events|environments|mods)/.*|(platform|rules|environments|snapshots)/.*|"
      "modrail/(mod|engine/(inspect|key|readings|replay|unseen_work)|persistence/event_store)"
      "\\.hpp");
  ExpectIncludes("mods/memory", "modrail/(base|mods)/.*|modrail/mod\\.hpp");
  ExpectIncludes("mods/plans", "modrail/(base|mods)/.*|modrail/mod\\.hpp");
  ExpectIncludes("testing", "modrail/(base|events|persistence|engine|mods|testing)/.*" + top);
  ExpectIncludes("views", program + "|rules/.*");
  ExpectIncludes("server", program + "|(snapshots|views)/.*");
  ExpectIncludes(
      "debugger",
      program + "|(environments|snapshots|views)/.*|server/(adoption|http|target)\\.hpp");
  ExpectIncludes(
      "cli",
      program +
          "|(rules|environments|snapshots|views|server|debugger)/.*|modrail/command_line\\.hpp");
  for (const auto& [path, file] : Sources())
    EXPECT_FALSE(path.starts_with("events/") && file.text.find("boost/asio") != std::string::npos)
        << path;
}

TEST(Layout, EachRoomOfTheEngineIncludesOnlyThoseBeneathIt) {
  const std::vector<std::string> rooms{"journal", "history", "session", "tools",   "loop",
                                       "run",     "agents",  "host",    "control", "replay"};
  EXPECT_THAT(FoldersOf("engine/src"), testing::UnorderedElementsAreArray(rooms));
  std::string beneath = "modrail/.*";
  for (const std::string& room : rooms) {
    ExpectIncludes("engine/src/" + room, beneath);
    beneath += "|engine/src/" + room + "/.*";
  }
}

// Only the assembly, which puts them together, knows the mods.
TEST(Layout, NoModIncludesAnother) {
  for (const std::string& mod : FoldersOf("mods")) {
    if (mod != "assembly")
      ExpectIncludes("mods/" + mod,
                     "modrail/.*|(platform|rules|environments|snapshots)/.*|mods/common/.*");
  }
}

TEST(Layout, ThereIsNoIncludeCycle) {
  // A header and its source count as one, so that two pairs cannot include each other either.
  std::map<std::string, std::set<std::string>> needs;
  const auto unit = [](std::string path) {
    RE2::Replace(&path, "^.*/include/modrail/", "modrail/");
    return path.substr(0, path.size() - 4);
  };
  for (const auto& [path, file] : Sources()) {
    for (const std::string& header : file.includes) {
      if (unit(header) != unit(path)) needs[unit(path)].insert(unit(header));
    }
  }
  ASSERT_GT(needs.size(), 100);
  // Whatever is left when nothing more can be taken away is on a cycle, or leads to one.
  const auto needs_nothing_left = [&](const auto& each) {
    return std::ranges::none_of(each.second,
                                [&](const auto& name) { return needs.contains(name); });
  };
  while (std::erase_if(needs, needs_nothing_left) > 0) {
  }
  EXPECT_THAT(needs, testing::IsEmpty());
}

TEST(Layout, OnlyTheDriversKnowWhetherALegIsAReplayOrABacktest) {
  int drivers = 0;
  for (const auto& [path, file] : Sources()) {
    if (!RE2::PartialMatch(file.text, "SessionMode::k(Replay|Backtest)|[!=]= SessionMode::") ||
        path.find("/include/") != std::string::npos)
      continue;
    ++drivers;
    EXPECT_TRUE(RE2::PartialMatch(path, "^engine/src/(replay/|journal/.*driver)")) << path;
  }
  EXPECT_GT(drivers, 0);
}

}  // namespace
}  // namespace modrail::test
