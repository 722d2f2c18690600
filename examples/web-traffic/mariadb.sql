-- Run once, as the administrator, with a password of your own.
CREATE DATABASE reports;

CREATE TABLE reports.daily_visits (
  day DATE PRIMARY KEY,
  visitors BIGINT NOT NULL,
  page_views BIGINT NOT NULL,
  users BIGINT NOT NULL,
  guests BIGINT NOT NULL,
  mean_stay_seconds DOUBLE,
  second_hop_rate DOUBLE,
  addresses BIGINT NOT NULL
);

CREATE USER reporter IDENTIFIED BY 'CHOOSE-A-PASSWORD';
-- TRUNCATE needs DROP.
GRANT SELECT, INSERT, DROP ON reports.daily_visits TO reporter;
