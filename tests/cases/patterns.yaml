- name: unanchored-pattern-is-a-search
  why: The same operator is a search on one engine and a whole-value match on another.
  setup: |
    CREATE TABLE t (v TEXT); INSERT INTO t VALUES ('box-12-red'), ('12'), ('box');
  contract: |
    id: t
    version: 1
    dataset: t
    quality:
      - {rule: pattern, property: v, params: {pattern: "[0-9]{2}"}}
  expect:
    status: fail
    checks:
      t.v.pattern: {status: fail, rows_failed: 1, rows_scanned: 3}

- name: backslash-and-apostrophe-in-a-pattern
  why: A pattern pasted between quotes loses its backslashes, or ends the literal early.
  setup: |
    CREATE TABLE t (v TEXT); INSERT INTO t VALUES ('5''11'), ('6''2'), ('d''dd');
  contract: |
    id: t
    version: 1
    dataset: t
    quality:
      - {rule: pattern, property: v, params: {pattern: '^\d''\d+$'}}
  expect:
    status: fail
    checks:
      t.v.pattern: {status: fail, rows_failed: 1, rows_scanned: 3}

- name: word-boundary
  why: One engine reads \b as a backspace, so no row matches there.
  setup: |
    CREATE TABLE t (v TEXT); INSERT INTO t VALUES ('a red hat'), ('red'), ('bored');
  contract: |
    id: t
    version: 1
    dataset: t
    quality:
      - {rule: pattern, property: v, params: {pattern: '\bred\b'}}
  expect:
    status: fail
    checks:
      t.v.pattern: {status: fail, rows_failed: 1, rows_scanned: 3}

- name: anchors-apply-to-the-whole-value
  why: Some regex libraries let $ match before a final newline, or at the end of each line.
  setup: |
    CREATE TABLE t (v TEXT); INSERT INTO t VALUES ('123'), ('123' || chr(10)), ('x' || chr(10) || '123');
  contract: |
    id: t
    version: 1
    dataset: t
    quality:
      - {rule: pattern, property: v, params: {pattern: "^[0-9]{3}$"}}
  expect:
    status: fail
    checks:
      t.v.pattern: {status: fail, rows_failed: 2, rows_scanned: 3}

- name: pattern-on-a-number-column
  why: The regex operator takes only text, so the query is rejected unless the value is cast.
  setup: |
    CREATE TABLE t (v INTEGER); INSERT INTO t VALUES (4071), (512), (NULL);
  contract: |
    id: t
    version: 1
    dataset: t
    quality:
      - {rule: pattern, property: v, params: {pattern: "^[0-9]{4}$"}}
  expect:
    status: fail
    checks:
      t.v.pattern: {status: fail, rows_failed: 1, rows_scanned: 3}
