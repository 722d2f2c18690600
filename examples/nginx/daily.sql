SELECT
  dt,
  count(*) AS requests,
  count(DISTINCT client) AS clients,
  count(CASE WHEN status >= 400 THEN 1 END) AS errors,
  sum(size) AS bytes
FROM web.access
GROUP BY dt
ORDER BY dt;
