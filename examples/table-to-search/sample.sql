-- Stands in for a table that you have already.
CREATE DATABASE IF NOT EXISTS shop;

CREATE TABLE shop.orders (order_id BIGINT, cust_nm STRING, amt DECIMAL(10, 2), paid BOOLEAN, placed TIMESTAMP)
PARTITIONED BY (region STRING) STORED AS PARQUET;

INSERT INTO shop.orders PARTITION (region = 'north') VALUES
  (1001, 'Corner Cafe', 19.90, true, TIMESTAMP '2026-03-14 09:30:00'),
  (1002, 'The "Old" Mill', 250.00, false, TIMESTAMP '2026-03-14 11:00:00');

INSERT INTO shop.orders PARTITION (region = 'south/east') VALUES
  (1003, '茶馆', 7.25, true, NULL);
