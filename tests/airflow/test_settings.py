import json
import os
import subprocess
import sys

import pytest
from airflow.secrets import BaseSecretsBackend
from dotenv import dotenv_values

from conf.generate import files
from dq.cli.main import main
from dq.core import options, settings
from dq.core.errors import SettingsError
from tests.support.airflow import ROOT

AIRFLOW_DQ_VARIABLES = """
RESULTS_DSN DWH_DSN DUCKDB_PATH SNOWFLAKE_DSN BIGQUERY_DSN DATABRICKS_DSN TRINO_DSN CONTRACTS_DIR ALERT_ROUTES
CONTRACTS_GIT CONTRACTS_GIT_REMOTE API_TOKEN UI_DIST BASE_URL STATEMENT_TIMEOUT_S SAMPLE_LIMIT QUARANTINE_LIMIT
ALERT_WEBHOOK SMTP_HOST SMTP_PORT SMTP_FROM SMTP_USER SMTP_PASSWORD OL_NAMESPACE RESULTS_RETENTION_DAYS
"""


@pytest.fixture
def write_config(home):
    home.mkdir()
    return (home / "airflow.cfg").write_text


@pytest.fixture
def dq_config(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run():
        with pytest.raises(SystemExit) as stop:
            main(["config"])
        out, err = capsys.readouterr()
        return stop.value.code, {line.split()[0]: " ".join(line.split()[1:]) for line in out.splitlines()}, err

    return run


@pytest.mark.parametrize("path", files(), ids=lambda path: path.name)
def test_the_generated_files_are_current(path):
    assert path.read_text(encoding="utf-8") == files()[path], "Run: python -m conf.generate"


def test_the_examples_with_every_line_uncommented_give_the_defaults(write_config, monkeypatch, tmp_path):
    defaults = [settings.get(option) for option in options.OPTIONS]
    config = (ROOT / "conf/airflow_dq.cfg").read_text()
    for option in options.OPTIONS:
        config = config.replace(f"# {option.name} =", f"{option.name} =")
    write_config(config)
    (tmp_path / ".env").write_text((ROOT / ".env.example").read_text().replace("# DQ_", "DQ_"))
    variables = dotenv_values(tmp_path / ".env")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert len(variables) == len(options.OPTIONS)
    assert [settings.get(option) for option in options.OPTIONS] == defaults


@pytest.mark.parametrize("name", AIRFLOW_DQ_VARIABLES.split())
def test_airflow_dqs_variables_are_read(name, monkeypatch):
    monkeypatch.setenv(f"DQ_{name}", "1")
    [option] = [option for option in options.OPTIONS if option.name == name.lower()]
    assert settings.lookup(option).source == f"DQ_{name}"


def test_each_source_outranks_the_next(write_config, monkeypatch):
    seen = [settings.get(options.SQL_SCHEMA)]
    for step in (
        lambda: write_config("[astro_sdk]\nsql_schema = astro_file"),
        lambda: monkeypatch.setenv("AIRFLOW__ASTRO_SDK__SQL_SCHEMA", "astro_variable"),
        lambda: monkeypatch.setenv("DQ_SQL_SCHEMA", "dq_variable"),
        lambda: write_config("[airflow_dq]\nsql_schema = file"),
        lambda: monkeypatch.setenv("AIRFLOW__AIRFLOW_DQ__SQL_SCHEMA", "variable"),
    ):
        step()
        seen.append(settings.get(options.SQL_SCHEMA))
    assert seen == ["tmp_astro", "astro_file", "astro_variable", "dq_variable", "file", "variable"]


def test_a_secret_comes_from_a_command_without_its_newline(write_config, monkeypatch):
    write_config("[airflow_dq]\napi_token_cmd = echo from-file\nbase_url_cmd = echo not-a-secret")
    assert (settings.get(options.API_TOKEN), settings.get(options.BASE_URL)) == ("from-file", "")
    monkeypatch.setenv("AIRFLOW__AIRFLOW_DQ__API_TOKEN_CMD", "echo from-variable")
    assert settings.get(options.API_TOKEN) == "from-variable"
    monkeypatch.setenv("AIRFLOW__AIRFLOW_DQ__API_TOKEN_CMD", "false")
    with pytest.raises(SettingsError, match="AIRFLOW__AIRFLOW_DQ__API_TOKEN_CMD failed"):
        settings.get(options.API_TOKEN)


class Vault(BaseSecretsBackend):
    def get_config(self, key):
        return {"token": "from-vault"}.get(key)


def test_a_secret_comes_from_airflows_secrets_backend(write_config, monkeypatch):
    monkeypatch.setenv("AIRFLOW__SECRETS__BACKEND", f"{__name__}.Vault")
    write_config("[airflow_dq]\napi_token_secret = token\nsmtp_password_secret = absent")
    assert settings.get(options.API_TOKEN) == "from-vault"
    with pytest.raises(SettingsError, match=r"smtp_password_secret.*'absent'"):
        settings.get(options.SMTP_PASSWORD)


def test_airflow_lists_the_section_and_its_new_config_file_hides_no_variable(home, monkeypatch):
    monkeypatch.setenv("AIRFLOW__AIRFLOW_DQ__API_TOKEN_CMD", "echo t0ken")
    command = [sys.executable, "-m", "airflow", "config", "list", "--section", "airflow_dq"]
    listed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert all(f"{option.name} = " in listed for option in options.OPTIONS)
    monkeypatch.setenv("DQ_RESULTS_DSN", "sqlite:///mine.db")
    assert "[airflow_dq]" in (home / "airflow.cfg").read_text()
    assert settings.get(options.RESULTS_DSN) == "sqlite:///mine.db"


def test_config_shows_values_and_sources_but_no_secret(dq_config, monkeypatch):
    monkeypatch.setenv("DQ_SAMPLE_LIMIT", "3")
    monkeypatch.setenv("DQ_DWH_DSN", "postgresql://etl:hunter2@db/dwh?odbc_connect=PWD%3Dhunter2")
    monkeypatch.setenv("DQ_TRINO_DSN", "hunter2")
    monkeypatch.setenv("DQ_MYSQL_DSN", "mysql://etl:hunter2 and more@db/dwh")
    monkeypatch.setenv("DQ_DEFAULT_BACKEND", "mssql://etl@db/dwh?odbc_connect=PWD%3Dhunter2")
    monkeypatch.setenv("DQ_ALERT_WEBHOOK", "https://hooks.example/hunter2")
    monkeypatch.setenv("DQ_ALERT_ROUTES", json.dumps({"a": "pagerduty://hunter2"}))
    code, shown, err = dq_config()
    assert (code, err, len(shown)) == (0, "", len(options.OPTIONS))
    assert shown["sample_limit"] == "3 DQ_SAMPLE_LIMIT"
    assert shown["dwh_dsn"] == "postgresql://etl:***@db/dwh?*** DQ_DWH_DSN"
    assert shown["results_dsn"] == f"sqlite:///{os.environ['AIRFLOW_HOME']}/dq/results.db default"
    assert "hunter2" not in str(shown)


def test_config_names_every_bad_value_and_stray_variable(dq_config, write_config, monkeypatch):
    write_config("[airflow_dq]\nsample_limit = ten")
    monkeypatch.setenv("DQ_CONTRACTS_GIT", "maybe")
    monkeypatch.setenv("DQ_RESULT_DSN", "sqlite://")
    code, shown, err = dq_config()
    assert code == 2
    assert "default_backend" in shown
    assert "sample_limit is 'ten' (from [airflow_dq] sample_limit in" in err
    assert "contracts_git is 'maybe' (from DQ_CONTRACTS_GIT), but must be true or false" in err
    assert "DQ_RESULT_DSN is not an option. Did you mean DQ_RESULTS_DSN?" in err
