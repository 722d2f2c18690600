-- Spark has no upsert over JDBC. So all days are copied, one row each, and a rerun doubles none.
-- Spark knows how to quote names for jdbc:mysql, and not for jdbc:mariadb.
CREATE TEMPORARY VIEW published USING jdbc OPTIONS (
  url 'jdbc:mysql://db.example.com:3306/reports?permitMysqlScheme',
  driver 'org.mariadb.jdbc.Driver',
  dbtable 'daily_visits',
  user 'reporter',
  password '${env:REPORT_PASSWORD}',
  truncate 'true'
);

INSERT OVERWRITE TABLE published
SELECT to_date(`date`, 'yyyyMMdd'), visitors, page_views, users, guests, mean_stay_seconds, second_hop_rate, addresses
FROM traffic.daily;
