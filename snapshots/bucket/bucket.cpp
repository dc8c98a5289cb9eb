#include "snapshots/bucket/bucket.hpp"

#include <absl/strings/str_replace.h>

#include <re2/re2.h>

#include "modrail/base/clock.hpp"
#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"

namespace modrail::snapshots {
namespace {

std::string FirstVariable(std::initializer_list<const char*> names, std::string fallback = "") {
  for (const char* name : names) {
    if (std::string value = ProcessVariable(name); !value.empty()) return value;
  }
  return fallback;
}

// A key has no other character that a query must escape.
std::string InQuery(const std::string& key) { return absl::StrReplaceAll(key, {{"/", "%2F"}}); }

Error RefusalIn(long status, const std::string& body) {
  std::string code;
  RE2::PartialMatch(body, "<Code>(\\w{1,100})</Code>", &code);
  const bool may_pass = status >= 500 || status == 429;
  return {may_pass ? ErrorCode::kNetwork : ErrorCode::kRefused,
          Concat("it answers ", status, " ", code)};
}

}  // namespace

Result<Bucket> Bucket::Open(const std::string& url) {
  Bucket bucket;
  std::string name;
  if (!RE2::FullMatch(url, R"(s3://([a-z0-9][a-z0-9.-]*)((?:/[\w-][\w.-]*)*)/?)", &name,
                      &bucket.prefix_))
    return Error{
        ErrorCode::kInvalidArgument,
        "write s3://BUCKET/PREFIX, with only letters, digits, \".\", \"_\" and \"-\" in each part"};
  if (!bucket.prefix_.empty()) bucket.prefix_ = bucket.prefix_.substr(1) + "/";
  bucket.url_ = url;
  bucket.signing_ = {FirstVariable({"AWS_REGION", "AWS_DEFAULT_REGION"}, "us-east-1"), "s3",
                     ProcessVariable("AWS_ACCESS_KEY_ID"),
                     ProcessVariable("AWS_SECRET_ACCESS_KEY")};
  if (bucket.signing_.key_id.empty() || bucket.signing_.secret.empty())
    return Error{ErrorCode::kMissingKey,
                 Concat(url, " needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")};
  bucket.token_ = ProcessVariable("AWS_SESSION_TOKEN");
  std::string service =
      FirstVariable({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"},
                    Concat("https://s3.", bucket.signing_.region, ".amazonaws.com"));
  if (service.ends_with('/')) service.pop_back();
  bucket.base_ = Concat(service, "/", name, "/");
  return bucket;
}

Variables Bucket::Credentials() {
  Variables found;
  for (const char* name : {"AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"}) {
    if (std::string value = ProcessVariable(name); !value.empty()) found[name] = std::move(value);
  }
  return found;
}

Task<std::vector<std::string>> Bucket::List(std::string prefix, bool only_some) {
  static const RE2 key_in_list(R"(<Key>([\w./-]+)</Key>)");
  std::vector<std::string> keys;
  for (std::string after;;) {
    // libcurl signs the query as it stands, so its parameters are in order.
    const std::string page =
        co_await Send("GET",
                      Concat("?list-type=2&prefix=", InQuery(prefix_ + prefix),
                             after.empty() ? "" : "&start-after=", InQuery(after)),
                      "");
    re2::StringPiece rest(page);
    const std::size_t known = keys.size();
    while (RE2::FindAndConsume(&rest, key_in_list, &after))
      keys.push_back(after.substr(std::min(prefix_.size(), after.size())));
    if (only_some || keys.size() == known || page.find("<IsTruncated>true") == std::string::npos)
      co_return keys;
  }
}

Task<std::string> Bucket::Get(std::string key) { return Send("GET", prefix_ + key, ""); }

Task<> Bucket::Put(std::string key, std::string content) {
  co_await Send("PUT", prefix_ + key, std::move(content));
}

Task<> Bucket::Remove(std::string key) { co_await Send("DELETE", prefix_ + key, ""); }

Task<std::string> Bucket::Send(std::string method, std::string target, std::string body) {
  constexpr int kTriesMax = 4;
  HttpRequest request{.url = base_ + target,
                      .headers = {{"x-amz-content-sha256", Sha256({body})}},
                      .body = std::move(body),
                      .method = std::move(method),
                      .silence_max = std::chrono::seconds(30),
                      .safe_to_repeat = true,
                      .signing = signing_};
  if (!request.body.empty())
    request.headers.emplace_back("content-type", "application/octet-stream");
  if (!token_.empty()) request.headers.emplace_back("x-amz-security-token", token_);
  for (int tries = 1;; ++tries) {
    std::string answer;
    const auto response =
        co_await client_.Send(request, [&](const HttpResponse&, std::string_view bytes) {
          answer += bytes;
          return true;
        });
    if (response && response.value().ok()) co_return answer;
    Error error = response ? RefusalIn(response.value().status, answer) : response.error();
    if (error.code == ErrorCode::kTimeout) error.code = ErrorCode::kNetwork;
    if (error.code != ErrorCode::kNetwork || tries == kTriesMax)
      throw ResultError({error.code, Concat("cannot use ", url_, ": ", error.message)});
    co_await Clock::System()->Sleep(std::chrono::milliseconds(100 << tries));
  }
}

}  // namespace modrail::snapshots
