-- Tokens with a price and tokens with none get rows of their own, since their sum has no cost.
ALTER TABLE spending RENAME TO mixed;
CREATE TABLE spending (
    session     TEXT    NOT NULL,
    time        INTEGER NOT NULL,
    model       TEXT    NOT NULL,
    input       INTEGER NOT NULL,
    output      INTEGER NOT NULL,
    cache_read  INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    cost        REAL,
    estimated   INTEGER NOT NULL,
    priced      INTEGER NOT NULL,
    PRIMARY KEY (session, time, model, priced)
) STRICT, WITHOUT ROWID;

-- A row with no cost may hold priced tokens too. It is made again from the log, if that accounts for all of the row.
WITH unpriced AS MATERIALIZED (
    -- The events before a fork's own were counted for its parent, unless that stayed on another machine.
    SELECT session, coalesce((SELECT iif(type = 'session.forked', seq, 0) FROM events e
        WHERE e.session = p.session AND type IN ('session.forked', 'session.imported') ORDER BY seq DESC LIMIT 1), 0) AS start
    FROM mixed p WHERE cost IS NULL GROUP BY session
), own AS MATERIALIZED (
    -- A damaged event must not stop the upgrade.
    SELECT session, seq, start, time - time % 900000000 AS time, data -> 'usage' AS usage,
        nullif(coalesce(data ->> 'model', data ->> '$.settings.model'), '') AS model,
        max(seq) FILTER (WHERE type LIKE 'session.%') OVER (PARTITION BY session ORDER BY seq) AS settings
    FROM unpriced CROSS JOIN events USING (session)
    WHERE type IN ('session.configured', 'session.imported', 'step.finished', 'context.compacted', 'usage.recorded')
        AND iif(json_valid(data), data ->> 'for' IS NOT 'task' AND data ->> 'stop' IS NOT 'aborted', false)
), used AS (
    SELECT e.session, e.time, coalesce(e.model, c.model, s.model) AS model, sum(e.usage ->> 'input') AS input, sum(e.usage ->> 'output') AS output,
        sum(e.usage ->> 'cache_read') AS cache_read, sum(e.usage ->> 'cache_write') AS cache_write, sum(e.usage ->> 'cost') AS cost,
        max(e.usage ->> 'cost_estimated' IS 1) AS estimated, e.usage ->> 'cost' NOT NULL AS priced
    FROM own e JOIN sessions s ON s.id = e.session LEFT JOIN own c ON c.session = e.session AND c.seq = e.settings
    WHERE e.seq > e.start AND e.usage NOT NULL GROUP BY 1, 2, 3, 10
)
INSERT INTO spending SELECT * FROM used WHERE (session, time, model) IN (
    SELECT session, time, model FROM used u JOIN mixed p USING (session, time, model) WHERE p.cost IS NULL GROUP BY 1, 2, 3
    HAVING max(priced) AND sum(u.input + u.output + u.cache_read + u.cache_write) = p.input + p.output + p.cache_read + p.cache_write);

INSERT INTO spending SELECT *, cost NOT NULL FROM mixed WHERE (session, time, model) NOT IN (SELECT session, time, model FROM spending);
DROP TABLE mixed;
CREATE INDEX spending_by_time ON spending (time);
