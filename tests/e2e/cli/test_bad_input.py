"""Bad input gets one clear line and the contract's exit status, before the command starts."""

import json
import os

import pytest

from harness import BUILD, HOOKLINE, PYTHON, ask, execute, need, start

SHOP = BUILD / "bin/shop"


def refusal(*words, status, through=(), **options):
    result = execute(*through, HOOKLINE, *words, status=status, **options)
    assert result.stderr.startswith("hookline: ") and result.stderr.count("\n") == 1, result.stderr
    return result.stderr


@pytest.fixture
def gone():
    return int(execute("sh", "-c", "echo $$").stdout)


@pytest.mark.parametrize(
    "words, message",
    [
        (["trace"], "trace"),
        (["attach"], "--pid is required"),
        (["attach", "--pid", "abc"], "'abc' is not a process ID"),
        (["attach", "--pid", "0"], "'0' is not a process ID"),
        (["attach", "--pid", "{self}", "--duration", "10"], "bad duration '10'"),
        (["attach", "--pid", "{self}", "--events", "gcc"], "unknown event 'gcc'"),
        (["attach", "--pid", "{self}", "--events", ","], "at least one name"),
        (["attach", "--pid", "{self}", "--max-rows", "0"], "--max-rows"),
        (["attach", "--pid", "{self}", "--backend", "magic"], "magic"),
        (["list"], "either a FILE or --pid"),
    ],
)
def test_a_usage_error_exits_2(words, message):
    assert message in refusal(*(word.replace("{self}", str(os.getpid())) for word in words), status=2)


@pytest.mark.parametrize("command", ["attach", "list"])
def test_a_pid_that_is_gone_exits_1(command, gone):
    assert f"there is no process {gone}" in refusal(command, "--pid", gone, status=1)


def test_doctor_fails_for_a_pid_that_is_gone(gone):
    assert f"there is no process {gone}" in execute(HOOKLINE, "doctor", "--pid", gone, status=1).stdout


def test_a_file_that_is_no_whole_program_exits_1(tmp_path):
    (tmp_path / "text").write_text("hello")
    (tmp_path / "short").write_bytes(SHOP.read_bytes()[:9000])
    os.mkfifo(tmp_path / "fifo")
    expected = {"text": "not an ELF file", "short": "cut short", "fifo": "not a regular file", ".": "is a directory", "none": "no such file"}
    for name, message in expected.items():
        assert message in refusal("list", tmp_path / name, status=1)


@pytest.mark.parametrize("owner", [b"stapsdt\0", b"hookline\0"])
def test_a_malformed_note_fails_list_and_is_a_notice_for_run(hookline, tmp_path, owner):
    data = bytearray(SHOP.read_bytes())
    header = data.rindex(b"\0\0\0" + owner) - 9
    data[header + 4 : header + 8] = (2**31).to_bytes(4, "little")
    (tmp_path / "shop").write_bytes(data)
    (tmp_path / "shop").chmod(0o755)
    assert "malformed" in refusal("list", tmp_path / "shop", status=1)
    report = hookline.run(tmp_path / "shop")
    assert "malformed" in report.notice("bad_note")
    assert "placed 1000 orders" in report.stdout


@pytest.mark.parametrize(
    "options, message",
    [
        (["--events", "gcc"], "unknown event 'gcc'"),
        (["--events", "shop.order_plcaed"], "its provider has shop.checkout"),
        (["--json", "missing/report.json"], "cannot write missing/report.json: no such file or directory"),
        (["--json", "."], "is a directory"),
        (["--adapter", "missing.toml"], "cannot read adapter missing.toml"),
        (["--adapter", "typo.toml"], "typo.toml:3: key 'nmae': unknown key"),
        (["--adapter", "/dev/zero"], "larger than 256 KiB"),
        (["--user", "no-such-user"], "there is no user 'no-such-user'"),
        (["--metods"], "'--metods' is not an option of run"),
    ],
)
def test_run_refuses_with_125_before_the_command_starts(tmp_path, options, message):
    (tmp_path / "typo.toml").write_text('runtime = "a"\n[[event]]\nnmae = "b"\n')
    result = execute(HOOKLINE, "run", *options, "--", SHOP, status=125, cwd=tmp_path)
    assert message in result.stderr and result.stderr.count("\n") == 1
    assert result.stdout == ""


def test_a_command_that_cannot_be_run_exits_126_or_127(root, tmp_path):
    (tmp_path / "data").write_text("")
    assert "no such file" in refusal("run", "--", "no-such-command", status=127)
    assert "permission denied" in refusal("run", "--", tmp_path / "data", status=126)
    (tmp_path / "cut").write_bytes(SHOP.read_bytes()[:3000])
    (tmp_path / "cut").chmod(0o755)
    assert "cut short" in refusal("run", "--", tmp_path / "cut", status=126)
    assert "needs a command" in refusal("run", status=125)


def test_a_full_disk_is_known_early_or_leaves_the_old_report(root, tmp_path):
    prepare = f"mount -t tmpfs -o size=16k none {tmp_path} && cd {tmp_path} && echo old >report.json"
    fill = "cat /dev/zero >filler 2>/dev/null"
    run = f"{HOOKLINE} run --json report.json --"
    for script in (f"{fill}; {run} echo started", f"{run} sh -c '{fill}; true'"):
        result = execute("unshare", "-m", "sh", "-c", f"{prepare}; {script}; echo $?; ls -A; cat report.json")
        assert "cannot write report.json: no space left on device" in result.stderr
        assert result.stdout.split() == ["125", "filler", "report.json", "old"]


def test_a_report_follows_a_link_and_keeps_the_old_files_mode(root, tmp_path):
    (tmp_path / "real.json").touch(0o600)
    (tmp_path / "link.json").symlink_to("real.json")
    execute(HOOKLINE, "run", "--json", tmp_path / "link.json", "--", "true")
    assert json.loads((tmp_path / "real.json").read_text())["version"] == 1
    assert (tmp_path / "real.json").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "redirection, words, status",
    [(">&-", ["run", "--json", "-", "--", "true"], 125), (">&-", ["list", SHOP], 1), (">/dev/full", ["list", SHOP], 1)],
)
def test_a_standard_output_that_cannot_be_written_is_an_error(redirection, words, status):
    assert "standard output" in refusal(*words, status=status, through=["sh", "-c", f'"$@" {redirection}', "-"])


@pytest.mark.parametrize("dropped, named", [("-bpf,-sys_admin", "CAP_BPF"), ("-perfmon,-sys_admin", "CAP_PERFMON"), ("-sys_admin", "CAP_SYS_ADMIN")])
def test_a_missing_right_is_named(root, dropped, named):
    need("setpriv")
    through = ["setpriv", f"--bounding-set={dropped}"]
    assert named in refusal("run", "--backend", "perf", "--", SHOP, status=125, through=through)
    assert named in execute(*through, HOOKLINE, "doctor", status=None).stdout


def test_a_process_that_may_not_be_read_names_the_right(root, build):
    need("setpriv")
    other = start("setpriv", "--reuid=nobody", build("cases.c"), "obey")
    ask(other, "?")
    through = ["setpriv", "--bounding-set=-sys_ptrace,-perfmon,-sys_admin"]
    assert "CAP_SYS_PTRACE" in refusal("list", "--pid", other.pid, status=1, through=through)
    through = ["setpriv", "--bounding-set=-sys_ptrace"]
    assert "CAP_SYS_PTRACE" in refusal("attach", "--pid", other.pid, "--duration", "1s", status=1, through=through)


def test_a_filter_that_denies_bpf_is_named(root, build):
    filtered = [build("cases.c"), "exec_without_bpf"]
    assert "a seccomp filter" in refusal("run", "--lane", "off", "--", "true", status=125, through=filtered)
    assert "a seccomp filter" in execute(*filtered, HOOKLINE, "run", "--", "true").stderr.replace("\n ", "")
    assert "a seccomp filter" in execute(*filtered, HOOKLINE, "doctor", status=1).stdout


def test_a_proc_of_another_namespace_is_refused(root):
    assert "mount it again" in refusal("run", "--", "true", status=125, through=["unshare", "-pf"])


def test_doctor_counts_a_test_probe(root):
    assert "a test probe counted 100 of 100 (in use)" in execute(HOOKLINE, "doctor").stdout


def test_list_shows_fields_the_adapter_and_what_bpftrace_cannot_read(build):
    assert "arg0 u64 id, arg1+arg2 string country, arg3 amount cents" in execute(HOOKLINE, "list", SHOP).stdout
    assert "adapter cpython" in execute(HOOKLINE, "list", PYTHON).stdout
    assert "arg4+arg5 string c, arg6+arg7* string d" in execute(HOOKLINE, "list", build("every_form.c")).stdout
