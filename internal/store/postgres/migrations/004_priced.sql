-- Tokens with a price and tokens with none get rows of their own, since their sum has no cost. The nodes that have not been
-- upgraded yet need the key of "spending" as it is, so the new key is that of a table which they read and delete as part of it.
CREATE TABLE spending_by_price (priced boolean, PRIMARY KEY (session, time, model, priced)) INHERITS (spending);
CREATE INDEX spending_by_price_by_time ON spending_by_price (time);

-- A damaged event must not stop the upgrade. Postgres refuses JSON that holds a NUL.
CREATE FUNCTION body(data bytea) RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
    RETURN replace(convert_from(data, 'UTF8'), '\u0000', '\u0020')::jsonb;
EXCEPTION WHEN data_exception THEN
    RETURN NULL;
END $$;

-- A row with no cost may hold priced tokens too. They move out of it, if the log accounts for all of the row.
WITH unpriced AS MATERIALIZED (
    -- The events before a fork's own were counted for its parent, unless that stayed on another machine.
    SELECT session, coalesce((SELECT CASE type WHEN 'session.forked' THEN seq END FROM events e
        WHERE e.session = p.session AND type IN ('session.forked', 'session.imported') ORDER BY seq DESC LIMIT 1), 0) AS start
    FROM spending p WHERE cost IS NULL GROUP BY session
), own AS MATERIALIZED (
    SELECT session, seq, type, start, to_timestamp(floor(extract(epoch FROM time) / 900) * 900) AS time, body(data) AS data
    FROM unpriced JOIN events USING (session)
    WHERE type IN ('session.configured', 'session.imported', 'step.finished', 'context.compacted', 'usage.recorded')
), configured AS (
    SELECT *, max(seq) FILTER (WHERE type LIKE 'session.%') OVER (PARTITION BY session ORDER BY seq) AS settings FROM own
), used AS (
    SELECT e.session, e.time, coalesce(nullif(e.data ->> 'model', ''), c.data ->> 'model', c.data #>> '{settings,model}') AS model, u.*
    FROM configured e LEFT JOIN own c ON c.session = e.session AND c.seq = e.settings,
        jsonb_to_record(e.data -> 'usage') u (input bigint, output bigint, cache_read bigint, cache_write bigint, cost float8, cost_estimated boolean)
    WHERE e.seq > e.start AND e.data ->> 'for' IS DISTINCT FROM 'task' AND e.data ->> 'stop' IS DISTINCT FROM 'aborted'
), mixed AS (
    SELECT session, time, model FROM used u JOIN spending p USING (session, time, model) WHERE p.cost IS NULL GROUP BY 1, 2, 3
    HAVING sum(u.input + u.output + u.cache_read + u.cache_write) = max(p.input + p.output + p.cache_read + p.cache_write)
), moved AS (
    INSERT INTO spending_by_price
    SELECT session, time, model, sum(input), sum(output), sum(cache_read), sum(cache_write), sum(cost), bool_or(cost_estimated IS TRUE), true
    FROM used JOIN mixed USING (session, time, model) WHERE cost IS NOT NULL GROUP BY 1, 2, 3 RETURNING *
)
UPDATE ONLY spending p SET input = p.input - m.input, output = p.output - m.output,
    cache_read = p.cache_read - m.cache_read, cache_write = p.cache_write - m.cache_write, estimated = false
FROM moved m WHERE (p.session, p.time, p.model) = (m.session, m.time, m.model);

DROP FUNCTION body;
