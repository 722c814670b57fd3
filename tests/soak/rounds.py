"""A round: collectors come and go, and faults strike, in an order that its seed decides.

Each collector and each fault is a generator. Wherever one yields, any other may take its next step.
"""

import os
import random
import time
from dataclasses import replace
from signal import SIGCONT, SIGINT, SIGKILL, SIGSTOP, SIGTERM

from collector import Collector, Options
from common import Failure, children_of, reap, tally
from runtimes import FLOOD, WORK
from target import Target, limit_descriptors

# Floods are costly, so they have fixed places in every hundred rounds: (options, whether it is stopped meanwhile).
FLOODS = {
    3: (Options("attach", lane="off", max_rows=15_000), False),  # the maps, before the last hook has a row
    6: (Options("attach", follow=True), True),  # the ring
    9: (Options("attach"), False),  # the lane
    12: (Options("attach", lane="off", budget="0.01%"), False),  # the governor's credit
}

# The most that a runtime fires outside its jobs, where it cannot count: in a whole life, and after a fatal signal.
START_AND_END = {"exception": 100, "gc": 100, "gc_pause": 100, "gc_cause": 100, "class_load": 2000, "class_unload": 10}
LAST_WORDS = {"exception": 10, "gc": 8, "gc_pause": 8, "gc_cause": 8, "class_load": 50}


class Round:
    def __init__(self, seed, number, hookline, residents, folder, sabotage):
        self.dice = random.Random(f"{seed}/{number}")
        self.number, self.hookline, self.residents, self.folder, self.sabotage = number, hookline, residents, folder, sabotage
        self.targets, self.collectors, self.story = [], [], []
        self.touched = set()

    def chance(self, share):
        return self.dice.random() < share

    def tell(self, what, detail=""):
        tally[what] += 1
        self.story.append(f"{what} {detail}")

    def play(self):
        if flood := FLOODS.get(self.number % 100) if "c" in self.residents else None:
            self.flood(*flood)
        elif self.chance(0.2):
            self.run()
        else:
            self.attach()
        self.await_orphans()
        self.sabotage.after_the_collectors(self.targets)
        for target in self.residents.values():
            if target in self.touched and target.is_alive:
                target.do(WORK[1])
                target.require_untouched()
        for name, target in self.residents.items():
            if not target.is_alive:
                self.residents[name] = Target.start(target.runtime)

    def await_orphans(self):
        """A collector may leave a child to close its links."""
        known = {target.pid for target in [*self.residents.values(), *self.targets] if target.is_alive}
        while orphans := set(children_of(os.getpid())) - known:
            for pid in orphans:
                reap(pid, f"an orphan (pid {pid})")

    # Work

    def do(self, target, job):
        fired = target.do(job)
        for collector in self.collectors:
            collector.note(target, fired, is_whole=True)

    def living(self):
        return [target for target in self.targets if target.is_alive]

    def work(self):
        for target in self.targets:
            jobs = self.dice.choices(WORK, k=2) + ["fork"] * (self.chance(0.3) and "fork" in target.runtime.jobs)
            if target.is_alive and target.runtime.changes and not target.change and self.chance(0.4):
                change = self.dice.choice(target.runtime.changes)
                self.tell(f"targets told to {change.replace('_', ' ')}", target)
                target.undergo(change)
            for job in jobs if target.is_alive else []:
                self.do(target, job)

    def pass_time(self, most, is_busy):
        """If busy, the targets are firing all the while, and also at the moment that follows."""
        deadline = time.monotonic() + self.dice.uniform(0, most)
        while is_busy and time.monotonic() < deadline and self.living():
            for target in self.living():
                self.do(target, WORK[2])
        time.sleep(max(0, deadline - time.monotonic()))

    def signal_amid_work(self, collector, number, is_busy):
        busy = self.living() if is_busy else []
        for target in busy:
            target.send(WORK[2])
        collector.signal(number)
        for target in busy:
            fired = target.receive(WORK[2])
            for each in self.collectors:
                each.note(target, fired, is_whole=True)

    def await_bridge(self, collector):
        for target in self.living():
            if collector.is_counting and collector.options.methods and target in collector.targets and "await" in target.runtime.jobs:
                target.do("await")

    # Collectors

    def choose_options(self, command, runtimes):
        streams = command != "serve"
        options = Options(
            command,
            backend="perf" if self.chance(0.15) else "auto",
            attach="per-file" if self.chance(0.2) else "auto",
            lane="off" if self.chance(0.25) else "auto",
            methods=self.chance(0.5),
            classes=self.chance(0.3),
            follow=streams and self.chance(0.15),
            trace=streams and self.chance(0.15),
            max_rows=self.dice.randint(1, 5) if self.chance(0.15) else None,
            budget="2%" if self.chance(0.3) else "off",
            descriptors=self.dice.randint(24, 64) if self.chance(0.08) else None,
        )
        if options.methods and any(runtime.needs_filter for runtime in runtimes):
            options.filters = tuple(runtime.step for runtime in runtimes if runtime.step)
        return options

    def start(self, options, scope, targets, environment=None):
        collector = Collector(self.hookline, options, self.folder / str(len(self.collectors)), scope, environment)
        collector.targets = targets
        self.collectors.append(collector)
        self.touched.update(targets)
        self.tell(f"collectors: {options.command}", f"(pid {collector.pid}) {' '.join(collector.words)}")
        tally["collectors with perf events"] += options.backend == "perf"
        tally["collectors that started short of descriptors"] += collector.is_starved
        return collector

    def start_watching(self, options):
        kind = self.dice.random()
        if options.command == "serve" and kind < 0.3:
            self.touched.update(self.residents.values())
            return self.start(replace(options, backend="auto"), [], self.targets)
        if kind > 0.85:
            return self.start(options, ["--exe", self.targets[0].runtime.command[0]], self.targets[:1])
        return self.start(options, [word for target in self.targets for word in ("--pid", target.pid)], self.targets)

    def into_the_attach(self, collector, is_busy):
        if self.chance(0.25):
            self.pass_time(0.06, is_busy=False)
        else:
            collector.await_programs()
            self.pass_time(0.02, is_busy)

    def stop_for_a_while(self, collector, is_busy):
        self.tell("collectors stopped and continued", collector)
        self.signal_amid_work(collector, SIGSTOP, is_busy)
        self.work()
        self.pass_time(0.02, is_busy=False)
        collector.signal(SIGCONT)

    def starve(self, collector):
        """Returns what ends that."""
        spare = self.dice.choice([0, 0, 1, 2])
        if collector.has_exited():
            return lambda: None
        self.tell("collectors run out of descriptors", f"{collector}, but for {spare}")
        collector.is_starved = True
        return limit_descriptors(collector.pid, spare)

    def watch(self, options):
        is_busy = self.chance(0.3)
        moment = self.dice.choices(["attach", "watch", "detach"], [25, 55, 20])[0]
        ending = self.dice.choice([SIGTERM, SIGINT] + [SIGKILL] * {"attach": 4, "watch": 1, "detach": 0}[moment])
        collector = self.start_watching(options)
        collector.may_fail = any(not target.is_alive for target in collector.targets)
        if moment == "attach" or is_busy or self.chance(0.2):
            self.into_the_attach(collector, is_busy)
            if self.chance(0.2):
                self.stop_for_a_while(collector, is_busy)
            if moment != "attach":
                yield
        if moment != "attach":
            collector.await_ready()
            self.await_bridge(collector)
            feed = self.starve(collector) if self.chance(0.12) else None
            yield
            if self.chance(0.2):
                self.stop_for_a_while(collector, is_busy)
            self.work()
            self.sabotage.while_counting(self.targets, collector)
            yield
            if feed and (options.command == "serve" or self.chance(0.5)):
                feed()
            self.work()
            if options.command == "serve":
                collector.judge_metrics()
        self.tell(f"collectors sent {ending.name} during the {'watch' if moment == 'detach' else moment}", collector)
        self.signal_amid_work(collector, ending, is_busy)
        if moment == "detach":
            self.pass_time(0.02, is_busy)
            if self.chance(0.2):
                self.stop_for_a_while(collector, is_busy)
            self.tell("collectors sent SIGKILL during the detach", collector)
            self.signal_amid_work(collector, SIGKILL, is_busy)
        if len(self.collectors) > 1:
            yield
        self.finish(collector)

    def finish(self, collector):
        status = collector.reap()
        collector.require_clean_end(status)
        collector.judge_files(has_finished=status == 0)

    # Faults of targets

    def kill_amid_work(self, target, number, sender):
        self.tell(f"targets sent {number.name}", target)
        target.send(WORK[2])
        time.sleep(self.dice.uniform(0, 0.001))
        sender.signal(number)
        for collector in self.collectors:
            collector.note(target, target.runtime.alone[WORK[2]][1], is_whole=False)
            collector.may_fail |= not collector.was_ready
            if number != SIGKILL:
                collector.note(target, target.runtime.accounted(LAST_WORDS), is_whole=False)

    def kill(self, target):
        while self.chance(0.6):
            yield
        number = self.dice.choice([SIGKILL, self.dice.choice(target.runtime.fatal_signals)])
        self.kill_amid_work(target, number, target)
        target.reap(by=number)

    def stop(self, target):
        """The collectors' own steps need its answers, so only time passes meanwhile."""
        while self.chance(0.6):
            yield
        if not target.is_alive:
            return
        self.tell("targets stopped and continued", target)
        target.send(WORK[2])
        target.signal(SIGSTOP)
        self.pass_time(0.1, is_busy=False)
        target.signal(SIGCONT)
        fired = target.receive(WORK[2])
        for collector in self.collectors:
            collector.note(target, fired, is_whole=True)

    def starve_target(self, target):
        """Returns what ends that."""
        self.tell("targets run out of descriptors", target)
        feed = limit_descriptors(target.pid, self.dice.choice([0, 0, 1]))
        return lambda: target.is_alive and feed()

    # The three kinds of round

    def renew(self, name):
        self.residents[name].retire()
        self.residents[name] = Target.start(self.residents[name].runtime)

    def attach(self):
        names = self.dice.sample(sorted(self.residents), min(self.dice.choice([1, 1, 2]), len(self.residents)))
        for name in names:
            # A lane is for life, and so is a change, so only a new process shows how they come about.
            if self.residents[name].runtime.has_lane and self.chance(0.8 if self.residents[name].change else 0.5):
                self.renew(name)
        self.targets = [self.residents[name] for name in names]
        self.story.append("on " + " and ".join(map(str, self.targets)))
        count = self.dice.choices([1, 2, 3], [80, 15, 5])[0]
        tally["rounds with several collectors"] += count > 1
        runtimes = [target.runtime for target in self.targets]
        actors = [self.watch(self.choose_options(self.dice.choice(["attach", "attach", "serve"]), runtimes)) for _ in range(count)]
        victim = self.dice.choice(self.targets)
        feed = self.starve_target(victim) if self.chance(0.12) else None
        next(actors[0], None)
        actors += [self.kill(victim)] * self.chance(0.2) + [self.stop(victim)] * self.chance(0.15)
        while actors:
            actor = self.dice.choice(actors)
            if next(actor, "ended"):
                actors.remove(actor)
        if feed:
            feed()

    def flood(self, options, is_stopped):
        self.renew("c")
        self.targets = [target] = [self.residents["c"]]
        collector = self.start(options, ["--pid", target.pid], self.targets)
        collector.await_ready()
        self.work()
        self.tell("floods")
        collector.signal(SIGSTOP if is_stopped else SIGCONT)
        self.do(target, FLOOD)
        collector.signal(SIGCONT)
        self.work()
        collector.signal(SIGINT)
        self.finish(collector)
        self.await_orphans()
        target.require_untouched()
        self.renew("c")  # every later collector would have to copy its full lane

    def run(self):
        names = sorted(self.residents)
        (name,) = self.dice.choices(names, [1 if name.startswith("java") else 4 for name in names])
        runtime = self.residents[name].runtime
        options = self.choose_options("run", [runtime])
        options.attach = "auto"
        collector = self.start(options, ["--", *runtime.command], [], runtime.environment)
        target = Target(runtime, collector.process)
        ending = self.dice.choices(["early", "kill", "relay", "target", "late", "none"], [20, 20, 15, 15, 15, 15])[0]
        if ending == "early" or self.chance(0.2):
            self.into_the_attach(collector, is_busy=False)
            if ending == "early":
                self.tell("collectors sent SIGKILL during the attach", collector)
                collector.signal(SIGKILL)
            else:
                self.stop_for_a_while(collector, is_busy=False)
        if not target.await_ready():
            return self.never_started(collector, target)
        self.targets = collector.targets = [target]
        collector.was_ready = True
        collector.is_counting = ending != "early"
        collector.note(target, runtime.accounted(START_AND_END), is_whole=False)
        self.await_bridge(collector)
        if ending != "early" and self.chance(0.15):
            self.starve(collector)
        if self.chance(0.12):
            self.starve_target(target)
        self.work()
        if self.chance(0.2):
            self.stop_for_a_while(collector, is_busy=True)
        if ending == "kill":
            self.tell("collectors sent SIGKILL during the watch", collector)
            self.signal_amid_work(collector, SIGKILL, is_busy=True)
        if ending in ("early", "kill"):
            return self.outlive(collector, target)
        self.end_command(collector, target, ending)

    def never_started(self, collector, target):
        status = collector.reap()
        if SIGKILL not in collector.signals and not collector.is_refusal(status):
            raise Failure("crash", f"{target} did not start, and {collector} ended with status {status}")
        for pid in set(children_of(os.getpid())) - {resident.pid for resident in self.residents.values()}:
            if (status := reap(pid, target)) < 0:
                raise Failure("crash", f"{target} ended with status {status} before it was ready")
        target.require_end(0)

    def outlive(self, collector, target):
        collector.require_clean_end(collector.reap())
        self.work()
        self.await_orphans()
        target.require_untouched()
        target.retire()

    def end_command(self, collector, target, ending):
        number = {"relay": self.dice.choice(target.runtime.fatal_signals), "target": self.dice.choice([SIGKILL, SIGTERM])}.get(ending)
        if number:
            self.kill_amid_work(target, number, collector if ending == "relay" else target)
        else:
            target.process.stdin.close()
        if ending == "late":
            self.pass_time(0.02, is_busy=False)
            self.tell("collectors sent SIGKILL during the detach", collector)
            collector.signal(SIGKILL)
        status = collector.reap()
        has_finished = status != -SIGKILL and not collector.is_refusal(status)
        if has_finished:
            target.require_end(status, by=number)
        elif target.pid in children_of(os.getpid()):
            target.reap(by=number)
        target.is_alive = False
        collector.judge_files(has_finished)
