#pragma once

namespace modrail::sqlite {

// The migration to format 3. The view stores nothing, so it costs an append nothing, and an erasure
// has nothing to remove from it. Its joins are outer ones because after an inner one SQLite expects
// so few rows that it makes no index for the next.
inline constexpr const char* kCallsView = R"sql(
-- Each tool call once. views/calls.cpp follows the same rules, which docs/calls.md gives.
CREATE VIEW calls AS
WITH
raw AS MATERIALIZED (
  SELECT session_id, seq, type, time, payload AS payload FROM events
  WHERE type IN ('session.descended', 'session.opened', 'transcript.imported', 'model.replied',
                 'step.finished', 'call.requested', 'call.answered', 'call.denied', 'event.raised',
                 'event.answered')),
-- The plus keeps SQLite from going through all such records for each session.
failed_runs AS MATERIALIZED (
  SELECT DISTINCT session_id, key FROM (
    SELECT session_id, json_extract(payload, '$.key') AS key, json_extract(payload, '$.result.isError') AS failed
    FROM events WHERE +type = 'tool.finished') runs WHERE failed),
-- With the latest opening's project and owner, which is empty for a transcript's. A value behind its
-- seq makes the latest the greatest.
facts AS MATERIALIZED (
  SELECT raw.*, json_extract(payload, '$.key') AS key, json_extract(payload, '$.tool_use_id') AS id,
    substr(max(CASE WHEN type IN ('session.opened', 'transcript.imported')
      THEN printf('%010d', seq) || coalesce(json_extract(payload, '$.session_id'), '') END) OVER so_far, 11) AS owner,
    substr(max(CASE WHEN type = 'session.opened'
      THEN printf('%010d', seq) || json_extract(payload, '$.settings.root') END) OVER so_far, 11) AS project
  FROM raw WINDOW so_far AS (PARTITION BY session_id ORDER BY seq)),
origins AS MATERIALIZED (
  SELECT session_id, coalesce(max(json_extract(payload, '$.agent.root_id')), session_id) AS top,
    substr(min(CASE WHEN type = 'session.opened' THEN printf('%010d', seq) || project END), 11) AS project
  FROM facts WHERE type IN ('session.descended', 'session.opened') GROUP BY session_id),
-- A family is a session with its subagents, and with the session of a hook within modrail.
homes AS MATERIALIZED (
  SELECT o.session_id, s.parent_seq, t.project AS top_project,
    CASE WHEN o.top GLOB '*.hook' THEN substr(o.top, 1, length(o.top) - 5) ELSE o.top END AS family,
    (SELECT time_ms FROM records WHERE position BETWEEN s.number << 32
       AND (s.number << 32) + 0xFFFFFFFF ORDER BY position DESC LIMIT 1) AS updated_ms
  FROM origins o JOIN sessions s ON s.id = o.session_id
  LEFT JOIN origins t ON t.session_id = o.top AND o.top <> o.session_id),
replied AS MATERIALIZED (SELECT * FROM facts WHERE type = 'model.replied'),
steps AS MATERIALIZED (
  SELECT f.session_id, f.seq, f.time, f.owner, f.project,
    coalesce(json_extract(f.payload, '$.reply'), json_extract(r.payload, '$.reply')) AS reply
  FROM facts f LEFT JOIN replied r
    ON r.session_id = f.session_id AND r.key = json_extract(f.payload, '$.from') AND r.seq < f.seq
  WHERE f.type = 'step.finished'),
asks AS MATERIALIZED (
  SELECT session_id, seq, time, owner, project, json_extract(b.value, '$.id') AS id,
    json_extract(b.value, '$.name') AS tool, json_quote(json_extract(b.value, '$.input')) AS input,
    json_extract(reply, '$.id') AS reply_id, NULL AS requested_by
  FROM steps, json_each(reply, '$.content') b
  WHERE json_extract(b.value, '$.type') = 'tool_use' AND json_extract(reply, '$.stop') <> 'refusal'
  UNION ALL
  SELECT session_id, seq, time, owner, project, id, json_extract(payload, '$.tool'),
    json_quote(json_extract(payload, '$.input')), NULL, json_extract(payload, '$.requestedBy')
  FROM facts WHERE type = 'call.requested'),
endings AS (
  SELECT f.session_id, id, seq,
    CASE WHEN type = 'call.denied' THEN 'refused'
         WHEN json_extract(payload, '$.may_be_refused') THEN 'doubtful'
         WHEN coalesce(json_extract(payload, '$.result.isError'), r.key IS NOT NULL) THEN 'failed'
         ELSE 'ok' END AS outcome,
    json_extract(payload, '$.by') AS refused_by, json_extract(payload, '$.reason') AS reason
  FROM facts f LEFT JOIN failed_runs r
    ON r.session_id = f.session_id AND r.key = json_extract(payload, '$.from')
  WHERE type IN ('call.answered', 'call.denied')),
-- What comes next under an id is its call's end, or else another call.
sequels AS MATERIALIZED (
  SELECT session_id, id, seq, lead(outcome) OVER by_id AS outcome,
    lead(refused_by) OVER by_id AS refused_by, lead(reason) OVER by_id AS reason
  FROM (SELECT * FROM endings
        UNION ALL SELECT DISTINCT session_id, id, seq, NULL, NULL, NULL FROM asks) marks
  WINDOW by_id AS (PARTITION BY session_id, id ORDER BY seq)),
denials AS MATERIALIZED (
  SELECT * FROM facts WHERE type = 'event.answered' AND json_extract(payload, '$.verdict') = 'deny'),
raised AS (
  SELECT session_id, seq, time, owner, project, id, key, json_extract(payload, '$.event') AS event,
    json_extract(payload, '$.fields.tool') AS tool, json_quote(json_extract(payload, '$.fields.input')) AS input
  FROM facts WHERE type = 'event.raised'),
-- Claude Code does not say which call a PermissionRequest is about.
firings AS (
  SELECT r.session_id, r.seq, r.time, r.owner, r.project, tool, input,
    CASE WHEN event <> 'classic.PermissionRequest' THEN r.id ELSE
      substr(max(CASE WHEN event = 'tool.call' AND r.id <> '' THEN printf('%010d', r.seq) || r.id END)
             OVER (PARTITION BY r.session_id, tool, input ORDER BY r.seq), 11) END AS id,
    CASE WHEN event = 'classic.PostToolUse' THEN 'ok'
         WHEN event = 'classic.PostToolUseFailure' THEN 'failed'
         WHEN d.key IS NOT NULL THEN 'refused' END AS outcome,
    d.payload AS denial
  FROM raised r LEFT JOIN denials d ON d.session_id = r.session_id AND d.key = r.key
  WHERE event IN ('tool.call', 'classic.PermissionRequest', 'classic.PostToolUse',
                  'classic.PostToolUseFailure')),
hooked AS (
  SELECT session_id, seq, time, owner, project, id, tool, input,
    row_number() OVER (PARTITION BY session_id, id ORDER BY seq) AS place,
    first_value(outcome) OVER by_weight AS outcome, first_value(denial) OVER by_weight AS denial
  FROM firings WHERE id <> ''
  WINDOW by_weight AS (PARTITION BY session_id, id
                       ORDER BY outcome IS NULL, outcome <> 'refused', seq DESC)),
-- The copies of a call, in forks and in transcripts that repeat each other, have one identity.
sightings AS (
  SELECT a.session_id, a.seq, time, owner, project, a.id, tool, input, requested_by, outcome,
    refused_by, reason, CASE WHEN owner = '' THEN 'transcript' ELSE 'run' END AS source,
    CASE WHEN owner = '' THEN coalesce(reply_id, time) || ' ' || CAST(input AS TEXT)
         ELSE owner || ' ' || a.seq || ' ' || time END AS identity
  FROM asks a LEFT JOIN sequels s ON s.session_id = a.session_id AND s.id = a.id AND s.seq = a.seq
  UNION ALL
  SELECT session_id, seq, time, owner, project, id, tool, input, NULL, outcome,
    CASE WHEN outcome = 'refused' THEN json_extract(denial, '$.by') END,
    CASE WHEN outcome = 'refused' THEN json_extract(denial, '$.reason') END, 'hook', owner
  FROM hooked WHERE place = 1),
kept AS MATERIALIZED (
  SELECT row_number() OVER () AS number, ranked.* FROM (
    SELECT s.*, family, top_project, row_number() OVER (
      PARTITION BY source, identity, id
      ORDER BY outcome IS NULL, outcome = 'doubtful',
               seq <= parent_seq OR owner NOT IN ('', s.session_id), updated_ms,
               s.session_id, seq) AS place
    FROM sightings s LEFT JOIN homes h ON h.session_id = s.session_id) ranked
  WHERE place = 1),
kept_hooks AS MATERIALIZED (SELECT * FROM kept WHERE source = 'hook'),
-- A hook knows which mod refused, and that a tool did run.
pairs AS MATERIALIZED (
  SELECT k.*, h.number AS hook, h.outcome AS hook_outcome, h.refused_by AS hook_by,
    h.reason AS hook_reason,
    h.outcome = 'refused' OR (h.outcome IS NOT NULL AND coalesce(k.outcome, 'doubtful') = 'doubtful')
      AS hook_wins,
    row_number() OVER (PARTITION BY k.number
                       ORDER BY h.outcome IS NULL, h.outcome <> 'refused') AS hook_place
  FROM kept k LEFT JOIN kept_hooks h ON h.id = k.id
    AND CASE k.source WHEN 'run' THEN h.family = k.family AND h.input = k.input
                      WHEN 'transcript' THEN h.family = k.family OR h.input = k.input END)
SELECT session_id, id AS tool_use_id, tool, input,
  CASE WHEN hook_wins THEN hook_outcome
       ELSE coalesce(nullif(outcome, 'doubtful'), 'unknown') END AS outcome,
  coalesce(outcome = 'doubtful' AND hook_outcome IS NULL, false) AS may_be_refused,
  nullif(CASE WHEN hook_wins THEN hook_by ELSE refused_by END, '') AS refused_by,
  nullif(CASE WHEN hook_wins THEN hook_reason ELSE reason END, '') AS reason,
  requested_by, seq, time,
  coalesce(CASE WHEN source = 'transcript' THEN top_project END, project) AS project
FROM pairs k
WHERE hook_place = 1 AND k.number NOT IN (SELECT hook FROM pairs WHERE hook IS NOT NULL);
)sql";

}  // namespace modrail::sqlite
