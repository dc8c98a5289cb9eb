#pragma once

#include <memory>
#include <string>

#include "modrail/mod.hpp"
#include "mods/mcp/inbound.hpp"

namespace modrail::mods::mcp {

// Puts the questions that a server has during one call to the person, a field at a time, through
// `ui.ask`. If there is nobody, they are declined.
class Questions {
 public:
  Questions(const Host& host, std::string server);

  // It may outlive this.
  Asker asker() const;
  // Tells the model of each question that the server got no answer to.
  void AddNotes(ToolResult& result) const;

 private:
  struct Form;
  std::shared_ptr<Form> form_;
};

}  // namespace modrail::mods::mcp
