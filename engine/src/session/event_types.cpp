#include "engine/src/session/event_types.hpp"

#include "modrail/engine/registrar.hpp"
#include "modrail/events/table.hpp"

namespace modrail::engine {

std::span<const kernel::EventType> EventTypes() {
  static const auto types = []<class... Events>(boost::mp11::mp_list<Events...>) {
    std::vector<kernel::EventType> all;
    for (const auto describe : {kernel::Describe<Events>...}) all.push_back(describe());
    return all;
  }(EventTable());
  return types;
}

}  // namespace modrail::engine

namespace modrail {
namespace {

std::vector<std::string_view> NamesOfParts(const detail::Shape& shape) {
  std::vector<std::string_view> names;
  for (const detail::Shape::Part& part : shape.parts) names.emplace_back(part.name);
  return names;
}

}  // namespace

std::span<const EventDescription> DescribeEvents() {
  static constexpr auto kOfTheHost = []<class... Events>(boost::mp11::mp_list<Events...>) {
    return std::array{HostEvent<Events>...};
  }(EventTable());
  static const auto all = [] {
    std::vector<EventDescription> described;
    for (const kernel::EventType& type : engine::EventTypes())
      described.push_back({type.name, type.gate, kOfTheHost.at(described.size()),
                           type.InputToJson(type.make_input().get()),
                           NamesOfParts(*type.input_shape), NamesOfParts(*type.answer_shape)});
    return described;
  }();
  return all;
}

}  // namespace modrail
