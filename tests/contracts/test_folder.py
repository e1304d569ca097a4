import pytest

import dq

RULES = "quality: [{rule: rowCount}]\n"


def test_a_ref_without_a_version_is_the_newest_by_number(save_contract):
    for version in (2, 10, 9):
        save_contract(f"id: t\nversion: {version}\n{RULES}", version=version)

    assert dq.Contract.load("t").ref == "t@v10"
    assert dq.Contract.load("t@v2").version == 2


@pytest.mark.parametrize(
    ("ref", "said"),
    [
        ("payments@v2", "It has payments@v1"),
        ("paymnets", "Did you mean 'payments'"),
        ("payments@vX", "payments@v1"),
        ("..@v1", "id"),
    ],
)
def test_a_wrong_ref_says_what_there_is(save_contract, ref, said):
    save_contract(f"id: payments\n{RULES}", "payments")

    with pytest.raises(dq.ContractError, match=said):
        dq.Contract.load(ref)


def test_a_copied_file_that_kept_its_old_version_is_refused(save_contract):
    save_contract(f"id: t\nversion: 1\n{RULES}", version=2)

    with pytest.raises(dq.ContractError, match=r"t\.v2\.yaml:2: .* version 1"):
        dq.Contract.load("t@v2")


@pytest.mark.parametrize("duplicate", ["t.v1.yml", "t.v01.yaml"])
def test_two_files_for_one_version_are_refused(save_contract, duplicate):
    path = save_contract(f"id: t\n{RULES}")
    path.with_name(duplicate).write_text("id: t\n")
    save_contract(f"id: t\nversion: 2\n{RULES}", version=2)

    with pytest.raises(dq.ContractError, match="both t@v1") as refusal:
        dq.Contract.load("t@v1")
    assert duplicate in str(refusal.value)
    assert path.name in str(refusal.value)
    assert dq.Contract.load("t").version == 2


def test_an_edit_is_seen_at_the_next_load(save_contract):
    save_contract(f"id: t\nowner: a\n{RULES}")
    dq.Contract.load("t")
    save_contract(f"id: t\nowner: b\n{RULES}")

    assert dq.Contract.load("t").owner == "b"


def test_a_file_from_windows_reads_the_same_and_another_encoding_is_named(save_contract):
    path = save_contract("")
    path.write_bytes("\ufeffid: t\r\nowner: zoë\r\n".encode())
    assert dq.Contract.load(path).owner == "zoë"

    path.write_bytes("id: t\nowner: zoë\n".encode("cp1252"))
    with pytest.raises(dq.ContractError, match=r":2: .*UTF-8"):
        dq.Contract.load(path)


def test_the_folder_is_found_under_airflows_home(home, tmp_path, monkeypatch):
    (home / "dags/contracts/t").mkdir(parents=True)
    (home / "dags/contracts/t/t.v1.yaml").write_text(f"id: t\n{RULES}")
    monkeypatch.chdir(tmp_path)

    assert dq.Contract.load("t@v1").path == home / "dags/contracts/t/t.v1.yaml"


def test_a_tilde_that_no_shell_expanded_is_the_home_folder(save_contract, tmp_path, monkeypatch):
    save_contract("id: t")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("DQ_CONTRACTS_DIR", "~/contracts")
    assert dq.Contract.load("t").ref == "t@v1"
