#include "environments/sandbox/reservation.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

namespace modrail::environments {
namespace {

constexpr const char* kReservationFile = ".gitignore";
// A folder with nothing but an ignored file is in no `git status`, and `git clean` leaves it.
constexpr std::string_view kReservationText =
    "# modrail's sandbox keeps this name from being taken, and removes this when it "
    "ends.\n/.gitignore\n";

}  // namespace

bool IsReservation(const std::filesystem::path& path) {
  const auto text = ReadFile(path / kReservationFile, kReservationText.size(), {});
  return text && text.value() == kReservationText;
}

std::unique_ptr<Reservation> Reservation::Take(const std::filesystem::path& path) {
  // Another session may be making or removing it at this moment.
  const Descriptor parent(open(path.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  for (int tries = 0; flock(parent.get(), LOCK_EX | LOCK_NB) != 0 && tries < 100; ++tries)
    usleep(1000);
  const bool is_new = mkdir(path.c_str(), ACCESSPERMS) == 0;
  Descriptor folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (is_new) {
    const Descriptor file(
        openat(folder.get(), kReservationFile, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    WriteAll(file.get(), kReservationText);
  }
  if (folder.get() < 0 || !IsReservation(path)) return nullptr;
  flock(folder.get(), LOCK_SH | LOCK_NB);
  return std::make_unique<Reservation>(path, std::move(folder));
}

Reservation::~Reservation() {
  const Descriptor parent(open(path_.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  flock(parent.get(), LOCK_EX | LOCK_NB);
  if (flock(folder_.get(), LOCK_EX | LOCK_NB) != 0 || !IsReservation(path_)) return;
  unlinkat(folder_.get(), kReservationFile, 0);
  rmdir(path_.c_str());
}

}  // namespace modrail::environments
