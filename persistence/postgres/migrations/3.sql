-- PostgreSQL's text cannot hold a NUL, so that becomes U+FFFD. The inner replacement keeps an escaped
-- backslash from passing for the start of an escape.
CREATE FUNCTION modrail_jsonb(payload json) RETURNS jsonb LANGUAGE sql IMMUTABLE AS $$
  SELECT replace(replace(payload::text, E'\\\\', E'\\u005c'), E'\\u0000', E'\\ufffd')::jsonb $$;

CREATE FUNCTION modrail_events_of(VARIADIC types text[])
RETURNS TABLE(session_id text, seq bigint, type text, "time" timestamptz, payload jsonb)
LANGUAGE sql STABLE SET enable_nestloop = on AS $$
  SELECT session_id, seq, type, time, modrail_jsonb(payload) FROM events WHERE type = ANY (types) $$;

-- Each tool call once. views/calls.cpp follows the same rules, which docs/calls.md gives.
-- The planner has no statistics on JSON. Left to itself, it expects single rows and joins them in
-- quadratic time, and it spends seconds on compiling the query.
CREATE FUNCTION modrail_calls()
RETURNS TABLE(session_id text, tool_use_id text, tool text, input jsonb, outcome text,
              may_be_refused boolean, refused_by text, reason text, requested_by text, seq bigint,
              "time" timestamptz, project text)
LANGUAGE sql STABLE SET enable_nestloop = off SET jit = off AS $$
WITH
raw AS (
  SELECT * FROM modrail_events_of(
    'session.descended', 'session.opened', 'transcript.imported', 'model.replied', 'step.finished',
    'call.requested', 'call.answered', 'call.denied', 'event.raised', 'event.answered')),
failed_runs AS (
  SELECT DISTINCT session_id, payload ->> 'key' AS key FROM modrail_events_of('tool.finished')
  WHERE (payload #>> '{result,isError}')::boolean),
-- With the latest opening's project and owner, which is empty for a transcript's. A value behind its
-- seq makes the latest the greatest.
facts AS MATERIALIZED (
  SELECT raw.*, payload ->> 'key' AS key, payload ->> 'tool_use_id' AS id,
    substr(max(CASE WHEN type IN ('session.opened', 'transcript.imported')
      THEN lpad(seq::text, 10, '0') COLLATE "C" || coalesce(payload ->> 'session_id', '') END) OVER so_far, 11) AS owner,
    substr(max(CASE WHEN type = 'session.opened'
      THEN lpad(seq::text, 10, '0') COLLATE "C" || (payload #>> '{settings,root}') END) OVER so_far, 11) AS project
  FROM raw WINDOW so_far AS (PARTITION BY session_id ORDER BY seq)),
origins AS MATERIALIZED (
  SELECT session_id, coalesce(max(payload #>> '{agent,root_id}'), session_id) AS top,
    substr(min(CASE WHEN type = 'session.opened' THEN lpad(seq::text, 10, '0') COLLATE "C" || project END), 11) AS project
  FROM facts WHERE type IN ('session.descended', 'session.opened') GROUP BY session_id),
-- A family is a session with its subagents, and with the session of a hook within modrail.
homes AS MATERIALIZED (
  SELECT o.session_id, s.parent_seq, t.project AS top_project,
    CASE WHEN o.top LIKE '%.hook' THEN substr(o.top, 1, length(o.top) - 5) ELSE o.top END AS family,
    s.updated_ms
  FROM origins o JOIN sessions s ON s.id = o.session_id
  LEFT JOIN origins t ON t.session_id = o.top AND o.top <> o.session_id),
replied AS MATERIALIZED (SELECT * FROM facts WHERE type = 'model.replied'),
steps AS MATERIALIZED (
  SELECT f.session_id, f.seq, f.time, f.owner, f.project,
    coalesce(f.payload -> 'reply', r.payload -> 'reply') AS reply
  FROM facts f LEFT JOIN replied r
    ON r.session_id = f.session_id AND r.key = f.payload ->> 'from' AND r.seq < f.seq
  WHERE f.type = 'step.finished'),
asks AS MATERIALIZED (
  SELECT session_id, seq, time, owner, project, block ->> 'id' AS id,
    block ->> 'name' AS tool, coalesce(block -> 'input', 'null') AS input,
    reply ->> 'id' AS reply_id, NULL AS requested_by
  FROM (SELECT *, jsonb_array_elements(reply -> 'content') AS block FROM steps) blocks
  WHERE block ->> 'type' = 'tool_use' AND reply ->> 'stop' <> 'refusal'
  UNION ALL
  SELECT session_id, seq, time, owner, project, id, payload ->> 'tool',
    coalesce(payload -> 'input', 'null'), NULL, payload ->> 'requestedBy'
  FROM facts WHERE type = 'call.requested'),
endings AS (
  SELECT f.session_id, id, seq,
    CASE WHEN type = 'call.denied' THEN 'refused'
         WHEN (payload ->> 'may_be_refused')::boolean THEN 'doubtful'
         WHEN coalesce((payload #>> '{result,isError}')::boolean, r.key IS NOT NULL) THEN 'failed'
         ELSE 'ok' END AS outcome,
    payload ->> 'by' AS refused_by, payload ->> 'reason' AS reason
  FROM facts f LEFT JOIN failed_runs r
    ON r.session_id = f.session_id AND r.key = payload ->> 'from'
  WHERE type IN ('call.answered', 'call.denied')),
-- What comes next under an id is its call's end, or else another call.
sequels AS MATERIALIZED (
  SELECT session_id, id, seq, lead(outcome) OVER by_id AS outcome,
    lead(refused_by) OVER by_id AS refused_by, lead(reason) OVER by_id AS reason
  FROM (SELECT * FROM endings
        UNION ALL SELECT DISTINCT session_id, id, seq, NULL::text, NULL::text, NULL::text FROM asks) marks
  WINDOW by_id AS (PARTITION BY session_id, id ORDER BY seq)),
denials AS MATERIALIZED (
  SELECT * FROM facts WHERE type = 'event.answered' AND payload ->> 'verdict' = 'deny'),
raised AS (
  SELECT session_id, seq, time, owner, project, id, key, payload ->> 'event' AS event,
    payload #>> '{fields,tool}' AS tool, coalesce(payload #> '{fields,input}', 'null') AS input
  FROM facts WHERE type = 'event.raised'),
-- Claude Code does not say which call a PermissionRequest is about.
firings AS (
  SELECT r.session_id, r.seq, r.time, r.owner, r.project, tool, input,
    CASE WHEN event <> 'classic.PermissionRequest' THEN r.id ELSE
      substr(max(CASE WHEN event = 'tool.call' AND r.id <> '' THEN lpad(r.seq::text, 10, '0') COLLATE "C" || r.id END)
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
    CASE WHEN owner = '' THEN coalesce(reply_id, time::text) || ' ' || CAST(input AS TEXT)
         ELSE owner || ' ' || a.seq || ' ' || time::text END AS identity
  FROM asks a LEFT JOIN sequels s ON s.session_id = a.session_id AND s.id = a.id AND s.seq = a.seq
  UNION ALL
  SELECT session_id, seq, time, owner, project, id, tool, input, NULL, outcome,
    CASE WHEN outcome = 'refused' THEN denial ->> 'by' END,
    CASE WHEN outcome = 'refused' THEN denial ->> 'reason' END, 'hook', owner
  FROM hooked WHERE place = 1),
kept AS MATERIALIZED (
  SELECT row_number() OVER () AS number, ranked.* FROM (
    SELECT s.*, family, top_project, row_number() OVER (
      PARTITION BY source, identity, id
      ORDER BY outcome IS NULL, outcome = 'doubtful',
               seq <= parent_seq OR owner NOT IN ('', s.session_id), updated_ms,
               s.session_id COLLATE "C", seq) AS place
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
WHERE hook_place = 1 AND NOT EXISTS (SELECT 1 FROM pairs WHERE hook = k.number) $$;

CREATE VIEW calls AS SELECT * FROM modrail_calls();
