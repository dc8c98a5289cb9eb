#include "mods/permissions/search_screen.hpp"

#include <memory>

#include "mods/permissions/permissions.hpp"
#include "platform/files.hpp"
#include "rules/path_judge.hpp"

namespace modrail::mods::permissions {
namespace {

namespace fs = std::filesystem;

class SearchScreen {
 public:
  SearchScreen(rules::Policy policy, const fs::path& cwd, const fs::path& root)
      : policy_(std::move(policy)),
        judge_(policy_, cwd),
        root_(rules::AccessTo(rules::Use::kRead, root)) {
    // A rule that covers the whole search has had its question answered.
    std::erase_if(policy_.ask, [&](const rules::Rule& rule) {
      return rule.MatchesPath(root_.named, rule.Tops(cwd)) ||
             rule.MatchesPath(root_.real, rule.Tops(cwd));
    });
  }

  bool Hides(const fs::path& path) const {
    std::error_code ignored;
    // A plain file lies where its folder does, which has been judged.
    if (!policy_.RestrictsReading() && fs::is_regular_file(fs::symlink_status(path, ignored)))
      return false;
    const rules::Access access = rules::AccessTo(rules::Use::kRead, path);
    if (judge_.RuledOut(access)) return true;
    return (!IsWithin(access.real, root_.real) || judge_.IsPrivate(access)) &&
           !policy_.asks_only_by_rule() && judge_.OutOfBounds(access);
  }

 private:
  rules::Policy policy_;
  rules::PathJudge judge_;
  rules::Access root_;
};

Task<Screen> MakeScreen(rules::Policy policy, Host& host, fs::path root) {
  const StateValue updates = (co_await host.GetState(kUpdatesKey, kPermissionsMod)).value();
  for (const Json& update : updates.value) (void)policy.Update(update);
  policy = co_await WithCommandLimits(std::move(policy), host);
  const auto screen = std::make_shared<const SearchScreen>(std::move(policy), host.cwd(), root);
  co_return std::bind_front(&SearchScreen::Hides, screen);
}

}  // namespace

ScreenMaker SearchScreens(rules::Policy policy) {
  return std::bind_front(MakeScreen, std::move(policy));
}

}  // namespace modrail::mods::permissions
