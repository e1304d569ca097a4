- name: mistyped-rule
  why: A rule with a typo is dropped and the rest pass; the message should offer the right name.
  setup: |
    CREATE TABLE t (n INTEGER, v TEXT); INSERT INTO t VALUES (-1, 'a'), (NULL, 'b');
  contract: |
    id: t
    version: 1
    dataset: t
    quality:
      - {rule: rowCount}
      - {rule: notNul, property: n}
  expect:
    refused: notNull

- name: mistyped-parameter
  why: An unknown key is thrown away, which leaves a range with half its bounds.
  setup: |
    CREATE TABLE t (n INTEGER, v TEXT); INSERT INTO t VALUES (-1, 'a'), (NULL, 'b');
  contract: |
    id: t
    version: 1
    dataset: t
    quality:
      - {rule: valueRange, property: n, params: {mustBeGraeterThan: 0, mustBeLessThan: 9}}
  expect:
    refused: mustBeGreaterThan

- name: regex-that-does-not-compile
  why: On an empty table a broken regex is never tried, so it passes until the first row arrives.
  setup: |
    CREATE TABLE t (v TEXT);
  contract: |
    id: t
    version: 1
    dataset: t
    quality:
      - {rule: pattern, property: v, params: {pattern: "^[a-z"}}
  expect:
    refused: pattern

- name: repeated-key
  why: The second block replaces the first, and the rule that would fail is gone.
  setup: |
    CREATE TABLE t (n INTEGER, v TEXT); INSERT INTO t VALUES (-1, 'a'), (NULL, 'b');
  contract: |
    id: t
    version: 1
    dataset: t
    quality:
      - {rule: notNull, property: n}
    quality:
      - {rule: notNull, property: v}
  expect:
    refused: quality

- name: query-that-deletes
  why: A check must never change the data, even from inside a query that ends in SELECT.
  setup: |
    CREATE TABLE t (n INTEGER, v TEXT); INSERT INTO t VALUES (-1, 'a'), (NULL, 'b');
  contract: |
    apiVersion: v3.1.0
    kind: DataContract
    id: t
    version: 1.0.0
    status: active
    schema:
      - name: t
        quality:
          - type: sql
            query: WITH gone AS (DELETE FROM t RETURNING n) SELECT count(*) FROM gone
            mustBe: 2
  expect:
    refused: read-only

- name: sql-words-inside-text-are-not-refused
  why: A guard that searches for keywords rejects a harmless value.
  setup: |
    CREATE TABLE t (action TEXT); INSERT INTO t VALUES ('drop; then delete -- later'), ('keep');
  contract: |
    id: t
    version: 1
    dataset: t
    quality:
      - {rule: expression, params: {name: pending, expression: "action = 'drop; then delete -- later'"}}
  expect:
    status: fail
    checks:
      t.pending.expression: {status: fail, rows_failed: 1, rows_scanned: 2}
