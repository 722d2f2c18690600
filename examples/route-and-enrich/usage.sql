SELECT dt, section, team, count(*) AS requests, sum(bytes) AS bytes
FROM edge.requests
GROUP BY dt, section, team
ORDER BY dt, section, team;
