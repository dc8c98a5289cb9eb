#include "views/listings.hpp"

namespace modrail {

Json SummaryToJson(const SessionSummary& summary) {
  Json json{{"session_id", summary.entry.id},    {"status", ToJson(summary.status)},
            {"live", summary.entry.locked},      {"updated", FormatTime(summary.entry.updated_ms)},
            {"records", summary.entry.last_seq}, {"prompt", summary.prompt}};
  if (summary.title) json["title"] = *summary.title;
  if (summary.entry.on_hold) json["on_hold"] = true;
  if (summary.agent) json["agent"] = ToJson(*summary.agent);
  if (summary.damage) json["error"] = ToJson(*summary.damage);
  return json;
}

Json ApprovalToJson(const PendingApproval& approval) {
  const ApprovalRequested& request = approval.request;
  Json json{{"session_id", approval.session_id},
            {"root_session_id", approval.root_session_id},
            {"tool_use_id", request.tool_use_id},
            {"tool", request.tool},
            {"input", request.input},
            {"reason", request.reason},
            {"asked_by", request.asked_by},
            {"request", approval.seq}};
  if (request.requested_by) json["requestedBy"] = *request.requested_by;
  if (approval.agent_type) json["agent_type"] = *approval.agent_type;
  if (request.deadline_ms) json["deadline"] = FormatTime(*request.deadline_ms);
  return json;
}

Json ReceiptToJson(const ApprovalReceipt& receipt) {
  Json json = ApprovalToJson(receipt.approval);
  json.update({{"answer", receipt.allow ? "approved" : "denied"}, {"changed", receipt.is_new}});
  return json;
}

}  // namespace modrail
