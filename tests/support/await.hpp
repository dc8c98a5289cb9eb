#pragma once

#include <gmock/gmock.h>

#include <optional>
#include <stdexcept>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>

#include "modrail/base/async.hpp"
#include "modrail/base/codec.hpp"
#include "modrail/base/task.hpp"

namespace modrail {

inline void PrintTo(ErrorCode code, std::ostream* out) { *out << EnumName(code); }

namespace test {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;
using testing::UnorderedElementsAre;
using Strings = std::vector<std::string>;

// Runs the loop until `task` has ended and nothing else is ready.
inline void Await(asio::io_context& loop, Task<> task) {
  std::optional<std::exception_ptr> ended;
  asio::co_spawn(loop, std::move(task), [&](const std::exception_ptr& error) { ended = error; });
  loop.restart();
  while (!ended) {
    if (loop.run_one() == 0) throw std::logic_error("the task waits for nothing");
  }
  loop.poll();
  if (*ended) std::rethrow_exception(*ended);
}

template <class T>
T Await(asio::io_context& loop, Task<T> task) {
  std::optional<T> result;
  const auto store = [&]() -> Task<> { result.emplace(co_await std::move(task)); };
  Await(loop, store());
  return std::move(*result);
}

inline Task<> Delay(std::chrono::milliseconds delay) {
  asio::steady_timer timer(co_await asio::this_coro::executor, delay);
  co_await timer.async_wait(asio::use_awaitable);
}

// "code: message", or "ok".
template <class T>
std::string Failure(const Result<T>& result) {
  return result ? "ok" : std::string(EnumName(result.error().code)) + ": " + result.error().message;
}

}  // namespace test
}  // namespace modrail
