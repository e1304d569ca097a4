import pytest

from tests.support.receivers import Receiver


@pytest.fixture
def receiver(monkeypatch):
    with Receiver() as receiver:
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("DQ_ALERT_WEBHOOK", f"{receiver.url}/hook")
        yield receiver
