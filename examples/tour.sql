-- A first look at howdah: make two tables, join them, and see the job that does it.
-- It works in a database of its own, and can be run again.
CREATE DATABASE IF NOT EXISTS tour;
USE tour;

CREATE OR REPLACE TABLE stores (id INT NOT NULL, city STRING);
INSERT INTO stores VALUES (0, 'Jaipur'), (1, 'Kandy'), (2, 'Chiang Mai'), (3, 'Jaipur'), (4, 'Luang Prabang');

-- Files load the same way: CREATE TABLE sales AS SELECT * FROM 'sales/*.parquet'.
CREATE OR REPLACE TABLE sales AS
SELECT n AS id,
       CAST(n * n % 97 % 5 AS INT) AS store_id,
       DATE '2026-01-01' + CAST(n % 365 AS INT) AS day,
       CAST(n * 37 % 5000 * 0.01 AS DECIMAL(8, 2)) AS amount
FROM range(200000) AS numbers(n);

CREATE OR REPLACE VIEW spring_by_city AS
SELECT city, count(*) AS sales, sum(amount) AS revenue
FROM sales JOIN stores ON store_id = stores.id
WHERE day BETWEEN '2026-03-01' AND '2026-05-31'
GROUP BY city;

SELECT * FROM spring_by_city ORDER BY revenue DESC;

EXPLAIN SELECT * FROM spring_by_city ORDER BY revenue DESC;
