// The client that the MCP conformance suite drives: it lists the tools of the server at the given
// URL, and makes the calls that the scenario asks for, or else one of each tool.

#include <iostream>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>

#include "mods/mcp/client.hpp"

namespace modrail::mods::mcp {
namespace {

Json SampleArguments(const Json& tool) {
  Json arguments = Json::object();
  for (const auto& [name, property] : Member(Member(tool, "inputSchema"), "properties").items()) {
    const std::string& type = StringMember(property, "type");
    arguments[name] = type == "number" || type == "integer" ? Json(2)
                      : type == "boolean"                   ? Json(true)
                                                            : Json("text");
  }
  return arguments;
}

Task<> Drive(std::string url) {
  Client client({.name = "conformance", .url = std::move(url)});
  const Json tools = (co_await client.ListTools()).value();
  const auto context = ParseJson(ProcessVariable("MCP_CONFORMANCE_CONTEXT"));
  Json calls = context ? Member(context.value(), "toolCalls") : Json();
  if (calls.is_null()) {
    for (const Json& tool : tools)
      calls.push_back({{"name", tool["name"]}, {"arguments", SampleArguments(tool)}});
  }
  for (const Json& call : calls) {
    const auto tool = std::find_if(tools.begin(), tools.end(),
                                   [&](const Json& each) { return each["name"] == call["name"]; });
    if (tool == tools.end()) continue;
    const auto result = co_await client.CallTool(*tool, call["arguments"]);
    std::cout << call["name"] << ": " << (result ? result.value().dump() : result.error().message)
              << "\n";
  }
  co_await client.Close();
}

}  // namespace
}  // namespace modrail::mods::mcp

int main(int argc, char** argv) {
  boost::asio::io_context loop;
  boost::asio::co_spawn(loop, modrail::mods::mcp::Drive(argv[argc - 1]),
                        [](const std::exception_ptr& error) {
                          if (error) std::rethrow_exception(error);
                        });
  loop.run();
}
