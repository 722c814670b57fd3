"""The governor on each kernel's own kind of link."""

import json

import pytest

from harness import ask, wait_until

pytestmark = pytest.mark.long


@pytest.mark.parametrize("mode", ["per-process", "per-file"])
def test_a_noisy_event_rests_and_returns_while_class_loads_stay_exact(machine, serve, build, copy, mode):
    target = machine.start(copy(build("governed.c")))

    def order(line):
        return json.loads(ask(target, line))

    def storm_reaches_into_a_rest():
        """A shut gate alone does not show that: the rest may begin just as the storm ends."""
        account = order("l200")
        return account["noisy_while_on"] + 10 < account["noisy"]

    order("?")
    server = serve("--pid", target.pid, "--attach", mode, "--events", "app.noisy,app.quiet,class_load", budget="30%")
    wait_until(storm_reaches_into_a_rest)
    wait_until(lambda: order("?")["on"])
    account = order("b100")
    metrics = server.scrape()
    assert metrics.total("hookline_class_load_total") == account["loads"]
    assert metrics.total("hookline_app_quiet_total") == account["quiet"]
    assert 100 < metrics.total("hookline_app_noisy_total") <= account["noisy_while_on"] + 10 < account["noisy"]
    assert "partly_observed" in metrics.notices()
