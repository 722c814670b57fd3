"""Stands in for a Kubernetes node: runs containers on overlay root file systems, also from the files in deploy/."""

import contextlib
import ctypes
import fcntl
import functools
import json
import os
import re
import secrets
import shutil
import socket
import struct
import tempfile
import uuid
from pathlib import Path
from typing import NamedTuple

import pytest

from harness import HOOKLINE, OPENED_LIBRARIES, PROGRAMS, PYTHON, ROOT, TIMEOUT, ask, execute, need, start, stop_all, system_library, wait_until
from harness.serving import Namespace, Server

yaml = pytest.importorskip("yaml", reason="python3-yaml is not installed")

DEPLOY = ROOT / "deploy"
CGROUPS = Path("/sys/fs/cgroup")
CLONE_NEWNET, SIOCSIFFLAGS, IFF_UP = 0x40000000, 0x8914, 1


def libraries_of(file):
    return re.findall(r"(/\S+) \(0x", execute("ldd", file).stdout)


class Program(NamedTuple):
    """One of programs/served*, and the series that its own account describes."""

    runtime: str
    words: list
    probed_file: Path
    metric: str
    label: str
    zero_series: str = "hookline_gc_pause_duration_seconds_count"  # there once it is attached


class Image:
    """A lower layer of private copies, so that no probe is ever set in a file of the host's."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()

    def path(self, inside):
        return self.folder / Path(inside).relative_to("/")

    def add(self, file, inside=None):
        copy = self.path(inside or file)
        if not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            (shutil.copytree if Path(file).is_dir() else shutil.copy)(file, copy)
        return Path(inside or file)

    def add_program(self, file, inside=None):
        for library in libraries_of(file):
            self.add(library)
        return self.add(file, inside)


@functools.cache
def collector_image(folder):
    image = Image(folder / "collector-image")
    image.add_program(HOOKLINE, "/usr/local/bin/hookline")
    for name in OPENED_LIBRARIES:
        image.add_program(system_library(name))
    for tool in ("sh", "sleep"):
        image.add_program(shutil.which(tool), f"/usr/local/bin/{tool}")
    return image


@functools.cache
def application_image(folder, build):
    """Its `programs` are by runtime."""
    need("java", "javac", "ruby", "php")
    image = Image(folder / "application-image")
    java, python, ruby, php = (image.add_program(Path(shutil.which(name)).resolve()) for name in ("java", PYTHON, "ruby", "php"))
    image.add_program("/bin/cat")
    shop = image.add_program(build("served.c"), "/app/shop")
    script = {kind: image.add(PROGRAMS / f"served.{kind}", f"/app/served.{kind}") for kind in ("py", "rb", "php")}

    jdk = java.parents[1] / "lib"
    libjvm = image.add_program(jdk / "server/libjvm.so")
    for name in ("jvm.cfg", "modules", *(f"lib{part}.so" for part in ("java", "jimage", "nio", "net", "management", "management_ext"))):
        image.add(jdk / name)
    image.add(jdk.parent / "conf/security/java.security")
    execute("javac", "-J-XX:TieredStopAtLevel=1", "-d", image.path("/app"), PROGRAMS / "Served.java")
    for name in ("os.py", "encodings", "lib-dynload"):
        image.add(f"/usr/lib/{python.name}/{name}")
    image.add("/usr/share/zoneinfo/UTC")  # PHP warns without it
    (libruby,) = (Path(library) for library in libraries_of(ruby) if "libruby" in library)

    collections = ("hookline_gc_duration_seconds_count", "collector")
    # The young generation outlasts start-up, so the JVM collects only when it is asked to work.
    jvm_flags = ["-XX:+UseSerialGC", "-Xmn32m", "-XX:+PerfDisableSharedMem", "-XX:TieredStopAtLevel=1"]
    programs = [
        Program("hotspot", [java, *jvm_flags, "-cp", Path("/app"), "Served"], libjvm, *collections),
        Program("cpython", [python, "-IS", script["py"]], python, *collections),
        Program("ruby", [ruby, "--disable-gems", script["rb"]], libruby, *collections),
        Program("php", [php, "-n", script["php"]], php, "hookline_exception_total", "type", "hookline_exception_total"),
        Program("hookline", [shop], shop, "hookline_shop_order_total", "country", "hookline_shop_order_total"),
    ]
    image.programs = {program.runtime: program for program in programs}
    return image


def work(process, amount):
    """Has a served program work, and returns its account."""
    account = {label: count for label, count in json.loads(ask(process, amount)).items() if count}
    assert account
    return account


def when_ready(process):
    line = process.stdout.readline()
    assert line == "ready\n", (line, *process.communicate(timeout=TIMEOUT))
    return process


@contextlib.contextmanager
def own_network():
    """Moves this thread, and all that it starts, to a loopback where every port is free."""
    if os.geteuid() != 0:
        pytest.skip("namespaces and containers need root")
    libc = ctypes.CDLL(None, use_errno=True)
    with open("/proc/thread-self/ns/net") as before:
        assert libc.unshare(CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())
        try:
            with socket.socket() as control:
                fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
            yield
        finally:
            assert libc.setns(before.fileno(), CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())


def own_cgroups():
    """This process's folder in each hierarchy, of either version."""
    mounts = re.findall(r"^\S+ (\S+) (cgroup2?) (rw\S*)", Path("/proc/self/mounts").read_text(), re.MULTILINE)
    return [
        Path(folder + path)
        for controller, path in re.findall(r"^\d+:([^:,]*)[^:]*:(.*)", Path("/proc/self/cgroup").read_text(), re.MULTILINE)
        for folder, kind, options in mounts
        if (controller in options.split(",") if controller else kind == "cgroup2")
    ]


def remove_cgroup(folder):
    """False while a process is still on its way out."""
    with contextlib.suppress(OSError):
        os.rmdir(folder)
    return not os.path.exists(folder)


class Pod:
    """Its cgroups are named as by the kubelet's systemd driver, or by its cgroupfs driver."""

    def __init__(self, driver="systemd"):
        self.uid = str(uuid.uuid4())
        escaped = self.uid.replace("-", "_")
        self.cgroup = {
            "systemd": f"kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod{escaped}.slice/cri-containerd-{{}}.scope",
            "cgroupfs": f"kubepods/burstable/pod{self.uid}/{{}}",
        }[driver]


class Node(Namespace):
    """A PID namespace that runs containers. Its mounts are its own, and end with it."""

    def __init__(self, folder):
        need("runc")
        if not own_cgroups():
            pytest.skip("no cgroup file system is mounted for writing")
        self.cgroup = f"hookline-test-{secrets.token_hex(4)}"
        super().__init__()
        self.folder = Path(tempfile.mkdtemp(dir=folder))
        # An upper layer cannot be on an overlay, which the folder may be.
        execute(*self.enter, "mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", self.folder)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        stop_all()
        cgroups = [Path(folder) for own in own_cgroups() for folder, _, _ in os.walk(own / self.cgroup, topdown=False)]
        # runc freezes a container to kill it, and may itself have been killed before it thawed that.
        for folder in cgroups:
            with contextlib.suppress(OSError):  # it has no freezer, or runc has just removed it
                (folder / "freezer.state").write_text("THAWED")
        for folder in cgroups:
            wait_until(lambda: remove_cgroup(folder))

    def cgroup_path(self, name):
        """Beneath the test's own. runc starts a relative path there on version 1, but beside it on version 2."""
        is_version_2 = (CGROUPS / "cgroup.controllers").exists()
        return str((Path("/", own_cgroups()[0].relative_to(CGROUPS)) if is_version_2 else Path()) / self.cgroup / name)

    def path(self, inside):
        """Where the test finds a path of the node's."""
        return Path(f"/proc/{self.first.pid}/root{inside}")

    def run_bare(self, image, program, **env):
        """Runs the image's copy of a program, in no container."""
        words = [image.path(word) if isinstance(word, Path) else word for word in program.words]
        libraries = image.path(program.probed_file).parent
        return when_ready(self.start("env", f"LD_LIBRARY_PATH={libraries}", *(f"{name}={value}" for name, value in env.items()), *words))

    def run(self, image, words, pod, pids="own", process=None, read_only=False, seccomp=None):
        """`pids` is "own", "node", or a container to share them with. `process` overrides the OCI defaults."""
        name = secrets.token_hex(32)
        bundle = self.folder / name
        for part in ("upper", "work", "rootfs"):
            self.path(bundle / part).mkdir(parents=True)
        layers = f"lowerdir={image.folder},upperdir={bundle}/upper,workdir={bundle}/work"
        execute(*self.enter, "mount", "-t", "overlay", "-o", layers, "overlay", bundle / "rootfs")

        namespaces = [{"type": kind} for kind in ("mount", "ipc", "uts", "cgroup")]
        if pids == "own":
            namespaces.append({"type": "pid"})
        elif pids != "node":
            namespaces.append({"type": "pid", "path": f"/proc/{self.pid_of(pids)}/ns/pid"})
        defaults = {"cwd": "/", "env": ["PATH=/usr/local/bin"], "user": {"uid": 1000, "gid": 1000}, "capabilities": {}, "noNewPrivileges": True}
        config = {
            "ociVersion": "1.0.2",
            "root": {"path": "rootfs", "readonly": read_only},
            "process": {**defaults, "args": [str(word) for word in words], **(process or {})},
            "mounts": [
                {"destination": "/proc", "type": "proc", "source": "proc"},
                {"destination": "/dev", "type": "tmpfs", "source": "tmpfs", "options": ["mode=755"]},
                {"destination": "/sys", "type": "sysfs", "source": "sysfs", "options": ["ro"]},
            ],
            "linux": {"namespaces": namespaces, "cgroupsPath": self.cgroup_path(pod.cgroup.format(name)), "seccomp": seccomp},
        }
        self.path(bundle / "config.json").write_text(json.dumps(config))

        runc = ["runc", "--root", self.folder / "state", "run", "--no-new-keyring"]
        container = start(*self.enter, *runc, "--bundle", bundle, "--pid-file", bundle / "pid", name)
        container.id, container.bundle = name, bundle
        return container

    def pid_of(self, container):
        """As the node sees it."""
        file = self.path(container.bundle / "pid")
        wait_until(lambda: container.poll() is not None or (file.exists() and file.read_text()))
        assert container.poll() is None, container.stderr.read()
        return int(file.read_text())


class Contained(Server):
    """A collector in a container."""

    def __init__(self, container, url):
        self.process, self.url = container, url
        wait_until(lambda: self.answers("/readyz"))

    def answers(self, path):
        assert self.process.poll() is None, self.process.stderr.read()
        try:
            return self.get(path).status == 200
        except OSError:
            return False


def container_file_words(instruction):
    return json.loads(re.search(rf"^{instruction} (.*)", (DEPLOY / "Containerfile").read_text(), re.MULTILINE)[1])


def may_lower_oom_score():
    """Some sandboxes withhold CAP_SYS_RESOURCE from root. tests/kernels has the test that needs it."""
    return int(re.search(r"CapBnd:\s+(\w+)", Path("/proc/self/status").read_text())[1], 16) >> 24 & 1


def collector_in(pod):
    (container,) = (each for each in pod.get("containers", []) + pod.get("initContainers", []) if each["name"] == "hookline")
    return container


class Manifest:
    """The collector's container in one of deploy/kubernetes."""

    def __init__(self, name, older_kernels=False):
        *_, self.workload = yaml.safe_load_all((DEPLOY / f"kubernetes/{name}.yaml").read_text())
        self.pod = self.workload["spec"]["template"]["spec"]
        self.container = collector_in(self.pod)
        self.security = self.container["securityContext"]
        if older_kernels:
            patch = yaml.safe_load((DEPLOY / f"kubernetes/older-kernels/{name}.yaml").read_text())
            assert patch["kind"] == self.workload["kind"] and patch["metadata"].items() <= self.workload["metadata"].items()
            self.security["capabilities"].update(collector_in(patch["spec"]["template"]["spec"])["securityContext"]["capabilities"])
        probes = {kind: probe["httpGet"] for kind, probe in self.container.items() if kind.endswith("Probe")}
        self.probe_paths = {kind: probe["path"] for kind, probe in probes.items()}
        ports = {port["name"]: port["containerPort"] for port in self.container["ports"]}
        (self.port,) = ports.values()
        assert {probe["port"] for probe in probes.values()} <= ports.keys()

    def run_options(self, fields, more_env):
        """For Node.run, as the kubelet would work them out. `fields` are the downward API's."""
        env = {"PATH": "/usr/local/bin", **more_env}

        def expand(text):
            return re.sub(r"\$\$|\$\((\w+)\)", lambda name: env[name[1]] if name[1] else "$", text)

        for entry in self.container["env"]:
            env[entry["name"]] = expand(entry["value"]) if "value" in entry else fields[entry["valueFrom"]["fieldRef"]["fieldPath"]]
        assert self.security["capabilities"]["drop"] == ["ALL"]
        capabilities = [f"CAP_{name}" for name in self.security["capabilities"]["add"]]
        if not may_lower_oom_score():
            capabilities = [name for name in capabilities if name != "CAP_SYS_RESOURCE"]
        return {
            "words": [*map(expand, self.container.get("command", container_file_words("ENTRYPOINT")) + self.container["args"])],
            "read_only": self.security["readOnlyRootFilesystem"],
            "process": {
                "env": [f"{name}={value}" for name, value in env.items()],
                "user": {"uid": self.security["runAsUser"], "gid": 0},
                "capabilities": dict.fromkeys(("bounding", "effective", "permitted"), capabilities),
                "noNewPrivileges": not self.security["allowPrivilegeEscalation"],
            },
        }


@functools.cache
def system_calls(name):
    if not name.startswith("@"):
        return {name}
    members = re.findall(r"^ +([@\w-]+)$", execute("systemd-analyze", "syscall-filter", name).stdout, re.MULTILINE)
    return set().union(*map(system_calls, members))


class Unit:
    """deploy/systemd/hookline.service."""

    def __init__(self):
        self.text = (DEPLOY / "systemd/hookline.service").read_text()

    def values(self, key):
        return re.findall(rf"^{key}=(.*)", self.text, re.MULTILINE)

    def allowed_calls(self):
        allowed = set()
        for value in self.values("SystemCallFilter"):
            calls = set().union(*map(system_calls, value.lstrip("~").split()))
            allowed = allowed - calls if value.startswith("~") else allowed | calls
        return allowed

    def run_options(self):
        """For Node.run: the unit's command, rights and filter, without systemd."""
        ambient, bounding = (" ".join(self.values(key)).split() for key in ("AmbientCapabilities", "CapabilityBoundingSet"))
        return {
            "words": self.values("ExecStart")[0].split(),
            "read_only": True,
            "process": {
                "user": {"uid": 999, "gid": 999},
                "capabilities": {"bounding": bounding, **dict.fromkeys(("ambient", "inheritable", "effective", "permitted"), ambient)},
            },
            "seccomp": {"defaultAction": "SCMP_ACT_ERRNO", "syscalls": [{"names": sorted(self.allowed_calls()), "action": "SCMP_ACT_ALLOW"}]},
        }
