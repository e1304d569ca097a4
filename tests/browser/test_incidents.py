import os
import re
from unittest import mock

import pytest
from playwright.sync_api import expect

import dq
from tests.support.receivers import Receiver

CHECK = "payments.amount.valueRange"


def test_from_an_alerts_link_to_a_mute_and_an_approval(shop, serve):
    shop.payments(600)
    shop.load_payments(600, "amount = -amount WHERE payment_id % 50 = 0")
    visitor = serve()

    def load():
        alerting = {"DQ_ALERT_WEBHOOK": receiver.url, "DQ_BASE_URL": visitor.root.partition("/dq/")[0]}
        with mock.patch.dict(os.environ, shop.env | alerting | {"no_proxy": "127.0.0.1", "DQ_ALERT_QUIET_HOURS": "0"}):
            source, target = dq.Table("payments", "duckdb"), dq.Table("settled", "duckdb")
            return dq.publish(source, target, "payments@v2", if_exists="append", write_id="monday")

    def act(opener, verb, reason, before=lambda: None):
        visitor.button(opener).click()
        visitor.field("Reason").fill(reason)
        before()
        visitor.button(verb, visitor.role("dialog")).click()

    with Receiver() as receiver:
        with pytest.raises(dq.ContractViolation):
            load()
        visitor.page.goto(re.search(r"http://\S+/runs/\w+", receiver.texts[0])[0])
        expect(visitor.text("Nothing was published")).to_be_visible()

        act("Mute a check", "Mute", "Refunds <b>until</b> Thursday", lambda: visitor.field("Until").fill("soon"))
        expect(visitor.role("alert")).to_contain_text("A mute cannot end at 'soon'")
        visitor.expected_refusal(400)
        assert visitor.serious_findings() == []
        visitor.field("Until").fill("4h")
        visitor.button("Mute", visitor.role("dialog")).click()
        expect(visitor.rows("Muted checks")).to_contain_text(["Still blocksapi-tokenRefunds <b>until</b> Thursday"])

        with pytest.raises(dq.ContractViolation):
            load()
        visitor.page.reload()
        expect(visitor.role("article", CHECK)).to_contain_text("Muted")
        act("Acknowledge", "Acknowledge", "Asking the payments team")
        expect(visitor.text("acknowledged by api-token")).to_be_visible()
        act("Approve the batch", "Approve and publish", "These are refunds")
        expect(visitor.text("Published on the approval of api-token")).to_be_visible()
        expect(visitor.button("Approve the batch")).to_have_count(0)
        assert visitor.serious_findings() == []

        assert load().report.approval.reason == "These are refunds"
        assert len(receiver.texts) == 1

    visitor.link("Incidents").click()
    expect(visitor.heading("Incidents")).to_be_visible()
    act(f"Unmute {CHECK}", "Unmute", "")
    steps = visitor.rows("History of incident 1").locator("td:nth-child(2)")
    expect(steps).to_have_text(["Opened", "Muted", "Acknowledged", "Approved", "Unmuted"])
    expect(visitor.heading("Muted checks")).to_have_count(0)
    visitor.page.close()
    with mock.patch.dict(os.environ, shop.env):
        assert dq.check("settled", "payments@v2", on_fail="warn", record=False).row_count == 600
