// Holds the bus's types and the reference pages to the event table and the record types.

#include "modrail/events/table.hpp"

#include "engine/src/event_types.hpp"
#include "modrail/base/text.hpp"
#include "tests/support/rig.hpp"

namespace modrail::test {
namespace {

template <class T>
std::string FieldList(const kernel::EventType* type = nullptr) {
  std::string list;
  std::size_t index = 0;
  ForEachField<T>([&](std::string_view name, auto) {
    const char* mark = type != nullptr && !type->fields[index++].pinned ? "**" : "";
    list += Concat(list.empty() ? "" : ", ", mark, "`", name, "`", mark);
  });
  return list.empty() ? "none" : list;
}

TEST(EventTable, TheGatesAreTheSevenThatGuardSomething) {
  Strings gates;
  for (const kernel::EventType& type : engine::EventTypes()) {
    if (type.gate) gates.emplace_back(type.name);
  }
  EXPECT_THAT(gates, UnorderedElementsAre("prompt.submit", "tool.call", "tool.check", "tool.run",
                                          "classic.UserPromptSubmit", "classic.PreToolUse",
                                          "classic.PermissionRequest"));
}

TEST(EventTable, EveryEventAndRefusalSurvivesJson) {
  std::size_t index = 0;
  boost::mp11::mp_for_each<EventTable>([&]<class E>(const E& event) {
    const kernel::EventType& type = engine::EventTypes()[index++];
    const kernel::Input input = type.input_from_json(type.input_to_json(&event)).value();
    EXPECT_EQ(*static_cast<const E*>(input.get()), event) << E::kName;
    const std::any refusal = type.refuse("why");
    EXPECT_EQ(type.flaw(refusal), "") << E::kName;
    EXPECT_TRUE(
        type.same_answer(type.answer_from_json(type.answer_to_json(refusal)).value(), refusal));
    EXPECT_TRUE(!type.gate || type.answer_to_json(refusal).dump().find("why") != std::string::npos)
        << E::kName;
  });
}

TEST(EventTable, TheReferenceListsEveryEventWithItsFields) {
  const std::string page = ReadWhole(MODRAIL_SOURCE_DIR "/docs/events.md");
  std::size_t index = 0;
  boost::mp11::mp_for_each<EventTable>([&]<class E>(const E&) {
    const kernel::EventType& type = engine::EventTypes()[index++];
    const std::string row =
        Concat("| `", E::kName, "`", type.gate ? " (gate)" : "", " | ", FieldList<E>(&type), " | ",
               FieldList<typename E::Answer>(), " |");
    EXPECT_TRUE(page.find(row) != std::string::npos) << "docs/events.md lacks\n" << row;
  });
}

TEST(RecordTypes, TheReferenceListsEveryRecordWithItsFields) {
  const std::string page = ReadWhole(MODRAIL_SOURCE_DIR "/docs/log.md");
  boost::mp11::mp_for_each<boost::mp11::mp_rest<RecordBody>>([&]<class T>(const T&) {
    const std::string row = Concat("| `", T::kType, "` | ", FieldList<T>(), " |");
    EXPECT_TRUE(page.find(row) != std::string::npos) << "docs/log.md lacks\n" << row;
  });
}

}  // namespace
}  // namespace modrail::test
