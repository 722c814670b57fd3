"""The stream. The verifier follows its code only when it is asked for."""

import collections
import json

from harness import HOOKLINE


def test_fields_calls_and_the_timeline_come_down_the_ring(machine, build, copy, folder):
    program = copy(build("streamed.c"))
    outputs = f"--follow=json --follow-to - --json {folder}/report.json --folded /dev/null"
    output = machine.shell(f"printf 'f\\nc50\\n' | {HOOKLINE} run {outputs} -- sh -c '{program} >/dev/null'")
    lines = [json.loads(line) for line in output.splitlines()]
    assert collections.Counter(line["name"] for line in lines) == {"app.every": 2, "app.texts": 1, "app.query": 1, "method": 100, "class_load": 50}
    assert (lines[0]["fields"]["kind"], lines[2]["fields"]["last"], lines[3]["fields"]) == ("a b", 42, {"text": "select 7", "rows": 7})
    (process,) = json.loads(machine.shell(f"cat {folder}/report.json"))["processes"]
    assert sum(loads for *_, loads in process["timeline"]["slices"]) == 50
