import resource
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from dq.contracts.edit.draft import Draft
from dq.contracts.edit.git import GitFailed
from dq.contracts.edit.new_version import SaveFailed, VersionConflict, write_version
from dq.core.check_options import CheckOptions
from dq.core.errors import ContractError, ContractNotFound
from dq.core.run import RunContext
from dq.service.authoring.drafts import draft_of
from dq.service.authoring.saving import render, save
from dq.service.authoring.versions import diff_versions, open_proposals, text_of, versions
from dq.service.check import check
from dq.store.audit import audit_trail


def draft(version=1, *columns, id="t", **fields):
    return Draft(id=id, dataset="t", version=version, columns=[{"name": name} for name in columns or "a"], **fields)


def files_in(folder):
    return sorted(path.name for path in folder.rglob("*") if path.is_file())


def test_a_save_writes_the_file_the_registry_and_the_audit_trail(contracts):
    assert save(draft(3, "a", "b"), actor="ann").diff is None
    edited = draft_of("t")
    edited.version, edited.columns = 4, edited.columns[:1]
    preview = render(edited)
    assert files_in(contracts) == ["t.v3.yaml"]
    saved = save(edited, actor="bo")
    assert (saved.yaml, saved.diff) == (preview.yaml, preview.diff)
    assert saved.saved == str(contracts / "t/t.v4.yaml")
    assert (contracts / "t/t.v4.yaml").read_text() == saved.yaml
    assert [(v.version, v.created_by, v.is_breaking, v.diff_summary) for v in versions("t")] == [
        (3, "ann", False, None),
        (4, "bo", True, "⚠ column removed: b"),
    ]
    assert [(entry.actor, entry.subject) for entry in audit_trail().items] == [("bo", "t@v4"), ("ann", "t@v3")]


@pytest.mark.parametrize("version", [1, 2, 4])
def test_only_the_next_version_can_be_saved(contracts, version):
    first = save(draft(2))
    with pytest.raises(VersionConflict, match="as version 3"):
        save(draft(version, "b"))
    assert [path.read_text() for path in contracts.glob("t/*")] == [first.yaml]


def test_of_saves_at_once_one_wins_and_the_others_conflict(contracts):
    barrier = threading.Barrier(8)

    def attempt(number):
        barrier.wait()
        try:
            return save(draft(1, f"c{number}")).yaml
        except VersionConflict:
            return None

    with ThreadPoolExecutor(8) as pool:
        won = list(filter(None, pool.map(attempt, range(8))))
    assert [path.read_text() for path in (contracts / "t").iterdir()] == won
    assert len(won) == 1


def test_a_disk_that_fills_up_leaves_nothing_behind(contracts):
    write_version("t", 1, "id: t")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, before[1]))
    try:
        with pytest.raises(SaveFailed, match="Nothing was changed"):
            save(draft(2, *(f"column{n}" for n in range(100))))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert files_in(contracts) == ["t.v1.yaml"]
    assert save(draft(2)).saved


@pytest.mark.parametrize("id", ["../outside", "a/b", "..", "", "a\n"])
def test_an_id_cannot_leave_the_folder(contracts, id):
    for action in (save, render):
        with pytest.raises(ContractError):
            action(draft(id=id))
    assert files_in(contracts.parent) == []


def test_a_save_stands_when_the_store_is_down(contracts, tmp_path, monkeypatch):
    (tmp_path / "broken.db").write_text("not a database, " * 100)
    monkeypatch.setenv("DQ_RESULTS_DSN", f"sqlite:///{tmp_path}/broken.db")
    assert "no record of who saved it" in save(draft()).note
    assert [version.version for version in versions("t")] == [1]


def test_a_broken_version_is_fixed_by_saving_the_next(save_contract):
    save(draft(1, "a", "b"))
    save_contract("id: [", version=2)
    saved = save(draft(3))
    assert (saved.compared_with, saved.diff.summary) == (1, "⚠ column removed: b")
    assert saved.warnings == ["t@v2 does not load, so this draft is not compared with it."]
    assert ["not valid YAML" in (version.problem or "") for version in versions("t")] == [False, True, False]
    assert text_of("t@v2").strip() == "id: ["


def test_the_timeline_joins_files_and_registry_and_flags_an_edit_after_a_run(contracts, save_contract, duck):
    duck.run("CREATE TABLE t (a TEXT)")
    by_hand = save_contract("id: t\nquality: [{rule: notNull, property: a}]\n")
    save(draft(2))
    save(draft(3, "a", "b"))
    for ref in ("t@v1", "t@v2"):
        check(None, ref, CheckOptions(backend=duck.url), RunContext())
    by_hand.write_text("id: t\nquality: [{rule: unique, property: a}]\n")
    (contracts / "t/t.v3.yaml").unlink()
    assert [(v.version, v.has_file, bool(v.created_at), v.edited_after_run) for v in versions("t")] == [
        (1, True, False, True),
        (2, True, True, False),
        (3, False, True, False),
    ]
    assert diff_versions("t", 2, 3).summary == "column added: b"
    for missing in (lambda: versions("nope"), lambda: diff_versions("t", 1, 9)):
        with pytest.raises(ContractNotFound):
            missing()


def test_versions_written_by_hand_are_classified_and_dated_by_their_first_run(contracts, duck):
    duck.run("CREATE TABLE t (a TEXT, b TEXT)")
    (contracts / "t").mkdir(parents=True)
    for number, columns in {1: "{name: a}, {name: b}", 2: "{name: a}", 4: "{name: a}, {name: b}", 5: "]"}.items():
        text = f"id: t\nversion: {number}\nschema: [{{name: t, properties: [{columns}]}}]\n"
        (contracts / f"t/t.v{number}.yaml").write_text(text)
    first, _ = (check(None, "t@v1", CheckOptions(backend=duck.url), RunContext()).report for _ in range(2))
    assert [(v.version, v.created_at, v.first_run_at, v.is_breaking, v.diff_summary) for v in versions("t")] == [
        (1, None, first.executed_at, None, None),
        (2, None, None, True, "⚠ column removed: b"),
        (4, None, None, False, "column added: b"),
        (5, None, None, None, None),
    ]


def test_a_draft_tried_on_live_data_cannot_read_a_file(contracts, duck, tmp_path):
    duck.run("CREATE TABLE t (a TEXT); INSERT INTO t VALUES ('x')")
    (tmp_path / "own.txt").write_text("x")
    save(draft(1))
    expression = f"a IN (SELECT content FROM read_text('{tmp_path}/own.txt'))"
    tried = render(draft(2, checks=[{"rule": "expression", "params": {"expression": expression}}]), duck.url)
    assert [(item.status, "not allowed" in item.observed_value) for item in tried.diff.impact] == [("error", True)]


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    return subprocess.check_output(["git", *identity, "-C", folder, *arguments], text=True, stderr=subprocess.PIPE)


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """A clone of a bare repository, with work staged and unstaged in it, and no contracts folder yet."""
    folder = tmp_path / "checkout"
    git(tmp_path, "init", "--bare", "remote.git")
    git(tmp_path, "clone", "--origin", "review", "remote.git", "checkout")
    (folder / "dag.py").write_text("committed")
    git(folder, "add", ".")
    git(folder, "commit", "-m", "Start")
    (folder / "staged.py").write_text("staged")
    git(folder, "add", ".")
    (folder / "dag.py").write_text("edited")
    monkeypatch.setenv("DQ_CONTRACTS_DIR", str(folder / "dags/contracts"))
    monkeypatch.setenv("DQ_CONTRACTS_GIT", "true")
    monkeypatch.setenv("DQ_CONTRACTS_GIT_REMOTE", "review")
    return folder


def test_a_proposal_is_pushed_and_leaves_the_checkout_as_it_was(checkout):
    before = git(checkout, "status", "--branch", "--porcelain=v2")
    saved = save(draft(), propose=True, actor="ann")
    remote = checkout.parent / "remote.git"
    assert (saved.branch, saved.saved, saved.push_error) == ("dq/contract-t-v1", "dags/contracts/t/t.v1.yaml", None)
    assert git(remote, "show", f"{saved.branch}:{saved.saved}") == saved.yaml
    assert git(remote, "show", "--name-only", "--format=%an <%ae>%n%B", saved.branch).split("\n")[:4] == [
        "airflow-dq <airflow-dq@localhost>",
        "dq: propose contract t v1",
        "",
        "Proposed by ann.",
    ]
    assert git(remote, "diff", "--name-only", f"{saved.branch}~", saved.branch).split() == [saved.saved]
    assert git(checkout, "status", "--branch", "--porcelain=v2") == before
    assert not (checkout / "dags").exists()
    assert [entry.action for entry in audit_trail().items] == ["proposed"]


def proposed(checkout):
    return git(checkout.parent / "remote.git", "show", "dq/contract-t-v1:dags/contracts/t/t.v1.yaml")


@pytest.mark.slow
def test_an_open_proposal_holds_its_version_against_others_in_any_checkout(checkout, monkeypatch):
    first = save(draft(), propose=True, actor="ann")
    again = save(draft(1, "b"), propose=True, actor="ann", replaces=first.yaml)
    for unseen in (None, first.yaml):
        with pytest.raises(VersionConflict, match="ann has proposed t@v1"):
            save(draft(1, "c"), propose=True, actor="ann", replaces=unseen)
    assert proposed(checkout) == again.yaml
    git(checkout.parent, "clone", "--origin", "review", "remote.git", "other")
    git(checkout.parent / "other", "commit", "--allow-empty", "-m", "Start")
    monkeypatch.setenv("DQ_CONTRACTS_DIR", str(checkout.parent / "other/dags/contracts"))
    assert [(each.version, each.proposed_by, each.yaml) for each in open_proposals("t")] == [(1, "ann", again.yaml)]
    for propose in (False, True):
        with pytest.raises(VersionConflict, match="ann has proposed t@v1 on the branch dq/contract-t-v1"):
            save(draft(1, "c"), propose=propose, actor="bo", replaces=again.yaml)

    git(checkout.parent / "remote.git", "branch", "-D", again.branch)
    assert open_proposals("t") == []
    assert save(draft(1, "c"), propose=True, actor="bo").yaml == proposed(checkout)


@pytest.mark.slow
def test_a_version_that_is_merged_but_not_pulled_is_not_saved_again(checkout):
    branch = save(draft(), propose=True, actor="ann").branch
    git(checkout.parent / "remote.git", "branch", "-M", branch, git(checkout, "branch", "--show-current").strip())
    with pytest.raises(VersionConflict, match="Pull it"):
        save(draft(1, "b"))


@pytest.mark.parametrize("id", ["a:b", "a..b"])
def test_an_id_that_git_refuses_is_not_saved_in_place_of_a_proposal(checkout, id):
    with pytest.raises(GitFailed, match="git allows no branch named"):
        save(draft(id=id), propose=True)
    assert not (checkout / "dags").exists()


def test_a_failed_push_is_reported_and_can_be_repeated(checkout):
    hook = checkout.parent / "remote.git/hooks/pre-receive"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\necho 'frozen: https://PLANTED@example.com/x' >&2\nexit 1\n")
    hook.chmod(0o755)
    refused = save(draft(), propose=True)
    assert refused.branch
    assert "frozen" in refused.push_error
    assert "PLANTED" not in refused.push_error
    hook.unlink()
    assert save(draft(1, "b"), propose=True).yaml == proposed(checkout)


@pytest.mark.slow
def test_a_lenient_save_beside_a_proposal_warns(checkout):
    save(draft(), propose=True)
    assert save(draft(1, "b"), strict=False).warnings == ["The git remote has a t@v1 too, which will clash with this."]


@pytest.mark.parametrize(("switch", "cause"), [("false", "contracts_git is off"), ("true", "not a git repository")])
def test_without_git_nothing_goes_live_without_review(contracts, monkeypatch, switch, cause):
    monkeypatch.setenv("DQ_CONTRACTS_GIT", switch)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(contracts.parent))
    monkeypatch.setenv("LC_ALL", "C")
    with pytest.raises(GitFailed, match=cause):
        save(draft(), propose=True)
    assert files_in(contracts) == []
    assert save(draft()).saved
