#include "environments/sandbox/settings.hpp"

#include <unistd.h>

#include "modrail/base/text.hpp"

namespace modrail::environments {

SandboxSettings::Paths UsualCredentials(const std::filesystem::path& home) {
  SandboxSettings::Paths paths{"/etc/shadow", "/etc/gshadow", "/run/secrets",
                               Concat("/run/user/", getuid())};
  for (const char* name : {".ssh",
                           ".gnupg",
                           ".aws",
                           ".azure",
                           ".kube",
                           ".docker",
                           ".codex",
                           ".netrc",
                           ".npmrc",
                           ".pypirc",
                           ".pgpass",
                           ".pg_service.conf",
                           ".my.cnf",
                           ".git-credentials",
                           ".vault-token",
                           ".password-store",
                           ".config/gcloud",
                           ".config/gh",
                           ".config/git/credentials",
                           ".config/containers/auth.json",
                           ".cargo/credentials",
                           ".cargo/credentials.toml",
                           ".cache/huggingface/token",
                           ".local/share/keyrings",
                           ".terraform.d/credentials.tfrc.json",
                           ".mozilla",
                           ".config/google-chrome",
                           ".config/chromium"}) {
    if (!home.empty()) paths.push_back(home / name);
  }
  return paths;
}

}  // namespace modrail::environments
