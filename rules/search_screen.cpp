#include "rules/search_screen.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include "platform/files.hpp"
#include "rules/path_judge.hpp"

namespace modrail::rules {
namespace {

namespace fs = std::filesystem;

class SearchScreen {
 public:
  SearchScreen(Policy policy, const fs::path& cwd, const fs::path& root)
      : policy_(std::move(policy)), judge_(policy_, cwd), root_(AccessTo(Use::kRead, root)) {
    // A rule that covers the whole search has had its question answered.
    const std::vector<Rule> asks = std::exchange(policy_.ask, {});
    const PathJudge first(policy_, cwd);
    std::ranges::copy_if(asks, std::back_inserter(policy_.ask), [&](const Rule& rule) {
      return !first.Fits(rule, root_.named) && !first.Fits(rule, root_.real);
    });
  }

  bool Hides(const fs::path& path) const {
    std::error_code ignored;
    // A plain file lies where its folder does, which has been judged.
    if (!policy_.RestrictsReading() && fs::is_regular_file(fs::symlink_status(path, ignored)))
      return false;
    const Access access = AccessTo(Use::kRead, path);
    if (judge_.RuledOut(access)) return true;
    return (!IsWithin(access.real, root_.real) || judge_.IsPrivate(access)) &&
           !policy_.asks_only_by_rule() && judge_.OutOfBounds(access);
  }

 private:
  Policy policy_;
  PathJudge judge_;
  Access root_;
};

}  // namespace

Screen ScreenOf(Policy policy, const fs::path& cwd, const fs::path& root) {
  return std::bind_front(&SearchScreen::Hides,
                         std::make_shared<const SearchScreen>(std::move(policy), cwd, root));
}

}  // namespace modrail::rules
