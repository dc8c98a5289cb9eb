#include "mods/common/prompt_parts.hpp"

namespace modrail::mods {
namespace {

Task<PromptParts> AddToAssembly(const AddParts& add, Host& host, const PromptAssemble& event,
                                Next<PromptAssemble> next) {
  PromptParts parts = co_await next(event);
  co_await add(host, event.cwd, parts);
  co_return parts;
}

Task<PromptCompose::Answer> AddToComposition(const AddParts& add, Host& host,
                                             const PromptCompose& event, Next<PromptCompose> next) {
  PromptCompose::Answer answer = co_await next(event);
  PromptParts parts;
  co_await add(host, event.cwd, parts);
  for (PromptSection& section : parts.sections) answer.sections.push_back(std::move(section.text));
  co_return answer;
}

}  // namespace

void OnAssembly(Registrar& on, AddParts add) {
  if (on.session().edition < 2) {
    on.Event<PromptCompose>(std::bind_front(AddToComposition, std::move(add)));
  } else {
    on.Event<PromptAssemble>(std::bind_front(AddToAssembly, std::move(add)));
  }
}

}  // namespace modrail::mods
