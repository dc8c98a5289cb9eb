#include "environments/remote/programs.hpp"

#include <absl/strings/str_join.h>

#include <re2/re2.h>

#include "environments/connection.hpp"
#include "modrail/base/text.hpp"

namespace modrail::environments {
namespace {

constexpr std::size_t kExecutorBytesMax = 256 * 1024 * 1024;

}  // namespace

Task<Result<std::string>> RunClient(Words words, std::optional<std::string> input,
                                    std::chrono::seconds timeout) {
  const std::string name = std::filesystem::path(words.at(0)).filename();
  const Command command{.arguments = std::move(words), .directory = ".", .is_spared = true};
  BOOST_OUTCOME_CO_TRY(
      ProcessResult ended,
      co_await RunProcess(command, {timeout, kExecutorBytesMax, std::move(input)}));
  if (ended.timed_out)
    co_return Error{ErrorCode::kTimeout,
                    Concat(name, " gave no answer within ", timeout.count(), " s")};
  if (ended.status == 0) co_return std::move(ended.output);
  const std::string complaint(absl::StripAsciiWhitespace(ended.side));
  co_return Error{ErrorCode::kIo,
                  Concat(name, " exited with status ", ended.status, complaint.empty() ? "" : ": ",
                         ValidUtf8(std::string(Tail(complaint, 1500))))};
}

Result<std::string> FindClient(const std::optional<std::string>& given,
                               std::initializer_list<const char*> names) {
  if (given && given->starts_with('/')) return *given;
  const Words wanted = given ? Words{*given} : Words(names.begin(), names.end());
  for (const std::string& name : wanted) {
    if (FindProgram(name)) return name;
  }
  return Error{ErrorCode::kNotFound,
               Concat(absl::StrJoin(wanted, " or "),
                      " is not on PATH; install it, or name it as environmentOptions.program")};
}

Task<Result<void>> BringExecutor(std::filesystem::path executor, std::string place,
                                 std::function<Words(const Words&)> in_place) {
  BOOST_OUTCOME_CO_TRY(const std::string found,
                       co_await RunClient(in_place(
                           {"sh", "-c", R"(if [ -x "$1" ]; then echo present; fi)", "sh", place})));
  if (found.ends_with("present\n")) co_return Ok();
  BOOST_OUTCOME_CO_TRY(std::string bytes, co_await RunBlocking([&] {
                         return ReadFile(executor, kExecutorBytesMax, {});
                       }));
  // A connection that drops looks like the end of the file, so the size is checked.
  constexpr const char* kScript =
      R"sh(umask 077 && mkdir -p "${1%/*}" && cat >"$1.$$" && [ "$(wc -c <"$1.$$")" -eq "$2" ] && chmod 700 "$1.$$" && mv "$1.$$" "$1")sh";
  const Words command = in_place({"sh", "-c", kScript, "sh", place, std::to_string(bytes.size())});
  BOOST_OUTCOME_CO_TRY(co_await RunClient(command, std::move(bytes), std::chrono::minutes(10)));
  co_return Ok();
}

Result<void> CheckImageOrder(const Order& order) {
  static const RE2 image(R"(\w[\w.:/@+-]*)");
  static const RE2 of_the_system("/|/(bin|dev|etc|lib|proc|sys|tmp|usr)");
  if (!RE2::FullMatch(order.target, image))
    return Error{ErrorCode::kInvalidArgument,
                 "it needs the name of an image after the colon, such as debian:12"};
  if (!RE2::FullMatch(order.project.native(), of_the_system)) return Ok();
  return Error{ErrorCode::kInvalidArgument, Concat("it would copy all of ", order.project.native(),
                                                   "; start modrail in a project's folder")};
}

std::string DescribeCopy(std::string_view place, const std::string& image, bool has_network) {
  return Concat("The tools run in ", place, " of the image ", image,
                ", on a copy of the project, without privileges",
                has_network ? "" : " and with no network",
                ". Only the project and the scratch folder are kept from one run to the next.");
}

}  // namespace modrail::environments
