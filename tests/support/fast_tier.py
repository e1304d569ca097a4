"""Keeps tests that need a service out of `make test-fast`."""

is_running = False
"""Set for as long as a test marked `fast` runs."""


def refuse_in_fast_test(service):
    """Called by whatever starts or uses a service, to catch a test that reaches it without being marked."""
    assert not is_running, f"This test uses {service} but counts as fast. Mark it with `pytest.mark.{service}`."
