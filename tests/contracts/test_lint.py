import pytest

HEAD = "apiVersion: v3.1.0\nkind: DataContract\nid: t\nversion: 1.0.0\nstatus: active\n"
COLUMN = HEAD + "schema:\n  - name: t\n    properties:\n      - name: a\n"
INDENT = " " * 8


@pytest.mark.parametrize(
    "text",
    [
        "id: t\ndescription: free\nquality: [{rule: notNull, property: a}]",
        COLUMN + "slaProperties: [{property: latency, value: 4, unit: d, element: elsewhere.at}]",
        COLUMN + INDENT + "quality: [{type: custom, engine: soda, implementation: x}, {metric: nullValues, mustBe: 0}]",
        COLUMN.replace("v3.1.0", "v3.0.2")
        + f"{INDENT}logicalType: number\n{INDENT}logicalTypeOptions: {{minimum: 0, exclusiveMinimum: true}}\n"
        + f"{INDENT}quality: [{{rule: validValues, validValues: [1]}}, {{rule: duplicateCount, mustBe: 0}}]",
    ],
    ids=["short", "untyped", "rules", "v3.0"],
)
def test_a_sound_contract_has_no_problem(dq, save_contract, text):
    assert dq("lint", save_contract(text))[:2] == (0, "")


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("id: t\nquality: [", 2, "not valid YAML"),
        ("id: t\nquality:\n  - {rule: notNul, property: a}", 3, "Did you mean 'notNull'"),
        ("id: t\nversion: 2\nquality: [{rule: rowCount}]", 2, "named t@v1"),
        ("id: t\nschema:\n  - properties:\n      - {name: a, logicalType: nubmer}", 4, "Did you mean 'number'"),
        (COLUMN + "slaProperties:\n  - {property: latency, value: 6, unit: hous, element: a}", 11, "span of time"),
        ("id: t\nteam-notes: free\nquality: [{rule: rowCount}]", 2, "`team-notes` is not read"),
        ("id: t\nschema:\n  - properties:\n      - {name: a, nullable: false}", 4, "`nullable` is not read"),
        ("dataContractSpecification: 1.1.0\nid: t\nmodels: {t: {fields: {}}}", 1, "older Data Contract Specification"),
        (COLUMN + INDENT + "minimum: 0", 10, "other tools need it under `logicalTypeOptions`"),
        ("id: t", 1, "gives no check"),
        (COLUMN + "ownr: ann", 10, "at ownr: there is no such key"),
        (COLUMN.replace("1.0.0", "1"), 4, "must be of type string"),
        (COLUMN + INDENT + "requried: true", 10, "`required` may be meant"),
        (COLUMN + INDENT + "logicalType: varchar", 10, "'varchar' is not one of"),
        (COLUMN + INDENT + "required: yes", 10, "must be of type boolean"),
        (COLUMN + INDENT + "quality:\n          - {metric: nullValues}", 11, "exactly one operator"),
        (COLUMN + INDENT + "quality:\n          - {metric: invalidValues, mustBe: 0}", 11, "needs validValues"),
        (COLUMN + INDENT + "quality:\n          - {type: text, query: x}", 11, "query: it cannot go with"),
    ],
)
def test_each_problem_comes_once_with_file_and_line(dq, save_contract, text, line, message):
    path = save_contract(text)
    code, out, _ = dq("lint", path)
    (problem,) = out.splitlines()
    assert (code, problem.startswith(f"{path}:{line}: "), message in problem) == (1, True, True), out


def test_a_folder_gives_every_problem_of_every_file(dq, save_contract, contracts):
    save_contract(COLUMN, "sound")
    save_contract(
        COLUMN + INDENT + "quality: [{type: custom, engine: airflow-dq, implementation: {rule: x}}]\nx: 1", "a"
    )
    save_contract("", "b").write_bytes(b"id: t\nowner: \xe9")
    code, out, err = dq("lint", contracts)
    places = [line.split(": ")[0].removeprefix(f"{contracts}/") for line in out.splitlines()]
    assert (code, places) == (1, ["a/a.v1.yaml:10", "a/a.v1.yaml:11", "b/b.v1.yaml:2"])
    assert "Files: 3. Problems: 3." in err


def test_a_problem_is_found_in_deeply_nested_fields(dq, save_contract):
    field = "{name: x, logicalType: string, colour: red}"
    for _ in range(25):
        field = f"{{name: x, logicalType: object, properties: [{field}]}}"
    (problem,) = dq("lint", save_contract(f"{HEAD}schema: [{{name: t, properties: [{field}]}}]"))[1].splitlines()
    assert problem.endswith("colour: there is no such key; move it to customProperties.")


def test_nothing_to_lint_is_not_a_pass(dq, contracts):
    assert dq("lint", contracts)[0] == dq("lint", contracts / "nope.yaml")[0] == 2
