#pragma once

#include "platform/http.hpp"
#include "platform/variables.hpp"

namespace modrail::snapshots {

// The objects beneath one prefix of an S3 bucket. Keys are measured from there, and have only
// letters, digits, `.`, `-` and `/`. It lives on one executor. Its tasks try again after a failure
// that may pass, and then throw ResultError.
class Bucket {
 public:
  // `url` is "s3://BUCKET/PREFIX". The credentials and the service are those that this process's
  // variables name. It sends nothing.
  static Result<Bucket> Open(const std::string& url);
  // Those variables that are secret, as far as they are set.
  static Variables Credentials();

  // In order. With `only_some`, one request is all.
  Task<std::vector<std::string>> List(std::string prefix, bool only_some = false);
  Task<std::string> Get(std::string key);
  Task<> Put(std::string key, std::string content);
  Task<> Remove(std::string key);

 private:
  Task<std::string> Send(std::string method, std::string target, std::string body);

  std::string url_;
  std::string base_;    // The bucket's address, with a final slash.
  std::string prefix_;  // With a final slash, unless it is empty.
  HttpRequest::Signing signing_;
  std::string token_;
  HttpClient client_;
};

}  // namespace modrail::snapshots
