// Holds the bus's types and the reference pages to the event table and the record types.

#include "modrail/events/table.hpp"

#include "engine/src/session/event_types.hpp"
#include "modrail/base/text.hpp"
#include "modrail/mods/mod_file.hpp"
#include "tests/events/fields.hpp"
#include "tests/support/program.hpp"
#include "tests/support/rig.hpp"

namespace modrail::test {
namespace {

TEST(EventTable, TheGatesAreThoseThatGuardSomething) {
  Strings gates;
  for (const kernel::EventType& type : engine::EventTypes()) {
    if (type.gate) gates.emplace_back(type.name);
  }
  EXPECT_THAT(gates, UnorderedElementsAre("prompt.submit", "tool.call", "tool.check", "tool.run",
                                          "classic.UserPromptSubmit", "classic.PreToolUse",
                                          "classic.PermissionRequest", "mcp.connect"));
}

TEST(EventTable, EveryEventAndRefusalSurvivesJson) {
  std::size_t index = 0;
  boost::mp11::mp_for_each<EventTable>([&]<class E>(const E& event) {
    const kernel::EventType& type = engine::EventTypes()[index++];
    const kernel::Input input = type.InputFromJson(type.InputToJson(&event)).value();
    EXPECT_EQ(*static_cast<const E*>(input.get()), event) << E::kName;
    const std::any refusal = type.refuse("why");
    EXPECT_EQ(type.flaw(refusal), "") << E::kName;
    EXPECT_TRUE(type.same_answer(type.AnswerFromJson(type.AnswerToJson(refusal)).value(), refusal));
    EXPECT_TRUE(!type.gate || type.AnswerToJson(refusal).dump().find("why") != std::string::npos)
        << E::kName;
  });
}

using EventReference = Program;

TEST_F(EventReference, IsWhatTheTableGives) {
  EXPECT_TRUE(Shell("event_reference").out == ReadWhole(MODRAIL_SOURCE_DIR "/docs/events.md"))
      << "run event_reference > docs/events.md";
}

TEST(EventTable, TheTypesForScriptsNameEveryEvent) {
  for (const EventDescription& event : DescribeEvents())
    EXPECT_TRUE(mods::TypesFile("modrail.d.ts").find(Concat("'", event.name, "'")) !=
                std::string::npos)
        << event.name;
}

TEST(RecordTypes, TheReferenceListsEveryRecordWithItsFields) {
  const std::string page = ReadWhole(MODRAIL_SOURCE_DIR "/docs/log.md");
  boost::mp11::mp_for_each<boost::mp11::mp_rest<RecordBody>>([&]<class T>(const T&) {
    std::string list;
    ForEachField<T>([&](std::string_view name, auto) {
      list += Concat(list.empty() ? "`" : ", `", name, "`");
    });
    const std::string row = Concat("| `", T::kType, "` | ", list.empty() ? "none" : list, " |");
    EXPECT_TRUE(page.find(row) != std::string::npos) << "docs/log.md lacks\n" << row;
  });
}

}  // namespace
}  // namespace modrail::test
