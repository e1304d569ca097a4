- name: mixed-case-schema-table-and-column
  why: Unquoted names are folded to lower case and then not found.
  setup: |
    CREATE SCHEMA "Sales";
    CREATE TABLE "Sales"."LineItems" ("ItemId" INTEGER); INSERT INTO "Sales"."LineItems" VALUES (1), (1), (2);
  contract: |
    id: t
    version: 1
    dataset: Sales.LineItems
    quality:
      - {rule: unique, property: ItemId}
  expect:
    status: fail
    checks:
      Sales.LineItems.ItemId.unique: {status: fail, rows_failed: 2, rows_scanned: 3}

- name: name-typed-in-another-case-is-found
  why: Quoting every name as typed breaks the contracts that write a lower-case table in capitals.
  setup: |
    CREATE TABLE stock (qty INTEGER); INSERT INTO stock VALUES (1), (NULL);
  contract: |
    id: t
    version: 1
    dataset: STOCK
    quality:
      - {rule: notNull, property: QTY}
  expect:
    status: fail

- name: reserved-words-as-names
  why: Unquoted, user is the login name, which is never NULL, and order is a syntax error.
  setup: |
    CREATE TABLE t ("user" TEXT, "order" INTEGER); INSERT INTO t VALUES ('u1', 1), (NULL, 1), ('u2', 2);
  contract: |
    id: t
    version: 1
    dataset: t
    quality:
      - {rule: notNull, property: user}
      - {rule: unique, property: order}
  expect:
    status: fail
    checks:
      t.user.notNull: {status: fail, rows_failed: 1, rows_scanned: 3}
      t.order.unique: {status: fail, rows_failed: 2, rows_scanned: 3}

- name: spaces-dots-slashes-and-digits-in-names
  why: Headers from spreadsheets are legal column names, and a dot in one is not a path.
  never:
    bigquery: BigQuery allows no dot in a column's name.
  setup: |
    CREATE TABLE t ("unit price" INTEGER, "ref no." TEXT, "in/out" TEXT, "2nd_try" TEXT);
    INSERT INTO t VALUES (5, 'a', 'in', NULL), (-5, 'a', 'up', 'y');
  contract: |
    id: t
    version: 1
    dataset: t
    quality:
      - {rule: valueRange, property: unit price, params: {mustBeGreaterThan: 0}}
      - {rule: unique, property: ref no.}
      - {rule: acceptedValues, property: in/out, params: {allowedValues: [in, out]}}
      - {rule: notNull, property: 2nd_try}
  expect:
    status: fail
    checks:
      't.unit price.valueRange': {status: fail, rows_failed: 1, rows_scanned: 2}
      't.ref no..unique': {status: fail, rows_failed: 2, rows_scanned: 2}
      't.in/out.acceptedValues': {status: fail, rows_failed: 1, rows_scanned: 2}
      t.2nd_try.notNull: {status: fail, rows_failed: 1, rows_scanned: 2}

- name: quotes-percent-and-other-scripts-in-names
  why: A quote inside a name must be doubled, and a percent sign must not be read as a placeholder.
  setup: |
    CREATE TABLE t ("width 5""" INTEGER, "%s done" INTEGER, "数量" INTEGER);
    INSERT INTO t VALUES (NULL, NULL, NULL), (1, NULL, NULL), (1, 1, NULL);
  contract: |
    id: t
    version: 1
    dataset: t
    quality:
      - {rule: notNull, property: 'width 5"'}
      - {rule: notNull, property: "%s done"}
      - {rule: notNull, property: 数量}
  expect:
    status: fail
    checks:
      't.width 5".notNull': {status: fail, rows_failed: 1, rows_scanned: 3}
      't.%s done.notNull': {status: fail, rows_failed: 2, rows_scanned: 3}
      't.数量.notNull': {status: fail, rows_failed: 3, rows_scanned: 3}

- name: percent-and-colon-in-user-sql
  why: A driver takes % and :name in a condition for parameters.
  setup: |
    CREATE TABLE t (sku TEXT, n INTEGER);
    INSERT INTO t VALUES ('sx1', 3), ('sx2', 4), ('a :b', 5), ('zz', 7);
  contract: |
    id: t
    version: 1
    dataset: t
    quality:
      - rule: expression
        params:
          name: odd
          expression: "n::BIGINT % 2 = 1"
          where: "sku LIKE 's%' OR sku = 'a :b'"
  expect:
    status: fail
    checks:
      t.odd.expression: {status: fail, rows_failed: 2, rows_scanned: 3}

- name: no-yes-and-on-are-text
  why: An older YAML reads NO, yes and on as booleans, so good rows fail and the text false passes.
  setup: |
    CREATE TABLE t (v TEXT); INSERT INTO t VALUES ('NO'), ('yes'), ('on'), ('SE'), ('false');
  contract: |
    id: t
    version: 1
    dataset: t
    quality:
      - {rule: acceptedValues, property: v, params: {allowedValues: [NO, yes, on, SE]}}
  expect:
    status: fail
    checks:
      t.v.acceptedValues: {status: fail, rows_failed: 1, rows_scanned: 5}

- name: codes-that-look-like-numbers-stay-as-typed
  why: Read as numbers, 010 becomes 8 or 10, 1.10 becomes 1.1 and 12:30 becomes 750.
  setup: |
    CREATE TABLE t (v TEXT); INSERT INTO t VALUES ('010'), ('1.10'), ('12:30'), ('8'), ('10'), ('1.1'), ('750');
  contract: |
    id: t
    version: 1
    dataset: t
    quality:
      - rule: acceptedValues
        property: v
        params:
          allowedValues:
            - 010
            - 1.10
            - 12:30
  expect:
    status: fail
    checks:
      t.v.acceptedValues: {status: fail, rows_failed: 4, rows_scanned: 7}
