"""The stacks of events in the file of --pprof, as Google's pprof reads it."""

import json
import re

from harness import HOOKLINE, execute
from harness.page import saved
from harness.toolchains import debian_go, go_environment

EVENTS = [
    {"name": "exception", "labels": {"type": "KeyError"}, "count": 9, "stacks": [{"count": 7, "frames": ["get (my (old) db.py:7)", "main (app.py:x)"]}]},
    {"name": "lock_wait", "count": 2, "seconds": 1, "max_seconds": 0.5, "stacks": [{"count": 2, "seconds": 3e-7, "frames": ["wait"]}], "holders": [{"count": 2, "frames": ["hold"]}]},
]


def test_each_kind_of_stack_has_sample_types_of_its_own(tmp_path):
    report, profile = tmp_path / "report.json", tmp_path / "profile.pb.gz"
    report.write_text(json.dumps(saved({"events": EVENTS, "calls": {"methods": ["main"], "paths": [[None, 0, 1, 5000]]}})))
    execute(HOOKLINE, "report", report, "--pprof", profile)
    raw = execute(debian_go(), "tool", "pprof", "-raw", profile, env=go_environment()).stdout

    assert "calls/count time/nanoseconds[dflt] exceptions/count lock_waits/count lock_wait_time/nanoseconds lock_holders/count\n" in raw
    places = dict(re.findall(r"^ *(\d+): 0x0 M=1 (.*) s=0", raw, re.MULTILINE))
    samples = {tuple(places[place] for place in stack.split()): [int(value) for value in values.split()] for values, stack in re.findall(r"^([ \d]+): ([ \d]+)$", raw, re.MULTILINE)}
    assert samples == {
        ("main :0",): [1, 5000, 0, 0, 0, 0],
        ("[exception KeyError] :0", "get my (old) db.py:7", "main (app.py:x) :0"): [0, 0, 7, 0, 0, 0],
        ("[lock_wait] :0", "wait :0"): [0, 0, 0, 2, 300, 0],
        ("[holding the lock] :0", "hold :0"): [0, 0, 0, 0, 0, 2],
    }
