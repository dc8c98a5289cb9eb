// Adds up what sessions have used.
#pragma once

#include <unordered_set>

#include "modrail/runner.hpp"

namespace modrail {

struct Spending {
  std::int64_t replies = 0;
  std::int64_t tool_calls = 0;
  Usage usage;
  double known_cost_usd = 0;
  std::int64_t unpriced_replies = 0;

  Spending& operator+=(const Spending& other);
};

struct ModActivity {
  std::int64_t calls = 0;
  std::int64_t time_us = 0;
  std::int64_t refusals = 0;
  std::int64_t failures = 0;
  std::int64_t failed_open = 0;

  // Adds what `record` says of any mod.
  static void Count(const Record& record, std::map<std::string, ModActivity>& by_mod);
};

// Each record counts once, however many sessions have it: for the first that is added.
class Ledger {
 public:
  enum class Grouping { kSession, kModel, kDay };

  // `own_prices` go before the cost that was recorded, and that before the list prices.
  Ledger(Grouping grouping, PriceTable own_prices, std::int64_t since_ms)
      : grouping_(grouping), own_prices_(std::move(own_prices)), since_ms_(since_ms) {}

  // A subagent's counts under the session at the top.
  Task<Result<void>> Add(EventStore& store, std::string session_id);

  // The same for a caller that reads the records itself, and gives them in order.
  struct Reading {
    std::string session_id;
    std::string owner;  // Whose the latest opening was; empty for a transcript's.
    std::map<std::string, std::string> models;  // Of the open requests, by key.
    std::map<std::string, Usage> transcribed;   // By the id of the reply.
  };

  void Note(Reading& reading, const Record& record);
  // Whether `rows` depends on the records of this type.
  static bool BearsOnSpending(std::string_view type);

  std::map<std::string, Spending> rows;
  std::map<std::string, ModActivity> mods;
  std::set<std::string> unpriced_models;

 private:
  void NoteReply(Reading& reading, const Record& record, const ModelReplied& replied,
                 const std::string& model);
  std::optional<Spending> NewPart(Reading& reading, const Reply& reply);
  std::optional<double> CostOf(const std::string& model, const ModelReplied& replied,
                               const Usage& usage) const;

  Grouping grouping_;
  PriceTable own_prices_;
  std::int64_t since_ms_;
  std::unordered_set<std::string> seen_;
  std::map<std::string, Usage> transcribed_;
};

}  // namespace modrail
