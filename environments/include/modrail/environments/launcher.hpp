#pragma once

// How an embedder adds a kind of environment. A kind is only a way to start modrail's executor
// somewhere: the tools, the copying of files, reconnecting and reattaching come with it. See
// docs/environments.md.

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "modrail/base/json.hpp"
#include "modrail/base/task.hpp"

namespace modrail::environments {

// What a launcher is made for.
struct Order {
  std::string target;  // What follows "KIND:".
  Json options;        // The settings' "environmentOptions", or those of an earlier Site.
  std::filesystem::path project;
  std::filesystem::path executor;  // The program to bring there.
  // Then it will make no place, and Check must not fail for what only that needs, such as an image.
  bool only_clears_up = false;
};

// What the tools will find in each place of a launcher. Its paths are absolute.
struct Site {
  std::string root;
  std::string home;
  std::string folder;   // Beneath it, the executor may write a folder with the place's name.
  bool copies = false;  // Whether `root` is to be filled with the project, and saved at the end.
  std::string description;  // A sentence or two for the model.
  // The options, with all that is needed to find the same place again, such as a cluster's name.
  // They are stored.
  Json options;
};

// Makes and removes places, such as containers. A place's `name` has up to 40 lower-case letters,
// digits and dashes. The functions are called on the runner's executor, and must not block. Each
// may be called again after a crash in the middle of it.
class Launcher {
 public:
  virtual ~Launcher() = default;

  // It is called before all else, and makes nothing. An error should name the cure.
  virtual Task<Result<Site>> Check() = 0;
  // Makes the place if it is missing, wakes it if it is paused, and sees that it has the executor.
  virtual Task<Result<void>> Start(std::string name) = 0;
  // A command of this machine that runs the executor there with `arguments`, and joins its streams.
  virtual std::vector<std::string> ExecutorCommand(
      const std::string& name, const std::vector<std::string>& arguments) const = 0;
  // Whether the place and its files are still there. It must fail if it cannot tell.
  virtual Task<Result<bool>> Exists(std::string name) = 0;
  // Says whether it has paused the place, with its files kept. If not, the place is removed.
  virtual Task<Result<bool>> Pause(std::string /*name*/) {
    co_return boost::outcome_v2::success(false);
  }
  virtual Task<Result<void>> Remove(std::string name) = 0;
};

struct Kind {
  std::string name;  // As in "NAME:TARGET".
  // It runs nothing, and fails for a target or an option that cannot work. Any thread may call it.
  std::function<Result<std::unique_ptr<Launcher>>(const Order&)> make;
  bool isolates = true;  // Whether its places are kept from each other, as a server's must be.
};

}  // namespace modrail::environments
