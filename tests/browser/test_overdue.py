import os
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import expect


def test_a_check_by_hand_leaves_a_stopped_dags_contract_overdue(shop, serve):
    shop.plain("inventory", "supply", days_ago=range(9, 3, -1))
    command = [Path(sys.executable).with_name("dq"), "check", "inventory", "--record"]
    subprocess.run(command, env=os.environ | shop.env, check=True, capture_output=True)
    visitor = serve()
    row = visitor.rows("Contracts").filter(has=visitor.link("inventory"))
    expect(row.locator("td:first-child")).to_have_text("Overdue")
    expect(row).to_contain_text("a run of the DAG inventory_daily was due by")
    expect(row.locator("time")).not_to_have_text("4 days ago")

    shop.run("inventory")
    visitor.page.reload()
    expect(row.locator("td:first-child")).to_have_text("Passed")
