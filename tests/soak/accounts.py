"""Reads a collector's outputs, and holds them against the targets' own accounts."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from common import Failure, tally

# With one of these, a collector has said that it could not count a process.
EXCUSES = {"attach_failed", "unreadable_file", "bad_note", "bad_lane", "late_attach", "not_held"}
# And with one of these, that a process's own stream of events did not reach it whole.
BROKEN_STREAM = {"events_cut", "interrupted", "no_event_pipe"}


@dataclass
class Fired:
    """A job that overlaps an attach, a detach or a kill may be counted in any part."""

    at_least: Counter = field(default_factory=Counter)
    at_most: Counter = field(default_factory=Counter)


@dataclass
class Seen:
    """What one output says of one process. `method` is the target's `step` alone."""

    counts: Counter = field(default_factory=Counter)
    lost: int = 0
    unwatched: int = 0  # by the runtime's own counter. It excuses nothing
    overflowed_calls: int = 0  # any of them may be a step
    sampled: set = field(default_factory=set)
    notices: set = field(default_factory=set)

    def add(self, event, count, labels, step):
        if event != "method" or labels.get("method") == step:
            self.counts[event] += count
        elif "overflow" in labels:
            self.overflowed_calls += count


def parse(text, name):
    try:
        return json.loads(text)
    except ValueError as error:
        raise Failure("report", f"{name} is not whole: {error}") from None


def read_report(report, steps):
    """`steps` names the method of each PID."""
    seen = defaultdict(Seen)
    for process in report["processes"]:
        own = seen[process["pid"]]
        lost = process.get("lost", {})
        own.lost += lost.get("map_full", 0) + lost.get("unreadable_string", 0)
        own.unwatched += lost.get("unwatched", 0)
        for row in process["events"]:
            own.add(row["name"], row["count"], row["labels"], steps.get(process["pid"]))
            if "observed_fraction" in row:
                own.sampled.add(row["name"])
        rows = [row for row in process["events"] if row["count"]]
        tally["reports with counts from a lane"] += any(row["path"] == "lane" for row in rows)
        tally["reports with an overflow row"] += any("overflow" in row["labels"] for row in rows)
    for notice in report["notices"]:
        for pid in notice.get("pids", [notice["pid"]]):
            seen[pid].notices.add(notice["code"])
    tally["reports with a full map"] += report["lost"]["map_full"] != 0
    tally["reports with a full ring"] += report["lost"]["ring_full"] != 0
    return seen


def read_stream(events, report, reported, steps):
    """`events` are (pid, name, method). The report says what the stream lacks."""
    seen = defaultdict(Seen, {pid: Seen(sampled=own.sampled, notices=own.notices) for pid, own in reported.items()})
    for process in report["processes"]:
        seen[process["pid"]].lost += process.get("lost", {}).get("ring_full", 0)
    for pid, name, method in events:
        seen[pid].add(name, 1, {"method": method}, steps.get(pid))
    return seen


def followed_events(path):
    for line in path.read_bytes().splitlines():
        if "name" in (event := parse(line, path.name)):
            fields = event["fields"]
            yield event["pid"], event["name"], fields.get("method", fields.get("name"))


def traced_events(path, steps):
    for event in parse(path.read_bytes(), path.name)["traceEvents"]:
        if event["ph"] in "Xib":
            yield event["pid"], "method" if event["name"] == steps.get(event["pid"]) else event["name"], event["name"]


def read_metrics(metrics, steps, events):
    names = {f"hookline_{event.replace('.', '_')}_total": event for event in events}
    names.update(hookline_gc_duration_seconds_count="gc", hookline_gc_pause_duration_seconds_count="gc_pause", hookline_method_calls_total="method")
    seen = defaultdict(Seen)
    for name, labels, value in metrics.samples:
        pid = int(labels.get("pid", 0))
        if name in names:
            seen[pid].add(names[name], int(value), labels, steps.get(pid))
        elif name == "hookline_lost_events_total" and labels["reason"] in ("ring_full", "map_full", "unreadable_string", "series_full"):
            seen[pid].lost += int(value)
        elif name == "hookline_lost_events_total" and labels["reason"] == "unwatched":
            seen[pid].unwatched += int(value)
        elif name == "hookline_observed_fraction" and value < 1:
            seen[pid].sampled.add(labels["event"])
        elif name == "hookline_process_notice" and value:
            seen[pid].notices.add(labels["code"])
    return seen


def judge(output, target, fired, seen, may_be_excused):
    """Reported plus lost equals fired."""
    reported = Counter({event: seen.counts[event] for event in fired.at_most})
    missing = fired.at_least - reported
    missing["method"] = max(0, missing["method"] - seen.overflowed_calls)
    unexplained = sum(count for event, count in missing.items() if event not in seen.sampled) - seen.lost
    # The others also fire events that they cannot count, and those may be what was lost.
    too_many_lost = target.runtime.name in ("c", "confining", "moving") and reported.total() + seen.lost > fired.at_most.total()
    is_excused = (may_be_excused and seen.notices & EXCUSES) or (target.moved_code and "code_copied" in seen.notices)
    is_excused = is_excused or (target.runtime.is_streamed and seen.notices & BROKEN_STREAM)
    if reported - fired.at_most or too_many_lost or (unexplained > 0 and not is_excused):
        bounds = dict(fired.at_least) if fired.at_least == fired.at_most else f"from {dict(fired.at_least)} to {dict(fired.at_most)}"
        raise Failure("count", f"{target} fired {bounds}, but the {output} has {dict(reported)}, {seen.lost} lost and notices {sorted(seen.notices)}")
    if seen.unwatched > (fired.at_most - reported).total():
        raise Failure("count", f"{target} fired at most {dict(fired.at_most)}, but the {output} has {dict(reported)} and {seen.unwatched} unwatched")
    if unexplained > 0:
        tally["accounts that were short, with a notice"] += 1
    elif fired.at_least != fired.at_most or seen.sampled or seen.overflowed_calls:
        tally["accounts that were within their bounds"] += 1
    elif fired.at_least:
        tally["accounts that were exact"] += 1
        tally["exact accounts of builds without notes"] += target.runtime.name.endswith("no_notes")
        if target.runtime.name in ("go", "node", "dotnet"):
            tally[f"exact accounts of {target.runtime.name}"] += 1
