#include "snapshots/git/libgit2.hpp"

#include <openssl/crypto.h>

#include "modrail/base/text.hpp"

namespace modrail::snapshots {

void StartLibgit2() {
  [[maybe_unused]] static const bool started = [] {
    Check(git_libgit2_init());
    // That has started OpenSSL on a thread of the pool. OpenSSL ends before that thread does, and
    // would then no longer free what it keeps for it.
    OPENSSL_thread_stop();
    return true;
  }();
}

void Check(int status) {
  if (status >= 0) return;
  const git_error* error = git_error_last();
  throw ResultError(
      {ErrorCode::kIo, ValidUtf8(error == nullptr ? "libgit2 failed" : error->message)});
}

git_oid OidOf(const std::string& id) {
  git_oid oid{};
  Check(git_oid_fromstr(&oid, id.c_str()));
  return oid;
}

std::string IdOf(const git_oid& oid) { return git_oid_tostr_s(&oid); }

std::string TakeText(git_buf& buffer) {
  std::string text = buffer.size == 0 ? "" : std::string(buffer.ptr, buffer.size);
  git_buf_dispose(&buffer);
  return text;
}

}  // namespace modrail::snapshots
