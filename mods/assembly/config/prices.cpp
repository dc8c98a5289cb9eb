// The providers' list prices: for ordinary requests. A cache of an hour has its default price.

#include "modrail/mods/configuration.hpp"

namespace modrail::mods {

const ListPrices& KnownPrices() {
  static const ListPrices prices = [] {
    ListPrices all{"2026-12-25"};
    const auto add = [&all](const char* prefix, std::initializer_list<const char*> names,
                            ModelPrice price) {
      for (const char* name : names) all.table[std::string(prefix) + name] = price;
    };
    constexpr const char* kClaude = "anthropic/claude-";
    add(kClaude, {"fable-5-2"}, {8, 40, 0.2, 10});
    add(kClaude, {"fable-5-1"}, {10, 50, 0.25, 12.5});
    add(kClaude, {"fable-5"}, {10, 50, 1, 12.5});
    add(kClaude, {"opus-5-6", "opus-5-5"}, {4, 20, 0.2, 5});
    add(kClaude, {"opus-5", "opus-4-8", "opus-4-7", "opus-4-6", "opus-4-5"}, {5, 25, 0.5, 6.25});
    add(kClaude, {"opus-4-1", "opus-4-0", "opus-4", "3-opus"}, {15, 75, 1.5, 18.75});
    add(kClaude, {"sonnet-5-6"}, {2, 10, 0.1, 2.5});
    add(kClaude, {"sonnet-5-5", "sonnet-5"}, {2, 10, 0.2, 2.5});
    add(kClaude, {"sonnet-4-6", "sonnet-4-5", "sonnet-4-0", "sonnet-4", "3-7-sonnet", "3-5-sonnet"},
        {3, 15, 0.3, 3.75});
    add(kClaude, {"haiku-5-5"}, {0.1, 0.5, 0.01, 0.125});
    add(kClaude, {"haiku-4-5"}, {1, 5, 0.1, 1.25});
    add(kClaude, {"3-5-haiku"}, {0.8, 4, 0.08, 1});
    add(kClaude, {"3-haiku"}, {0.25, 1.25, 0.03, 0.3});
    constexpr const char* kGpt = "openai/gpt-";
    add(kGpt, {"5.4"}, {2.5, 15, 0.25});
    add(kGpt, {"5.4-mini"}, {0.75, 4.5, 0.075});
    add(kGpt, {"5.2"}, {1.75, 14, 0.175});
    add(kGpt, {"5"}, {1.25, 10, 0.125});
    add(kGpt, {"5-mini"}, {0.25, 2, 0.025});
    add(kGpt, {"4.1"}, {2, 8, 0.5});
    add(kGpt, {"4o"}, {2.5, 10, 1.25});
    add(kGpt, {"4o-mini"}, {0.15, 0.6, 0.075});
    return all;
  }();
  return prices;
}

}  // namespace modrail::mods
