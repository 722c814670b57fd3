"""Streams that no real runtime sends, from a mock. runtimes/test_dotnet_builds.py has the real one."""

import itertools
import signal
import socket
import struct
import time

import pytest

from harness import HOOKLINE, NO_LOSS, Attached, ask, execute, nettrace, only_capabilities, start, wait_until
from harness.nettrace import ANSWER, END, collection, events

numbers = itertools.count()


class Mock:
    def __init__(self, program, folder, first, ending, through=()):
        self.folder = folder / f"mock{next(numbers)}"
        self.folder.mkdir(mode=0o777)
        self.folder.chmod(0o777)
        self.process = start(*through, program, self.folder, self.file("start", first), self.file("ending", ending))
        assert self.process.stdout.readline() == "ready\n"
        self.pid = self.process.pid

    def file(self, name, content):
        (self.folder / name).write_bytes(content)
        return self.folder / name

    def send(self, content, times=1):
        """Returns how often it could."""
        return int(ask(self.process, f"{self.file('next', content)} {times}"))


@pytest.fixture
def mock(root, build, public_folder):
    program = build("mock_diagnostics.c", "-rdynamic")
    return lambda first=ANSWER + nettrace.start(), ending=END, **options: Mock(program, public_folder, first, ending, **options)


def test_events_are_put_in_the_order_of_their_times(hookline, mock):
    target = mock()
    attached = hookline.attach(target.pid)
    target.send(events(*collection(1, length=5000)))
    report = attached.report()
    assert (report.by_label("gc", "collector"), report.by_label("gc_cause", "cause")) == ({"gen1": 1}, {"Induced": 1})
    assert (report.row("gc_pause")["seconds"], report.row("gc_pause")["path"]) == (5e-6, "events")
    assert [gauge["last"] for gauge in report.processes[0]["gauges"] if not gauge["labels"]] == [1 + 3 + 5 + 7 + 100]
    assert (report.lost, report.codes) == (NO_LOSS, set())


def test_what_the_runtime_had_no_room_for_is_a_loss(hookline, mock):
    target = mock()
    attached = hookline.attach(target.pid)
    target.send(events(*collection(1)) + events(*collection(2), first_number=6 + 40 + 1))
    target.send(nettrace.block(b"SPBlock", struct.pack("<QIQI", 0, 1, 1, 6 + 40 + 6 + 2)))
    report = attached.report()
    assert (report.count("gc"), report.lost["unwatched"]) == (2, 42)


def test_text_stays_text_and_labels_have_a_limit(hookline, mock):
    target = mock()
    attached = hookline.attach(target.pid, options=["--events", "exception", "--max-rows", 3])
    names = ["\x1b[2J\ud800", "é" * 400, "😀", "fourth", "fifth"]
    target.send(events(*((nettrace.EXCEPTION, 5, time.monotonic_ns(), nettrace.text(name)) for name in names)))
    report = attached.report()
    assert report.by_label("exception", "type") == {"\x1b[2J\ufffd": 1, "é" * 128 + "…": 1, "😀": 1, None: 2}
    assert "\x1b" not in report.stdout + report.stderr


@pytest.mark.parametrize(
    "first, cause",
    [
        (b"HTTP/1.1 400 Bad Request\r\n\r\n", "does not answer as .NET's"),
        (ANSWER[:14] + struct.pack("<HBBHI", 24, 0xFF, 0xFF, 0, 0x80131385), "refuses a stream, with the code 0x80131385"),
        (b"", "does not answer"),
    ],
)
def test_a_socket_that_gives_no_stream_costs_only_that_process_a_notice(hookline, mock, first, cause):
    odd, usual = mock(first), mock()
    attached = hookline.attach(odd.pid, usual.pid)
    usual.send(events(*collection(1)))
    report = attached.report()
    assert [(notice["pid"], notice["code"]) for notice in report.json["notices"]] == [(odd.pid, "no_event_pipe")]
    assert cause in report.notice("no_event_pipe") and report.count("gc", usual.pid) == 1 and odd.process.poll() is None


def test_another_process_s_socket_in_its_place_is_sent_nothing(hookline, mock):
    target = mock()
    (path,) = target.folder.glob("*-socket")
    path.unlink()
    with socket.socket(socket.AF_UNIX) as other:
        other.bind(str(path))
        other.listen()
        assert "another process's" in hookline.attach(target.pid).report().notice("no_event_pipe")
        assert other.accept()[0].recv(1) == b""


@pytest.mark.parametrize(
    "damage, cause",
    [
        (b"\7rubbish", "does not start where it should"),
        (nettrace.start_of(b"EventBlock") + struct.pack("<I", 2**31), "larger than 1024 KiB"),
        (nettrace.block(b"EventBlock", struct.pack("<HH16x", 20, 1) + b"\x80\0\x7f\0"), "past the end of its block"),
    ],
)
def test_a_damaged_stream_keeps_the_events_before_the_damage(hookline, mock, damage, cause):
    target = mock()
    attached = hookline.attach(target.pid)
    target.send(events(*collection(1)) + damage)
    report = attached.report()
    assert (report.count("gc"), report.codes) == (1, {"bad_events"}) and cause in report.notice("bad_events")


def test_a_stream_that_is_cut_short_gets_a_notice(hookline, mock):
    target = mock()
    attached = hookline.attach(target.pid)
    target.send(events(*collection(1)) + events(*collection(2))[:-9])
    target.process.kill()
    report = attached.report(interrupt=False)
    assert (report.count("gc"), report.codes) == (1, {"events_cut"})


def test_a_stream_that_never_ends_holds_up_neither_the_report_nor_another_process(hookline, mock):
    endless, usual = mock(ending=b""), mock()
    attached = hookline.attach(endless.pid, usual.pid)
    print(endless.file("next", events(*collection(1) * 500)), 10**9, file=endless.process.stdin, flush=True)
    usual.send(events(*collection(1)))
    time.sleep(0.3)
    report = attached.report()
    assert report.count("gc", usual.pid) == 1 and report.count("gc", endless.pid) > 0
    assert {notice["pid"] for notice in report.json["notices"]} == {endless.pid} and "events_cut" in report.codes


def test_a_stopped_collector_blocks_no_sender_and_reports_the_gap(hookline, mock):
    target = mock()
    attached = hookline.attach(target.pid)
    target.send(events(*collection(1)))
    attached.process.send_signal(signal.SIGSTOP)
    filler = events((99, 5, time.monotonic_ns(), bytes(100_000)))
    assert 0 < target.send(filler, 1000) < 1000
    attached.process.send_signal(signal.SIGCONT)
    wait_until(lambda: target.send(b"", 1))
    time.sleep(0.1)  # the new stream's events must come after its start
    target.send(events(*collection(5)))
    report = attached.report()
    assert (report.count("gc"), report.lost["unwatched"], report.codes) == (2, 3, {"interrupted"})


@pytest.mark.parametrize(
    "capabilities, missing",
    [
        (["sys_ptrace", "dac_read_search", "dac_override"], None),
        (["sys_ptrace", "dac_read_search"], "CAP_DAC_OVERRIDE"),
    ],
)
def test_another_user_s_process_needs_these_capabilities_and_no_bpf(mock, nobody, capabilities, missing):
    target = mock(through=["setpriv", "--reuid=1000", "--regid=1000", "--clear-groups"])
    path = target.folder / "report.json"
    attached = Attached(start(*only_capabilities(capabilities), nobody.folder / "hookline", "attach", "--pid", target.pid, "--json", path), path)
    target.send(events(*collection(1)))
    report = attached.report()
    assert missing in report.notice("no_event_pipe") if missing else (report.count("gc"), report.codes) == (1, set())


@pytest.mark.parametrize("use, count", [("auto", 0), ("on", 1), ("off", 0)])
def test_without_a_time_limit_the_stream_must_be_asked_for(mock, build, use, count):
    target = mock()
    path = target.folder / "report.json"
    without = build("forbids_call.c", "-DFORBIDDEN=SYS_pidfd_getfd")
    attached = Attached(start(without, HOOKLINE, "attach", "--pid", target.pid, "--event-pipe", use, "--json", path), path)
    assert target.send(events(*collection(1))) == count
    report = attached.report()
    assert report.count("gc") == count and (count or f"--event-pipe {'on' if use == 'auto' else 'is off'}" in report.notice("no_event_pipe"))


def test_list_and_doctor_name_the_stream(mock):
    target = mock()
    assert "own event stream" in execute(HOOKLINE, "list", "--pid", target.pid).stdout
    assert "its own event stream gives class_load, gc, gc_cause" in execute(HOOKLINE, "doctor", "--pid", target.pid).stdout
    assert "does not answer as .NET's" in execute(HOOKLINE, "doctor", "--pid", mock(b"no\n").pid, status=1).stdout
