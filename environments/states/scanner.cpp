#include "environments/states/scanner.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <climits>

#include <re2/re2.h>

#include "environments/files/checkout.hpp"
#include "environments/sandbox/reservation.hpp"
#include "environments/states/hints.hpp"
#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"

namespace modrail::environments {
namespace {

namespace fs = std::filesystem;
using StateKind = FileState::Kind;

constexpr int kFolderDepthMax = 200;
constexpr std::size_t kReadsWorthHints = 500;

std::int64_t Nanoseconds(const auto& time) { return time.tv_sec * 1'000'000'000 + time.tv_nsec; }

// The clock by which the kernel stamps files.
std::int64_t FileClockNs() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  return Nanoseconds(now);
}

// Some file systems take these for ".git", so no git tree may have them.
bool IsRefusedByGit(const std::string& name) {
  static const RE2 refused(R"((?is)(\.git|git~1)[ .]*([:\\].*)?)", RE2::Latin1);
  return RE2::FullMatch(name, refused);
}

std::optional<std::vector<std::string>> NamesIn(const Descriptor& folder) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(
      fdopendir(fcntl(folder.get(), F_DUPFD_CLOEXEC, 0)), closedir);
  if (!listing) return std::nullopt;
  std::vector<std::string> names;
  for (const dirent* entry = nullptr; errno = 0, (entry = readdir(listing.get())) != nullptr;) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != ".." && name != kRestoringName) names.emplace_back(name);
  }
  return errno == 0 ? std::optional(std::move(names)) : std::nullopt;
}

bool WasBornBefore(const fs::path& path, std::int64_t time_ns) {
  struct statx status{};
  return statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW, STATX_BTIME, &status) == 0 &&
         (status.stx_mask & STATX_BTIME) != 0 && Nanoseconds(status.stx_btime) < time_ns;
}

}  // namespace

// One scan. It walks first and reads afterwards, so that too large a tree is refused quickly.
class Scanner::Pass {
 public:
  Pass(Scanner& scanner, std::stop_token stop)
      : scanner_(scanner), stop_(std::move(stop)), path_(scanner.top_) {}

  // With a `route`, only the names on it are looked at.
  Result<Scan> Run(std::vector<std::string> route) {
    route_ = std::move(route);
    if (route_.empty()) FindUnchangedFolders();
    const Descriptor top(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_DIRECTORY));
    struct stat status{};
    // A command may have removed the project itself.
    const bool is_gone = top.get() < 0 && errno == ENOENT && scanner_.last_look_ns_ != 0;
    if (is_gone) TakeNames({}, scanner_.root_);
    if (!is_gone && (fstat(top.get(), &status) != 0 ||
                     !Enter(top, status, scanner_.root_, scanner_.exclusions_.AroundTop(), 0)))
      return Error{ErrorCode::kIo,
                   Concat(path_, " cannot be read. If it was moved, put a symbolic link there")};
    if (IsPastLimits())
      return Error{ErrorCode::kTooLarge, Concat(path_, " holds more than ", kKeptEntriesMax,
                                                " files or ", kKeptBytesMax >> 30, " GiB")};
    ReadContents();
    if (stop_.stop_requested()) return Error{ErrorCode::kCancelled, "it was cancelled"};
    for (Suspect& suspect : suspects_) Report(suspect);
    if (route_.empty()) scanner_.last_look_ns_ = start_ns_;
    return std::move(scan_);
  }

 private:
  // A path that may have changed. One that is gone has no node.
  struct Suspect {
    std::string path;
    Node* node = nullptr;
    FileState before;
    std::int64_t size = 0;
    bool is_another_file = false;
  };

  bool IsPastLimits() const { return entries_ > kKeptEntriesMax || bytes_ > kKeptBytesMax; }
  std::string Relative(const std::string& path) const {
    return EscapedPath(path.substr(std::min(path.size(), scanner_.top_.native().size() + 1)));
  }

  // What changed within the clock's last tick could change again and keep its times.
  std::uint64_t StampOf(const struct stat& status) const {
    constexpr std::int64_t kTickNs = 20'000'000;
    constexpr std::int64_t kCoarseTickNs = 2'000'000'000;
    const std::int64_t tick_ns = status.st_ctim.tv_nsec == 0 ? kCoarseTickNs : kTickNs;
    if (Nanoseconds(status.st_ctim) + tick_ns >= start_ns_) return 0;
    const std::array<std::int64_t, 5> facts{
        static_cast<std::int64_t>(status.st_ino), status.st_mode, status.st_size,
        Nanoseconds(status.st_mtim), Nanoseconds(status.st_ctim)};
    return QuickDigest({{reinterpret_cast<const char*>(facts.data()), sizeof facts}});
  }

  // Nearly all the time goes into asking for the status of files that have not changed, so that is
  // done beforehand, on several threads.
  void FindUnchangedFolders() {
    std::vector<std::pair<std::string, Node*>> folders{{path_, &scanner_.root_}};
    for (std::size_t index = 0; index < folders.size(); ++index) {
      for (auto& [name, member] : folders[index].second->members) {
        if (member.state.is_folder())
          folders.emplace_back(Concat(folders[index].first, "/", name), &member);
      }
    }
    ForEachInParallel(folders.size(), [&](std::size_t index) {
      const auto& [path, node] = folders[index];
      node->is_unchanged = IsUnchanged(path, *node);
    });
  }

  bool IsUnchanged(const std::string& path, const Node& node) const {
    const Descriptor folder(node.stamp == 0 ? -1
                                            : open(path.c_str(), O_PATH | O_CLOEXEC | O_NOFOLLOW));
    struct stat status{};
    return fstat(folder.get(), &status) == 0 && StampOf(status) == node.stamp &&
           std::ranges::all_of(node.members, [&](const auto& each) {
             const auto& [name, member] = each;
             return !member.state.has_content() ||
                    (member.stamp != 0 &&
                     fstatat(folder.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                     StampOf(status) == member.stamp);
           });
  }

  // Whether the walk can pass over a member of an unchanged folder. It counts what it passes over.
  bool PassesOver(const Node& member, const IgnoreScope& scope) {
    if (member.judged_by != scope.digest) return false;
    if (member.exclusion != StateKind::kAbsent) return true;
    const auto is_plain = [](const auto& each) {
      return each.second.state.has_content() && each.first != ".gitignore";
    };
    const bool is_plain_folder = member.state.is_folder() && member.is_unchanged &&
                                 std::ranges::all_of(member.members, is_plain);
    if (!is_plain_folder && !member.state.has_content()) return false;
    entries_ += 1 + std::ssize(member.members);
    bytes_ += is_plain_folder ? 0 : member.size;
    for (const auto& [name, file] : member.members) bytes_ += file.size;
    return true;
  }

  // Says whether the folder could be read.
  bool Enter(const Descriptor& folder, const struct stat& status, Node& node,
             const IgnoreScope& outer, int depth) {
    const bool is_on_route = std::cmp_less(depth, route_.size());
    const std::uint64_t stamp = StampOf(status);
    const bool is_as_listed = !is_on_route && stamp != 0 && stamp == node.stamp;
    if (!is_on_route && !is_as_listed && !List(folder, node)) return false;
    node.stamp = is_on_route ? 0 : stamp;
    const auto has = [&](const char* name) {
      return is_on_route ? faccessat(folder.get(), name, F_OK, 0) == 0
                         : node.members.contains(name);
    };
    Exclusions& exclusions = scanner_.exclusions_;
    const bool is_repository = depth > 0 && has(".git");
    if (is_repository && route_.empty()) scan_.heads[Relative(path_)] = HeadCommit(path_);
    IgnoreScope inherited = is_repository ? exclusions.OfRepository(path_) : outer;
    inherited.is_ignored = node.is_only_tracked;
    inherited.digest += node.is_only_tracked ? 1 : 0;
    const IgnoreScope scope =
        has(".gitignore") ? exclusions.With(inherited, path_, path_ + "/.gitignore") : inherited;
    if (is_on_route) {
      Visit(folder, route_[depth], node.members[route_[depth]], scope, depth);
      return true;
    }
    const bool is_unchanged = is_as_listed && route_.empty() && node.is_unchanged;
    for (auto& [name, member] : node.members) {
      if (IsPastLimits() || stop_.stop_requested()) break;
      if (!is_unchanged || !PassesOver(member, scope)) Visit(folder, name, member, scope, depth);
    }
    return true;
  }

  bool List(const Descriptor& folder, Node& node) {
    auto names = NamesIn(folder);
    if (names) TakeNames(std::move(*names), node);
    return names.has_value();
  }

  void TakeNames(std::vector<std::string> names, Node& node) {
    auto gone = std::exchange(node.members, {});
    for (std::string& name : names) {
      if (auto known = gone.extract(name)) node.members.insert(std::move(known));
      node.members.try_emplace(std::move(name));
    }
    for (const auto& [name, member] : gone) {
      NoteDeparture(member);
      suspects_.push_back({Concat(path_, "/", name), nullptr, member.state});
    }
  }

  void NoteDeparture(const Node& node) {
    if (node.state.has_content()) departed_.insert(node.inode);
    for (const auto& [name, member] : node.members) NoteDeparture(member);
  }

  void Visit(const Descriptor& folder, const std::string& name, Node& node,
             const IgnoreScope& scope, int depth) {
    if (name == ".git") return;
    const std::size_t length = path_.size();
    path_.append("/").append(name);
    if (struct stat status{};
        fstatat(folder.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
      Settle(node, errno == ENOENT ? StateKind::kAbsent : StateKind::kUnreadable);
    } else {
      if (node.judged_by != scope.digest || node.inode != status.st_ino ||
          node.type != (status.st_mode & S_IFMT))
        Judge(name, status, node, scope);
      Classify(folder, name, status, node, scope, depth);
    }
    path_.resize(length);
  }

  void Judge(const std::string& name, const struct stat& status, Node& node,
             const IgnoreScope& scope) const {
    const Exclusions& exclusions = scanner_.exclusions_;
    const bool is_folder = S_ISDIR(status.st_mode);
    const bool is_ignored = Exclusions::Ignores(scope, path_, is_folder);
    node.is_only_tracked = is_ignored && exclusions.IsTracked(path_, is_folder);
    node.exclusion = exclusions.Denies(path_, status)      ? StateKind::kDenied
                     : is_ignored && !node.is_only_tracked ? StateKind::kIgnored
                     : IsRefusedByGit(name)                ? StateKind::kUnreadable
                                                           : StateKind::kAbsent;
    node.judged_by = scope.digest;
    node.type = status.st_mode & S_IFMT;
  }

  void Classify(const Descriptor& folder, const std::string& name, const struct stat& status,
                Node& node, const IgnoreScope& scope, int depth) {
    const bool is_folder = S_ISDIR(status.st_mode);
    if (is_folder && name.starts_with('.') && IsReservation(path_)) {
      Settle(node, StateKind::kAbsent);
    } else if (node.exclusion != StateKind::kAbsent) {
      Settle(node, node.exclusion);
    } else if (path_.size() >= PATH_MAX || depth == kFolderDepthMax ||
               (!is_folder && !S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode))) {
      Settle(node, StateKind::kUnreadable);
    } else if (is_folder) {
      VisitFolder(folder, name, status, node, scope, depth);
    } else if (status.st_size > kKeptFileBytesMax) {
      Settle(node, StateKind::kTooLarge);
    } else {
      VisitFile(status, node);
    }
    node.inode = status.st_ino;
  }

  // For a path with nothing to read.
  void Settle(Node& node, StateKind kind) {
    if (node.state.kind == kind) return;
    NoteDeparture(node);
    node.members.clear();
    node.stamp = 0;
    suspects_.push_back({path_, &node, std::exchange(node.state, {kind})});
  }

  void VisitFolder(const Descriptor& outer, const std::string& name, const struct stat& status,
                   Node& node, const IgnoreScope& scope, int depth) {
    const Descriptor folder(
        openat(outer.get(), name.c_str(), O_RDONLY | O_CLOEXEC | O_DIRECTORY | O_NOFOLLOW));
    if (folder.get() < 0) return Settle(node, StateKind::kUnreadable);
    ++entries_;
    // All that a newly seen folder holds must be listed, or it would pass for absent.
    std::vector<std::string> route;
    if (!node.state.is_folder()) {
      NoteDeparture(node);
      node.stamp = 0;
      route.swap(route_);
    }
    if (const FileState now{StateKind::kFolder, static_cast<int>(status.st_mode & ALLPERMS)};
        now != node.state)
      suspects_.push_back({path_, &node, std::exchange(node.state, now)});
    if (!Enter(folder, status, node, scope, depth + 1)) Settle(node, StateKind::kUnreadable);
    if (!route.empty()) route_.swap(route);
  }

  void VisitFile(const struct stat& status, Node& node) {
    ++entries_;
    bytes_ += node.size = status.st_size;
    const std::uint64_t stamp = StampOf(status);
    if (stamp != 0 && stamp == node.stamp) return;
    const bool is_another = node.inode != status.st_ino;
    if (is_another) NoteDeparture(node);
    node.members.clear();
    node.stamp = stamp;
    const FileState now =
        S_ISLNK(status.st_mode)
            ? FileState{StateKind::kLink}
            : FileState{StateKind::kFile, static_cast<int>(status.st_mode & ACCESSPERMS)};
    suspects_.push_back({path_, &node, std::exchange(node.state, now), status.st_size, is_another});
  }

  void ReadContents() {
    const bool uses_hints = scanner_.last_look_ns_ == 0 && !scanner_.hints_file_.empty();
    const Hints known = uses_hints ? LoadHints(scanner_.hints_file_) : Hints();
    std::vector<const Suspect*> unread;
    for (const Suspect& each : suspects_) {
      if (each.node == nullptr || !each.node->state.has_content()) continue;
      const auto hint = known.find(each.node->stamp);
      if (hint != known.end()) each.node->state.id = hint->second;
      if (hint == known.end()) unread.push_back(&each);
    }
    ForEachInParallel(unread.size(), [&](std::size_t index) {
      if (stop_.stop_requested()) return;
      Node& node = *unread[index]->node;
      const auto content = ReadContent(unread[index]->path);
      if (content) node.state.id = IdOfContent(*content);
      if (!content) node = {.state = {StateKind::kUnreadable}};
    });
    if (!uses_hints || unread.size() < kReadsWorthHints || stop_.stop_requested()) return;
    Hints hints;
    for (const Suspect& each : suspects_) {
      if (each.node != nullptr && each.node->stamp != 0 && each.node->state.has_content())
        hints[each.node->stamp] = each.node->state.id;
    }
    SaveHints(scanner_.hints_file_, hints);
  }

  void Report(const Suspect& suspect) {
    const FileState now = suspect.node == nullptr ? FileState() : suspect.node->state;
    if (now == suspect.before) return;
    ScannedPath& change =
        scan_.changes.emplace_back(ScannedPath{Relative(suspect.path), now, suspect.size});
    if (suspect.is_another_file && scanner_.last_look_ns_ != 0 && now.has_content() &&
        !departed_.contains(suspect.node->inode) &&
        WasBornBefore(suspect.path, scanner_.last_look_ns_))
      change.was_moved_in = true;
  }

  Scanner& scanner_;
  std::stop_token stop_;
  std::string path_;  // Of what is being visited.
  std::vector<std::string> route_;
  std::int64_t start_ns_ = FileClockNs();
  std::int64_t entries_ = 0;
  std::int64_t bytes_ = 0;
  std::vector<Suspect> suspects_;
  std::set<ino_t> departed_;  // The files that are no longer where the last scan saw them.
  Scan scan_;
};

Scanner::Scanner(fs::path top, Exclusions exclusions, fs::path hints)
    : top_(std::move(top)), exclusions_(std::move(exclusions)), hints_file_(std::move(hints)) {}

Result<Scan> Scanner::Look(const std::optional<std::string>& file, bool only_file,
                           const std::stop_token& stop) {
  const fs::path real = file ? RealPath(*file) : fs::path();
  const fs::path relative =
      file && real != top_ && IsWithin(real, top_) ? real.lexically_relative(top_) : fs::path();
  const bool is_whole = !only_file || last_look_ns_ == 0;
  Scan scan;
  if (is_whole || !relative.empty()) {
    std::vector<std::string> route;
    if (!is_whole) route.assign(relative.begin(), relative.end());
    BOOST_OUTCOME_TRY(scan, Pass(*this, stop).Run(std::move(route)));
  }
  if (!relative.empty()) scan.file = EscapedPath(relative);
  if (const auto folders = is_whole ? FoldersFromRepositoryTop(top_) : std::vector<fs::path>();
      !folders.empty())
    scan.heads[""] = HeadCommit(folders[0]);
  if (!is_whole) scan.heads.clear();
  return scan;
}

}  // namespace modrail::environments
