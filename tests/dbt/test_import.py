"""Contracts imported from a real manifest give the verdicts that dbt's own tests do."""

import json
import os
import subprocess
from collections import Counter

from dq.contracts.contract import Contract
from tests.support.checking import report_of
from tests.support.dbt import DBT, copy_project


def test_a_whole_manifest_with_versions_gives_dbts_verdicts(dq, duck, contracts, tmp_path):
    project = copy_project("versions", tmp_path, ours=duck)
    for step in ("run", "test"):
        environment = os.environ | {"DBT_SEND_ANONYMOUS_USAGE_STATS": "false"}
        subprocess.run([DBT, step], cwd=project, env=environment, capture_output=True)
    results = json.loads((project / "target/run_results.json").read_text())["results"]
    theirs = [r["status"] for r in results if "is_even" not in r["unique_id"] and "inlined" not in r["unique_id"]]

    code, out, err = dq("import", "dbt", project / "target/manifest.json")

    assert (code, out.count("Wrote"), dq("lint", contracts)[0]) == (0, 4, 0), err
    assert all(said in err for said in ("defines this test itself", "inlined, which is ephemeral", "Skipped: 3"))
    refs = ("customers@v1", "customers@v2", "orders@v1", "shop_carts@v1")
    ours = {ref: [r.status for r in report_of(ref, duck).results if r.rule != "schema"] for ref in refs}
    assert {ref: sorted(found) for ref, found in ours.items()} == {
        "customers@v1": ["pass", "pass"],
        "customers@v2": ["fail", "pass", "pass"],
        "orders@v1": ["fail", "pass", "pass", "warn"],
        "shop_carts@v1": ["fail", "pass"],
    }
    assert Counter(status for found in ours.values() for status in found) == Counter(theirs)
    newest = Contract.load("customers")
    assert (newest.dataset, newest.owner, newest.datasets[0].sensitive_columns) == (
        "dw.customers_v2",
        "crm-team",
        {"mail"},
    )
    assert dq("import", "dbt", project / "target/manifest.json")[1].count("Kept") == 4
