"""The collector works on Debian 12's own kernel, whose verifier is stricter and which has only the fallback."""

import platform
import re
import shutil

import pytest

from harness import BUILD, HOOKLINE, NO_LOSS, PROGRAMS, Report, execute, need

COMMANDS = {
    "workers": "-- sh -c './cases workers; ./cases exec_on_thread ./cases ticks; ./cases strict_seccomp; true'",
    "spans": "-- sh -c './cases disorder; ./cases requests; true'",
    "foreign": "--adapter foreign.toml -- ./foreign text",
}


@pytest.fixture(scope="module")
def console(build, tmp_path_factory):
    """Boots the kernel under emulation, runs every command, and returns what was printed."""
    need("qemu-system-x86_64", "busybox")
    kernel = BUILD / "debian-kernel/vmlinuz"
    if platform.machine() != "x86_64" or not kernel.exists():
        pytest.skip("needs x86-64, and the kernel that scripts/test downloads on Debian")
    tree = tmp_path_factory.mktemp("initramfs")
    for program in (HOOKLINE, build("cases.c"), build("foreign.c"), shutil.which("busybox")):
        shutil.copy(program, tree)
        for library in re.findall(r"/\S+", execute("ldd", program, status=None).stdout):
            execute("cp", "--parents", "--dereference", library, tree)
    shutil.copy(PROGRAMS / "foreign.toml", tree)
    (tree / "text").write_bytes(bytes(4092) + b"untouched\0")
    runs = "\n".join(f"./hookline run --json r {words} 2>log; echo '<{name}>'; cat r || cat log; echo '</{name}>'; rm r" for name, words in COMMANDS.items())
    (tree / "init").write_text(
        f"""#!/busybox sh
        /busybox mkdir -p /bin /proc /sys /dev /var/cache; /busybox --install -s /bin
        mount -t proc none /proc; mount -t sysfs none /sys; mount -t devtmpfs none /dev
        ./hookline doctor
        {runs}
        poweroff -f
        """
    )
    (tree / "init").chmod(0o755)
    image = tree.parent / "initramfs.cpio"
    execute("sh", "-c", f"find . | busybox cpio -o -H newc >{image}", cwd=tree)
    machine = ["-m", "512", "-nographic", "-nic", "none", "-no-reboot", "-kernel", kernel, "-initrd", image]
    return execute("qemu-system-x86_64", *machine, "-append", "console=ttyS0 loglevel=1 panic=-1").stdout


@pytest.fixture
def report(console, tmp_path):
    def read(name):
        text = re.search(f"<{name}>(.*)</{name}>", console, re.DOTALL)
        assert text and text[1].lstrip().startswith("{"), console
        (tmp_path / name).write_text(text[1])
        return Report(tmp_path / name, "", "")

    return read


def test_doctor_says_that_the_fallback_is_in_use(console):
    assert re.search(r"note +uprobe-multi +missing", console)
    assert re.search(r"ok +perf +a test probe counted 100 of 100 \(in use\)", console)


def test_forks_execs_and_sandboxes_are_exact(report):
    workers = report("workers")
    assert workers.count("app.tick") == 610 + 1005 + 1000
    assert (workers.json["backend"], workers.lost, workers.codes) == ("perf", NO_LOSS, set())


def test_spans_pair(report):
    spans = report("spans")
    assert spans.row("app.work", what="outer")["seconds"] >= 0.03
    assert (spans.count("app.request", status="404"), spans.lost["unpaired"]) == (3, 3)


def test_foreign_arguments_and_untouched_strings_are_read(report):
    foreign = report("foreign")
    assert set(foreign.by_label("foreign.form", "value")) == {"-33", "44", "-2", "5", "11", "77"}
    assert foreign.count("foreign.text", text="untouched") == 1
    assert foreign.row("foreign.span", depth="1")["seconds"] >= 0.03
