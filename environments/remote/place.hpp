#pragma once

#include "environments/connection.hpp"
#include "environments/environment.hpp"
#include "environments/remote/registry.hpp"
#include "modrail/environments/launcher.hpp"

namespace modrail::environments {

// A launcher, with what its Check gave.
struct CheckedLauncher {
  std::shared_ptr<Launcher> launcher;
  Site site;
};

// `environment` is "KIND:TARGET". It runs nothing.
Result<std::unique_ptr<Launcher>> MakeLauncher(const std::vector<Kind>& kinds,
                                               const std::string& environment, Order order);
Task<Result<CheckedLauncher>> CheckLauncher(const std::vector<Kind>& kinds, std::string environment,
                                            Order order);

// One container, pod or folder on another machine: the connection to its executor, and its files.
// `entry` must outlive it.
class Place final : public Environment {
 public:
  Place(CheckedLauncher checked, Entry& entry);

  Layout Describe() const override;
  // When the connection drops, it makes another and sends the request again.
  Task<Result<Json>> Send(std::string_view method, Envelope envelope) override;
  void Drop() override;

  // Starts the place if need be, and connects unless it is connected.
  Task<Result<Greeting>> Connect();
  // Gives it the files that were saved from it, or else the project's but for those that are left
  // out.
  Task<Result<void>> Fill(const std::function<bool(const std::filesystem::path&)>& leaves_out);
  // Ends its commands and saves its files. Only then does it pause or remove it. A failure leaves
  // it for a later try.
  Task<Result<void>> Retire(bool may_pause);
  // Removes it, whatever it holds.
  Task<Result<void>> Remove();

  // By a person, since they were saved.
  Task<Result<bool>> WereSavedFilesChanged() const;
  bool is_connected() const { return connection_ && connection_->is_alive(); }
  Task<Result<bool>> Exists() { return launcher_->Exists(entry_.name()); }

 private:
  Task<Result<void>> Reconnect(std::string instance, bool is_patient);
  Task<Result<void>> Save();
  Task<Result<void>> SaveProject(const TreeListing& listing);
  std::string folder() const;

  std::shared_ptr<Launcher> launcher_;
  Site site_;
  Entry& entry_;
  Mutex connecting_;
  std::shared_ptr<Connection> connection_;
  std::optional<std::chrono::steady_clock::time_point> first_start_;
  std::set<std::string> unanswered_;  // Requests that were given up while there was no connection.
  bool is_dropped_ = false;
};

// Where a place of that name has its scratch folder.
std::string ScratchOf(const Site& site, const std::string& name);

}  // namespace modrail::environments
