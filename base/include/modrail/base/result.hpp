#pragma once

// Errors and results are plain values, which own their contents and belong to no thread. What a
// failure leaves behind is for the function that reports it to say.

#include <optional>
#include <stdexcept>
#include <string>

#include <boost/outcome/basic_result.hpp>
#include <boost/outcome/policy/base.hpp>
#include <boost/outcome/try.hpp>

#include "modrail/base/fields.hpp"

namespace modrail {

// Stored and printed in snake case (`log_full`). A name is permanent; new ones may be added.
enum class ErrorCode {
  kInternal,
  kInvalidArgument,
  kNotFound,
  kAlreadyExists,
  kTooLarge,
  kIo,
  kTimeout,
  kCancelled,
  kMiswired,        // A mod registered something that cannot work.
  kRefused,         // A mod, or the engine in its place, said no.
  kOutcomeUnknown,  // An effect that is unsafe to repeat started, and its result was lost.
  kBusy,
  kConflict,
  kStaleEpoch,
  kNotALog,
  kLogTooNew,
  kLogDamaged,
  kLogReadOnly,
  kLogFull,
  kMissingKey,
  kAuthenticationFailed,
  kBillingError,
  kRateLimit,
  kOverloaded,
  kServerError,
  kNetwork,
  kBrokenStream,
  kInvalidRequest,
  kModelNotFound,
  kContextOverflow,
  kMaxOutputTokens,
  kModelRefused,
  kApprovalNeeded,
  kPreempted,
  kMaxTurns,
  kMaxCost,
  kMaxTime,
};
BOOST_DESCRIBE_ENUM(ErrorCode, kInternal, kInvalidArgument, kNotFound, kAlreadyExists, kTooLarge,
                    kIo, kTimeout, kCancelled, kMiswired, kRefused, kOutcomeUnknown, kBusy,
                    kConflict, kStaleEpoch, kNotALog, kLogTooNew, kLogDamaged, kLogReadOnly,
                    kLogFull, kMissingKey, kAuthenticationFailed, kBillingError, kRateLimit,
                    kOverloaded, kServerError, kNetwork, kBrokenStream, kInvalidRequest,
                    kModelNotFound, kContextOverflow, kMaxOutputTokens, kModelRefused,
                    kApprovalNeeded, kPreempted, kMaxTurns, kMaxCost, kMaxTime)

// `code` is for programs. `message` is for people: it names the cause and, where known, the cure.
struct Error {
  ErrorCode code = ErrorCode::kInternal;
  std::string message;
  std::optional<std::string> errno_name;  // Such as "ENOENT", if the system has refused.
  MODRAIL_FIELDS(Error, code, message, errno_name)
};

// "`action`: No such file or directory", for the `errno` value `number`.
Error SystemError(std::string_view action, int number);

// Thrown by `Result::value()` when there is none.
class ResultError : public std::runtime_error {
 public:
  explicit ResultError(const Error& error) : std::runtime_error(error.message), code_(error.code) {}
  ErrorCode code() const { return code_; }

 private:
  ErrorCode code_;
};

namespace detail {

struct ThrowResultError : boost::outcome_v2::policy::base {
  template <class Self>
  static void wide_value_check(Self&& self) {
    if (!_has_value(self)) throw ResultError(_error(self));
  }
  template <class Self>
  static void wide_error_check(Self&& self) {
    if (!_has_error(self)) throw std::logic_error("the result holds no error");
  }
};

}  // namespace detail

// A value or an Error. Test it, unwrap it with BOOST_OUTCOME_TRY or BOOST_OUTCOME_CO_TRY, or call
// `value()`, which throws ResultError.
template <class T>
using Result = boost::outcome_v2::basic_result<T, Error, detail::ThrowResultError>;

inline Result<void> Ok() { return boost::outcome_v2::success(); }

// What became of an event after its handler failed. With kAsked it goes on, and the bus's owner is
// to ask a person before anything comes of it.
enum class FailureOutcome { kRefused, kWentOn, kCaught, kKept, kAsked };
BOOST_DESCRIBE_ENUM(FailureOutcome, kRefused, kWentOn, kCaught, kKept, kAsked)

}  // namespace modrail
