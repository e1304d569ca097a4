- name: zero-is-a-bound
  why: A bound of 0 is falsy and gets dropped, and a strict bound gets treated as an inclusive one.
  setup: |
    CREATE TABLE t (a INTEGER, b INTEGER); INSERT INTO t VALUES (-1, -1), (0, 0), (1, 1);
  contract: |
    id: t
    version: 1
    dataset: t
    quality:
      - {rule: valueRange, property: a, params: {mustBeGreaterThan: 0}}
      - {rule: valueRange, property: b, params: {mustBeGreaterOrEqualTo: 0}}
  expect:
    status: fail
    checks:
      t.a.valueRange: {status: fail, rows_failed: 2, rows_scanned: 3}
      t.b.valueRange: {status: fail, rows_failed: 1, rows_scanned: 3}

- name: nan-is-outside-every-range
  why: Databases sort NaN above every number, so it slips past a lower bound.
  never:
    mysql: MySQL has neither NaN nor infinity.
  setup: |
    CREATE TABLE t (x DOUBLE PRECISION); INSERT INTO t VALUES (0.5), ('NaN'), ('Infinity'), (NULL);
  contract: |
    id: t
    version: 1
    dataset: t
    quality:
      - {rule: valueRange, property: x, params: {mustBeGreaterThan: 0}}
  expect:
    status: fail
    checks:
      t.x.valueRange: {status: fail, rows_failed: 1, rows_scanned: 4}

- name: decimal-bound-is-exact
  why: A bound that passes through a float loses its last digits.
  not_yet:
    bigquery: Its emulator casts to NUMERIC with 15 digits before the point, where BigQuery has 29.
  setup: |
    CREATE TABLE t (amount DECIMAL(20, 2)); INSERT INTO t VALUES (7000000000000000.01), (7000000000000000.02), (7000000000000000.03);
  contract: |
    id: t
    version: 1
    dataset: t
    quality:
      - {rule: valueRange, property: amount, params: {mustBeLessThan: 7000000000000000.03}}
  expect:
    status: fail
    checks:
      t.amount.valueRange: {status: fail, rows_failed: 1, rows_scanned: 3}

- name: one-cent-in-a-large-sum
  why: As floats the two totals are the same number.
  not_yet:
    bigquery: Its emulator casts to NUMERIC with 15 digits before the point, where BigQuery has 29.
  setup: |
    CREATE TABLE t (amount DECIMAL(20, 2)); INSERT INTO t VALUES (7000000000000000.00), (0.01);
    CREATE TABLE src (amount DECIMAL(20, 2)); INSERT INTO src VALUES (7000000000000000.00), (0.02);
  contract: |
    id: t
    version: 1
    dataset: t
    quality:
      - {rule: reconciliation, params: {against: src, metric: sum, column: amount, tolerancePercent: 0}}
  expect:
    status: fail

- name: failing-row-has-types-that-json-lacks
  why: Putting the failing row in the sample crashes on a UUID, a decimal, a NaN or bytes, and the failure turns into an error.
  setup:
    postgres: |
      CREATE TABLE t (n INTEGER, id UUID, price DECIMAL(9, 2), x DOUBLE PRECISION, raw BYTEA, d DATE, span INTERVAL);
      INSERT INTO t VALUES (NULL, '00000000-0000-4000-8000-000000000007', 1.25, 'NaN', '\xff00', '2026-01-02', INTERVAL '3 days');
    duckdb: |
      CREATE TABLE t (n INTEGER, id UUID, price DECIMAL(9, 2), x DOUBLE PRECISION, raw BYTEA, d DATE, span INTERVAL);
      INSERT INTO t VALUES (NULL, '00000000-0000-4000-8000-000000000007', 1.25, 'NaN', '\xFF\x00', '2026-01-02', INTERVAL '3 days');
    mysql: |
      CREATE TABLE t (n INT, id BINARY(16), price DECIMAL(9, 2), raw BLOB, d DATE, span TIME, b BIT(8), p POINT);
      INSERT INTO t VALUES (NULL, UUID_TO_BIN(UUID()), 1.25, x'ff00', '2026-01-02', '72:00', 255, POINT(1, 2));
    trino: |
      CREATE TABLE t AS SELECT CAST(NULL AS INT) n, uuid() id, 1.25 price, nan() x, x'ff00' raw, current_date d, INTERVAL '3' DAY span, ARRAY[current_date] dates, ROW(1, x'00') pair, MAP(ARRAY[1], ARRAY[2]) m, JSON '1' j;
    databricks: |
      CREATE TABLE t AS SELECT CAST(NULL AS INT) n, uuid() id, 1.25 price, double('NaN') x, x'ff00' raw, current_date d, INTERVAL '3' DAY span, array(1) items, struct(1 AS a) pair, parse_json('[1]') j;
    snowflake: |
      CREATE TABLE t (n INT, price NUMBER(9, 2), x FLOAT, raw BINARY, d DATE, j VARIANT);
      INSERT INTO t SELECT NULL, 1.25, 'NaN'::FLOAT, x'ff00', '2026-01-02', PARSE_JSON('[1]');
    bigquery: |
      CREATE TABLE t (n INT64, price NUMERIC, x FLOAT64, raw BYTES, d DATE, items ARRAY<INT64>);
      INSERT INTO t VALUES (NULL, 1.25, CAST('NaN' AS FLOAT64), FROM_HEX('ff00'), '2026-01-02', [1]);
    redshift: |
      CREATE TABLE t (n INT, price DECIMAL(9, 2), x FLOAT, raw VARBYTE, d DATE, j SUPER);
      INSERT INTO t VALUES (NULL, 1.25, 'NaN', FROM_HEX('ff00'), '2026-01-02', JSON_PARSE('[1]'));
  contract: |
    id: t
    version: 1
    dataset: t
    quality:
      - {rule: notNull, property: n}
  expect:
    status: fail
    checks:
      t.n.notNull: {status: fail, rows_failed: 1, rows_scanned: 1}
