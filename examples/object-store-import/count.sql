-- Needs the variables year, month and day. A rerun replaces the result of that day.
INSERT OVERWRITE DIRECTORY 's3a://raw-logs/results/${year}/${month}/${day}' USING csv
SELECT ip, count(*) AS messages
FROM intake.messages
WHERE year = '${year}' AND month = '${month}' AND day = '${day}'
GROUP BY ip
ORDER BY messages DESC, ip;
