#include "rules/policy_form.hpp"

#include "modrail/base/codec.hpp"

namespace modrail::rules {
namespace {

using Texts = std::vector<std::string>;
using Paths = std::vector<std::filesystem::path>;

struct RuleForm {
  std::string text;
  Stance stance = Stance::kPermits;
  std::string origin;
  std::string root;
  std::string home;
  std::string source;
  std::string reason;
  MODRAIL_FIELDS(RuleForm, text, stance, origin, root, home, source, reason)
};

struct ContainmentForm {
  bool allows_by_itself = false;
  bool may_be_left = false;
  HostRules hosts;
  Texts bound_rules;
  MODRAIL_FIELDS(ContainmentForm, allows_by_itself, may_be_left, hosts, bound_rules)
};

struct PolicyForm {
  std::string mode;
  bool rules_alone = false;
  std::map<std::string, std::vector<RuleForm>> rules;
  std::map<std::string, Texts> paths;
  std::optional<ContainmentForm> containment;
  MODRAIL_FIELDS(PolicyForm, mode, rules_alone, rules, paths, containment)
};

// Both directions go by this one list.
void ForEachPart(auto& policy, const auto& visit) {
  visit("allow", policy.allow);
  visit("ask", policy.ask);
  visit("deny", policy.deny);
  if (policy.containment) visit("excluded", policy.containment->excluded);
  visit("root", policy.root);
  visit("home", policy.home);
  visit("scratch", policy.scratch);
  visit("private", policy.private_file);
  visit("additional", policy.additional_directories);
  visit("configuration", policy.configuration_paths);
  visit("memory", policy.memory_folders);
  visit("log", policy.log_files);
}

struct PartWriter {
  PolicyForm& form;

  void operator()(const char* name, const std::filesystem::path& path) const {
    form.paths[name] = {path};
  }
  void operator()(const char* name, const Paths& paths) const {
    form.paths[name].assign(paths.begin(), paths.end());
  }
  void operator()(const char* name, const std::vector<Rule>& rules) const {
    for (const Rule& rule : rules) {
      const Anchors& anchors = rule.anchors();
      form.rules[name].push_back({rule.text(), rule.stance(), anchors.origin, anchors.root,
                                  anchors.home, rule.source(), rule.reason()});
    }
  }
};

// It throws for what does not fit.
struct PartReader {
  PolicyForm& form;

  void operator()(const char* name, std::filesystem::path& path) const {
    path = form.paths[name].at(0);
  }
  void operator()(const char* name, Paths& paths) const {
    paths.assign(form.paths[name].begin(), form.paths[name].end());
  }
  void operator()(const char* name, std::vector<Rule>& rules) const {
    for (const RuleForm& each : form.rules[name]) {
      rules.push_back(
          Rule::Restore(each.text, each.stance, {each.origin, each.root, each.home}, each.source)
              .value());
      rules.back().set_reason(each.reason);
    }
  }
};

}  // namespace

Json FormOf(const Policy& policy) {
  PolicyForm form{std::string(NameOf(policy.mode)), policy.rules_alone};
  if (const auto& given = policy.containment) {
    form.containment = {given->allows_by_itself, given->may_be_left, given->hosts,
                        Texts(given->bound_rules.begin(), given->bound_rules.end())};
  }
  ForEachPart(policy, PartWriter{form});
  return ToJson(form);
}

Result<Policy> PolicyFrom(const Json& json) {
  BOOST_OUTCOME_TRY(PolicyForm form, FromJson<PolicyForm>(json));
  Policy policy{.mode = ParseMode(form.mode).value_or(Mode::kDefault),
                .rules_alone = form.rules_alone};
  if (const auto& given = form.containment) {
    policy.containment = {given->allows_by_itself,
                          given->may_be_left,
                          {},
                          given->hosts,
                          {given->bound_rules.begin(), given->bound_rules.end()}};
  }
  try {
    ForEachPart(policy, PartReader{form});
  } catch (const std::exception& error) {
    return Error{ErrorCode::kInvalidArgument, error.what()};
  }
  return policy;
}

}  // namespace modrail::rules
