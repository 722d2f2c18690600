-- Needs the variable day, such as 20150828. A rerun replaces that day.

-- One malformed trackTime is a null, and does not fail the whole night.
SET spark.sql.ansi.enabled=false;

CREATE TABLE IF NOT EXISTS traffic.sessions (
  session_id STRING, visitor STRING, user_id STRING, landing_page STRING, landing_referrer STRING,
  page_views BIGINT, stay_seconds BIGINT, address STRING, province STRING
) PARTITIONED BY (`date` STRING) STORED AS PARQUET;

CREATE TABLE IF NOT EXISTS traffic.daily (
  visitors BIGINT, page_views BIGINT, users BIGINT, guests BIGINT,
  mean_stay_seconds DOUBLE, second_hop_rate DOUBLE, addresses BIGINT
) PARTITIONED BY (`date` STRING) STORED AS PARQUET;

-- The hits are numbered to find the first. A join on the earliest time would match two hits in
-- the same second, and double the views of their session.
INSERT OVERWRITE TABLE traffic.sessions PARTITION (`date` = '${day}')
SELECT
  sessionId,
  guid,
  max(CASE WHEN endUserId <> '' THEN endUserId END),
  max(CASE WHEN hit = 1 THEN url END),
  max(CASE WHEN hit = 1 THEN referer END),
  count(*),
  max(unix_timestamp(trackTime)) - min(unix_timestamp(trackTime)),
  max(CASE WHEN hit = 1 THEN ip END),
  max(CASE WHEN hit = 1 THEN provinceId END)
FROM (
  SELECT
    sessionId, guid, endUserId, url, referer, trackTime, ip, provinceId,
    row_number() OVER (PARTITION BY guid, sessionId ORDER BY trackTime, CAST(id AS BIGINT)) AS hit
  FROM traffic.track_log
  WHERE `date` = '${day}'
) hits
GROUP BY guid, sessionId;

-- People are counted, not sessions: a guest is a visitor who logged in to none.
INSERT OVERWRITE TABLE traffic.daily PARTITION (`date` = '${day}')
SELECT visitors, page_views, users, guests, mean_stay_seconds, second_hop_rate, addresses
FROM (
  SELECT
    count(*) AS visitors,
    coalesce(sum(page_views), 0) AS page_views,
    count(CASE WHEN logins = 0 THEN 1 END) AS guests,
    sum(stay_seconds) / sum(visits) AS mean_stay_seconds,
    count(CASE WHEN longest >= 2 THEN 1 END) / count(*) AS second_hop_rate
  FROM (
    SELECT
      count(*) AS visits, count(user_id) AS logins, sum(page_views) AS page_views,
      max(page_views) AS longest, sum(stay_seconds) AS stay_seconds
    FROM traffic.sessions
    WHERE `date` = '${day}'
    GROUP BY visitor
  ) each_visitor
) of_visitors
CROSS JOIN (
  SELECT count(DISTINCT CASE WHEN endUserId <> '' THEN endUserId END) AS users, count(DISTINCT ip) AS addresses
  FROM traffic.track_log
  WHERE `date` = '${day}'
) of_hits;
