"""What release 0.1.0 answered to a program that saves and proposes. These tests pass on that release too."""

import subprocess

import pytest
import yaml


def post(api, *columns, id="t", **fields):
    draft = {"id": id, "dataset": "t", "columns": [{"name": name} for name in columns]}
    return api.post("contracts", json=draft | fields)


@pytest.fixture
def remote(tmp_path, contracts, monkeypatch):
    remote = tmp_path / "remote.git"
    for arguments in (
        ["init", "--bare", remote],
        ["clone", remote, contracts],
        ["-C", contracts, "commit", "--allow-empty", "-m", "Start"],
    ):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)
    monkeypatch.setenv("DQ_CONTRACTS_GIT", "true")
    return remote


def test_a_draft_that_is_read_and_sent_back_is_saved_as_odcs(api, save_contract):
    save_contract("id: t\nquality: [{rule: rowCount}]  # short\n")
    draft = api.get("contract", params={"ref": "t"}).json() | {"version": 2}
    saved = api.post("contracts", json=draft).json()
    assert yaml.safe_load(saved["yaml"])["kind"] == "DataContract"
    assert (saved["diff"]["changes"], saved["note"], saved["branch"]) == ([], None, None)


@pytest.mark.parametrize("fields", [{}, {"sla": [{"property": "latency", "value": 4, "unit": "h"}]}])
def test_a_draft_that_loads_is_saved_whatever_the_lint_says(api, contracts, fields):
    assert post(api, **fields).json()["saved"] == str(contracts / "t/t.v1.yaml")


@pytest.mark.parametrize(("switch", "cause"), [("false", "contracts_git is off"), ("true", "not a git repository")])
def test_without_git_a_proposal_is_saved_directly(api, contracts, monkeypatch, switch, cause):
    monkeypatch.setenv("DQ_CONTRACTS_GIT", switch)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(contracts.parent))
    monkeypatch.setenv("LC_ALL", "C")
    saved = post(api, "a", propose=True).json()
    assert (saved["saved"], saved["branch"]) == (str(contracts / "t/t.v1.yaml"), None)
    assert saved["note"].startswith("No proposal could be made, so the version was saved directly.")
    assert cause in saved["note"]


def test_an_id_that_git_refuses_is_saved_directly(api, remote):
    assert "saved directly" in post(api, "a", id="a..b", propose=True).json()["note"]


@pytest.mark.slow
def test_a_proposal_can_be_repeated_or_saved_past_but_not_replaced(api, contracts, remote):
    first = post(api, "a", propose=True).json()
    assert (first["branch"], first["saved"], first["push_error"]) == ("dq/contract-t-v1", "t/t.v1.yaml", None)
    assert post(api, "a", propose=True).json() == first
    assert post(api, "b", propose=True).status_code == 409
    saved = post(api, "b").json()
    assert (saved["saved"], saved["note"]) == (str(contracts / "t/t.v1.yaml"), None)


@pytest.mark.slow
def test_a_proposal_that_was_not_pushed_is_not_replaced_either(api, remote):
    away = remote.rename(remote.with_name("away.git"))
    assert post(api, "a", propose=True).json()["push_error"]
    away.rename(remote)
    assert post(api, "b", propose=True).status_code == 409
    assert post(api, "a", propose=True).json()["push_error"] is None
