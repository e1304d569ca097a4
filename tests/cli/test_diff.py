import json

COLUMN = "schema: [{properties: [{name: id}]}]"


def test_a_breaking_change_names_what_depends_on_the_contract(dq, save_contract):
    save_contract(f"id: t\n{COLUMN}")
    save_contract("id: t\nversion: 2\nquality: [{rule: rowCount}]", version=2)
    save_contract("id: a\nquality: [{rule: referentialIntegrity, property: k, refDataset: t, refColumn: id}]", "a")
    save_contract("id: b\nextends: t@v1", "b")
    save_contract(f"id: apart\n{COLUMN}", "apart")

    code, out, err = dq("diff", "t@v1", "t@v2")

    assert code == 1
    assert out.endswith("What depends on it:\ncontracts    a\nextended by  b@v1\n")
    assert "were not looked up" in err
    assert json.loads(dq("diff", "t@v1", "t@v2", "--format", "json")[1])["affected"]["contracts"] == ["a"]
    assert "depend" not in dq("diff", "t@v1", "t@v1")[1]
