#pragma once

// A project's files, wherever they are. Each task throws ResultError.

#include "environments/environment.hpp"
#include "snapshots/git/trees.hpp"

namespace modrail::snapshots {

struct Site {
  // Reads and writes the files. For a sandbox that is this process, which sees them all.
  std::shared_ptr<environments::Environment> files;
  std::shared_ptr<environments::Environment> commands;
  environments::Layout layout;
  std::vector<std::string> hidden;
  rules::Policy denied;  // Its deny rules on reading count, once it is moved to the layout.
  // The same project on this machine, whose index tells what is tracked. It may be empty.
  std::filesystem::path checkout;
};

// It blocks.
environments::ScanSetup SetupFor(const Site& site);

States StatesOf(const environments::Scan& scan);

// Carries the changes out beneath `top`, as far as it can. The paths that it gives are not escaped.
Task<std::vector<environments::Unrestored>> Apply(environments::Environment& where, std::string top,
                                                  const Objects& objects,
                                                  std::vector<FileChange> changes, bool durably);

// The same for a `copy` of the project at `root`, where a failure is thrown. A link that names a
// place in the project by its full path then leads to that place in the copy.
Task<> ApplyToCopy(environments::Environment& where, std::string root, std::string copy,
                   Objects& objects, std::vector<FileChange> changes);

// The changes that turn a folder with the kept files of one snapshot into that of another. A file
// whose content was erased counts as absent. It blocks.
std::vector<FileChange> ChangesOfKept(const Objects& objects, const std::string& before,
                                      const std::string& after);

// RunBlocking, for work that gives nothing.
inline Task<> Offload(std::function<void()> work) {
  co_await RunBlocking([&] { return work(), true; });
}

}  // namespace modrail::snapshots
