"""Naming a Spark Connect server. What needs pyspark is in tests/warehouses."""

import json
import sys

import pytest

from dq.backends.resolve import resolve_backend
from dq.core.errors import UnknownBackend
from dq.core.secrets import redact


def test_the_token_is_not_in_the_address():
    backend = resolve_backend("sc://127.0.0.1/;use_ssl=true;token=sp%3Bark-s3cret")

    assert (backend.kind, backend.description) == ("spark", "sc://127.0.0.1:15002")
    assert redact("refused sp;ark-s3cret") == "refused ***"


@pytest.mark.parametrize(
    "url", ["sc://", "sc://127.0.0.1/sales", "sc://ada:s3cret@127.0.0.1", "spark://127.0.0.1:7077"]
)
def test_another_url_is_refused(url):
    with pytest.raises(UnknownBackend, match="Write it as sc://host:port") as refusal:
        resolve_backend(url)

    assert "s3cret" not in str(refusal.value)


def test_a_connection_becomes_sparks_own_url(monkeypatch):
    parts = {"host": "127.0.0.1", "port": 443, "login": "ada", "password": "a;b=c-token", "extra": {"use_ssl": True}}
    monkeypatch.setenv("AIRFLOW_CONN_LAKE", json.dumps({"conn_type": "spark_connect", **parts}))

    assert resolve_backend("lake")._url == "sc://127.0.0.1:443/;user_id=ada;token=a%3Bb%3Dc-token;use_ssl=true"


def test_a_connection_for_spark_submit_is_refused(monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_LAKE", json.dumps({"conn_type": "spark", "host": "yarn"}))

    with pytest.raises(UnknownBackend, match="Give it the type spark_connect"):
        resolve_backend("lake")


def test_a_missing_pyspark_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyspark.sql.connect.session", None)

    with pytest.raises(UnknownBackend, match=r"airflow-dq-toolkit\[spark\]"):
        resolve_backend("sc://127.0.0.1").reading().__enter__()
