"""Attaches and kills collectors under real runtimes, and checks that no target is harmed and no count is wrong."""

import argparse
import os
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))

from common import Failure, Patience, tally
from rounds import Round
from runtimes import BUILD, MAKERS
from sabotage import KINDS, Sabotage
from target import Target


def parse_arguments():
    parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=1000, help="how many (default: 1000)")
    parser.add_argument("--first", type=int, default=1, help="the number of the first round")
    parser.add_argument("--runtimes", nargs="+", choices=MAKERS, default=list(MAKERS))
    parser.add_argument("--patience", type=float, default=Patience.seconds, help="the seconds after which a silence is a hang")
    parser.add_argument("--sabotage", choices=KINDS, help="harm the C target on purpose, to see a check fail")
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    return parser.parse_args()


def enter_namespace():
    """Whatever a round leaves behind ends with the namespace. A per-file link may take in the soak itself, so that runs on a copy too."""
    if os.geteuid() != 0:
        sys.exit("soak: loading BPF programs needs root; use scripts/soak")
    folder = Path(tempfile.mkdtemp(prefix="hookline-soak-"))
    python = shutil.copy(Path(sys.executable).resolve(), folder / "soak")
    command = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child", python, "-B", __file__, *sys.argv[1:], "--inside", folder]
    environment = {"PATH": os.environ["PATH"], "HOOKLINE_BUILD": str(BUILD), "HOOKLINE_CACHE_DIR": str(folder / "cache")}
    environment["HOOKLINE_RUNTIMES"] = os.environ.get("HOOKLINE_RUNTIMES", "")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, check=False).returncode
    except KeyboardInterrupt:
        return 130
    finally:
        shutil.rmtree(folder)


def start_residents(names, folder):
    residents = {}
    for name in names:
        runtime = MAKERS[name](folder)
        runtime.log = folder / f"{name}.log"
        residents[name] = target = Target.start(runtime)
        for job in runtime.jobs:
            target.do(job) if job != "await" else runtime.alone.setdefault(job, ("0", {}))
        target.require_untouched()
    return residents


def describe(failure, arguments, played):
    print(f"FAILED at seed {arguments.seed}, round {played.number}: {failure}", *played.story, sep="\n  ")
    for target in played.targets:
        print(f"{target} said:", *target.runtime.log.read_text(errors="replace").splitlines()[:30], sep="\n  ")
    for collector in played.collectors:
        print(f"{collector} said:", *collector.log().splitlines()[-30:], sep="\n  ")
    print(f"To repeat its choices: scripts/soak --seed {arguments.seed} --first {played.number} --rounds 1 --runtimes", *arguments.runtimes)


def soak(arguments):
    assert os.getpid() == 1, "the soak takes in every process that it sees, so it needs its own namespace"
    signal.signal(signal.SIGINT, signal.default_int_handler)  # in the background, its children would ignore it
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    Patience.seconds, folder = arguments.patience, arguments.inside
    hookline = shutil.copy(BUILD / "bin/hookline", folder)
    residents = start_residents(arguments.runtimes, folder)
    started = time.monotonic()
    for number in range(arguments.first, arguments.first + arguments.rounds):
        (folder / "round").mkdir()
        played = Round(arguments.seed, number, hookline, residents, folder / "round", Sabotage(arguments.sabotage))
        try:
            played.play()
        except Exception as failure:
            describe(failure, arguments, played)
            if not isinstance(failure, Failure):
                raise
            return 1
        shutil.rmtree(folder / "round")
        if number % 50 == 0:
            print(f"round {number}", flush=True)
    for target in residents.values():
        target.retire()
    for what, count in sorted(tally.items()):
        print(f"{what}: {count}")
    took = f"{time.monotonic() - started:.0f} s, {sum(os.times()[:4]):.0f} s of CPU"
    print(f"{arguments.rounds} rounds of seed {arguments.seed} ({took}): no target harmed, no gate left on, no count wrong.")
    return 0


if __name__ == "__main__":
    arguments = parse_arguments()
    sys.exit(soak(arguments) if arguments.inside else enter_namespace())
