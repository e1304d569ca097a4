"""Each verdict is what Soda's documentation says of the check on these rows; Soda itself is not run."""

import pytest

from dq.contracts.contract import read_contract
from dq.contracts.importers.soda.importer import import_soda
from tests.support.checking import report_of

ROWS = """
CREATE TABLE t (a INTEGER, b INTEGER, s TEXT, "Mail" TEXT, seen TIMESTAMP); CREATE TABLE u (k INTEGER, j INTEGER);
INSERT INTO t VALUES (1, 1, 'ab', 'a@example.com', '2026-03-10 09:00'), (1, 2, 'o''x', 'none', NULL),
  (1, 2, 'N/A', 'b@example.com', NULL), (NULL, 9, NULL, NULL, NULL), (NULL, 9, '12', 'c@example.com', NULL);
INSERT INTO u VALUES (1, 1), (1, 2)"""

SODACL = [
    ("row_count > 0", "pass"),
    ("row_count between (5 and 9", "fail"),
    ("row_count between [5 and 9)", "pass"),
    ("row_count not between 1 and 5", "fail"),
    ("row_count: {warn: when > 4, fail: when > 5}", "warn"),
    ("row_count: {fail: when not between 6 and 9}", "fail"),
    ("row_count = 2: {filter: b = 2}", "pass"),
    ("missing_count(a) = 0", "fail"),
    ("missing_count(a) < 2", "fail"),
    ("missing_count(a) <= 2", "pass"),
    ("missing_count(a) = 3", "fail"),
    ("missing_count(a) > 1", "pass"),
    ("missing_count(a): {warn: when > 1, fail: when >= 3}", "warn"),
    ("missing_count(a): {fail: when between 1 and 2}", "fail"),
    ("missing_percent(a) < 40%", "fail"),
    ("missing_percent(a) <= 40 %", "pass"),
    ("missing_percent(a) between 39 and 41", "pass"),
    ("missing_count(s) < 2: {missing values: [N/A]}", "fail"),
    ("missing_count(s) = 2: {missing regex: '^\\d+$'}", "pass"),
    ("invalid_count(s) = 0: {valid values: [ab, o'x, '12'], missing values: [N/A]}", "pass"),
    ("invalid_count(s) = 0: {invalid values: [o'x]}", "fail"),
    ("invalid_count(s) < 3: {valid regex: '^[a-z]', valid max length: 2}", "fail"),
    ("invalid_count(s) <= 3: {valid regex: '^[a-z]', valid max length: 2}", "pass"),
    ("invalid_percent(s) <= 20: {valid length: 2, missing values: [N/A]}", "pass"),
    ("invalid_count(s) = 3: {valid format: integer}", "pass"),
    ("invalid_count(b) = 0: {valid min: 1, valid max: 8}", "fail"),
    ('invalid_percent("Mail") < 20%: {valid format: email}', "fail"),
    ('invalid_percent("Mail") < 21%: {valid format: email}', "pass"),
    ("duplicate_count(a) = 0", "fail"),
    ("duplicate_count(a) = 1", "pass"),
    ("duplicate_count(a, b) < 2", "pass"),
    ("duplicate_count(a, b) = 0: {filter: b <> 2}", "pass"),
    ("duplicate_percent(b) = 40", "pass"),
    ("max(b) < 9", "fail"),
    ("avg(b) between 4.5 and 4.7", "pass"),
    ("sum(b) = 4: {filter: b = 2}", "pass"),
    ("min_length(s) >= 3", "fail"),
    ("freshness(seen) < 3h1m", "pass"),
    ("freshness(seen): {warn: when > 2h30m, fail: when > 1d}", "warn"),
    ("failed rows: {fail condition: b > 5}", "fail"),
    ("failed rows: {fail condition: b > 5, warn: when > 1, fail: when > 2}", "warn"),
    ("failed rows: {name: None late, fail query: SELECT * FROM t WHERE b > 9}", "pass"),
    ("failed rows: {fail query: SELECT * FROM t WHERE b = 9, fail: when > 1}", "fail"),
    ("spread < 8: {spread expression: MAX(b) - MIN(b)}", "fail"),
    ("nines = 2: {nines query: SELECT COUNT(*) FROM t WHERE b = 9}", "pass"),
    ("values in (a) must exist in u (k)", "pass"),
    ("values in (a, b) must exist in u (k, j)", "fail"),
    ("values in (b) must not exist in u (j)", "fail"),
    ("row_count same as u", "fail"),
    ("schema: {fail: {when required column missing: [a, b]}}", "pass"),
    ("schema: {fail: {when required column missing: [a, gone]}}", "fail"),
    ("schema: {fail: {when wrong column type: {seen: integer}}}", "fail"),
]
# A column, or None for the table, with one check.
CONTRACTS = [
    ("a", "type: no_missing_values", "fail"),
    ("a", "type: missing_percent, must_be_less_than_or_equal_to: 40", "pass"),
    ("a", "type: duplicate_count, must_be: 1", "pass"),
    ("b", "type: no_invalid_values, valid_values_reference_data: {dataset: u, column: j}", "fail"),
    ("s", "type: invalid_count, valid_regex_sql: '^[a-z]', must_be_between: [2, 3]", "pass"),
    ("seen", "type: freshness_in_hours, must_be_less_than: 2", "fail"),
    (None, "type: no_duplicate_values, columns: [b, s]", "pass"),
    (None, "type: metric_query, metric: n, query_sql: 'SELECT COUNT(*) FROM {table_name}', must_not_be: 5", "fail"),
    (None, "type: rows_exist, filter_sql: b > 9", "fail"),
    ("a", "missing: ", "fail"),
    ("a", "missing: {threshold: {level: warn}}", "warn"),
    ("a", "missing: {threshold: {metric: percent, must_be_less_than: 40}}", "fail"),
    ("a", "missing: {threshold: {must_be_less_than: 3, additional: {must_be: 0, level: warn}}}", "warn"),
    ("a", "duplicate: {threshold: {must_be: 2}}", "pass"),
    ("a", "duplicate: {threshold: {metric: percent, must_be_between: {greater_than: 66, less_than: 67}}}", "pass"),
    ("Mail", "invalid: {invalid_format: {name: none, regex: ^none$}}", "fail"),
    ("s", "aggregate: {function: maxLength, threshold: {must_be: 3}}", "pass"),
    (None, "duplicate: {columns: [a, b], filter: b = 9}", "fail"),
    (None, "row_count: {threshold: {must_be_not_between: {less_than: 5, greater_than: 9}}}", "fail"),
    (None, "freshness: {column: seen, threshold: {must_be_less_than: 4}}", "pass"),
    (None, "failed_rows: {expression: b = 9, threshold: {metric: percent, must_be_less_than: 50}}", "pass"),
]


def imported(text, **variables):
    return import_soda(text, "checks.yml", variables)


def status_of(text, warehouse):
    result = imported(text)
    assert not [remark for remark in result.remarks if remark.is_skipped]
    return report_of(result.contracts[0], warehouse).status


@pytest.mark.slow
def test_imported_checks_give_sodas_verdicts(warehouse):
    warehouse.run(ROWS)
    found = [(check, status_of(f"checks for t:\n  - {check}", warehouse)) for check, _ in SODACL]
    for column, check, _ in CONTRACTS:
        holder = f"columns: [{{name: {column}, checks: [{{{check}}}]}}]" if column else f"checks: [{{{check}}}]"
        found.append((check, status_of(f"dataset: {'t' if 'type' in check else 'source/t'}\n{holder}", warehouse)))

    assert found == SODACL + [case[1:] for case in CONTRACTS]


def test_filters_configurations_variables_and_loops_reach_their_checks(duck):
    duck.run(ROWS)
    text = """
variables: {least: 2}
checks for t [late]:
  - row_count = ${least}
  - missing_count(s) = 0
filter t [late]:
  where: b = ${b}
configurations for t:
  missing values for s: [N/A]
for each dataset T:
  datasets: [t, u, v, exclude v]
  checks: [row_count < 3]
"""
    t, u = imported(text, b="2").contracts

    assert [(r.check_name, r.status, r.rows_failed) for r in report_of(t, duck).results] == [
        ("t.rowCount", "pass", 0), ("t.s.missingValues", "fail", 1), ("t.rowCount.2", "fail", 1)
    ]  # fmt: skip
    assert report_of(u, duck).status == "pass"


def test_a_contract_of_soda_4_brings_its_schema_filter_and_column_defaults(duck):
    duck.run(ROWS)
    text = """
dataset: source/db/main/t
filter: b = ${var.b}
variables: {b: {default: 2}}
checks: [schema: {allow_other_column_order: true}]
columns:
  - {name: s, data_type: varchar, missing_values: [N/A], valid_max_length: 2, checks: [missing: , invalid: ]}
  - {name: extra, optional: true}
"""
    [contract] = imported(text).contracts

    assert (contract.ref, contract.dataset, contract.datasets[0].schema_changes.added) == ("t@v1", "main.t", "fail")
    assert [(r.rule, r.rows_failed) for r in report_of(contract, duck).results] == [
        ("schema", 0), ("missingValues", 1), ("length", 1)
    ]  # fmt: skip
    assert report_of(imported(text.replace(", optional: true", "")).contracts[0], duck).status == "fail"


@pytest.mark.parametrize(
    ("check", "reason"),
    [
        ("anomaly detection for row_count", "No rule matches"),
        ("change for row_count < 50", "No rule matches"),
        ("percentile(a, b) > 1", "No rule matches"),
        ("row_count same as u in other_source", "No rule matches"),
        ("row_count", "no threshold"),
        ("row_count > ${n}", "--var n=VALUE"),
        ("row_count not between (1 and 5)", "without its ends"),
        ("row_count > 0: {filtre: a = 1}", "filtre has no equivalent"),
        ("row_count > 0: {filter: a = 1; DROP TABLE t}", "one read-only"),
        ("invalid_count(s) = 0: {valid format: phone number}", "no test for the valid format"),
        ("invalid_count(s) = 0: {valid regex: '(?!a)'}", "RE2"),
        ("invalid_count(s) < 5: {valid format: email, valid length: 9}", "only by itself"),
        ("invalid_count(s) > 5: {valid format: email}", "only by itself"),
        ("invalid_count(s) = 0", "which values are valid"),
        ("freshness(a::date) < 1d", "SQL expression"),
        ("schema: {fail: {when forbidden column present: [pii*]}}", "does no more"),
        ("[a, b]", "one value"),
    ],
)
def test_what_cannot_be_mapped_is_listed_and_stays_in_the_contract(check, reason):
    result = imported(f"checks for t:\n  - row_count > 0\n  - {check}")

    [remark], [contract] = result.remarks, result.contracts
    assert reason in remark.reason
    assert (len(contract.checks), [item.name for item in contract.skipped]) == (1, ["t.not_imported.text"])


def test_the_command_prints_one_contract_or_writes_one_for_each_table(dq, tmp_path):
    path, out = tmp_path / "checks.yml", tmp_path / "out"
    path.write_text("checks for t: [row_count > 0]\nchecks for u:\n  - row_count > ${n}\nautomated monitoring: {}")

    code, printed, said = dq("import", "soda", path, "--var", "n=1")
    assert (code, [dataset.table for dataset in read_contract(printed).datasets]) == (0, ["t", "u"])
    assert 'Skipped "automated monitoring"' in said

    assert "the whole contract" in dq("import", "soda", path, "--output", out)[2]
    (out / "t/t.v1.yaml").write_text("id: t\nquality: [{rule: rowCount}]")
    assert "Contracts written: 1. Kept as they were: 1." in dq("import", "soda", path, "-o", out, "--var", "n=1")[2]
    assert (out / "t/t.v1.yaml").read_text().startswith("id: t\n")
    assert dq("lint", out)[0] == 0


@pytest.mark.parametrize(
    ("text", "said"),
    [("a: 1", "neither"), ("a: [", "checks.yml:1"), ("dataset: [t]", "not as Soda"), ("checks for t: 5", "a list")],
)
def test_a_file_that_cannot_be_imported_says_why(dq, tmp_path, text, said):
    (tmp_path / "checks.yml").write_text(text)

    code, out, err = dq("import", "soda", tmp_path / "checks.yml")

    assert (code, out, said in err) == (2, "", True), err
