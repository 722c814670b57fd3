"""However the target was built, hookline, bpftrace and a listener give one exact count."""

import itertools
import platform
import shutil
from pathlib import Path

import pytest

from harness import INCLUDES, NO_LOSS, PROGRAMS,  RUNTIME, account_in, bpftrace, execute, maps_in, need

FACTORS = [
    ["gcc", "clang"],
    ["-O0", "-O2", "-O2 -flto", "-O2 -flto=thin"],
    ["bfd", "gold", "lld"],
    ["-pie", "-no-pie", "-static"],
    ["", "-Wl,--gc-sections"],
    ["", "-Wl,--icf=safe", "-Wl,--icf=all"],
    ["", "stripped"],
]
OWN_TICKS = {"main": 1000, "inline": 2000, "c": 1000}
FOREIGN = ["--adapter", PROGRAMS / "foreign.toml"]


def toolchain_supports(case):
    compiler, level, linker, mode, _, folding, _ = case
    if compiler == "gcc" and ("thin" in level or ("lto" in level and linker == "lld")):
        return False
    # gold's --icf=all breaks a static glibc, with or without hooks.
    return not (folding and linker == "bfd") and (linker, mode, folding) != ("gold", "-static", "-Wl,--icf=all")


def pairwise_cases():
    """Greedily picks cases until every pair of values that can be built has been."""
    pairs = {case: set(itertools.combinations(enumerate(case), 2)) for case in itertools.product(*FACTORS) if toolchain_supports(case)}
    uncovered = set().union(*pairs.values())
    while uncovered:
        best = max(pairs, key=lambda case: len(pairs[case] & uncovered))
        uncovered -= pairs[best]
        yield best


def build_ticks(folder, compiler, compile_flags, link_flags):
    cxx = {"gcc": "g++", "clang": "clang++"}[compiler]
    flags = [*compile_flags, "-ffunction-sections", "-fdata-sections", *INCLUDES]
    execute(compiler, *flags, "-c", PROGRAMS / "tick_in_c.c", "-o", folder / "c.o")
    sources = [PROGRAMS / "tick_main.cpp", PROGRAMS / "tick_other.cpp", folder / "c.o"]
    execute(cxx, "-std=c++17", *flags, *sources, *RUNTIME, *link_flags, "-o", folder / "ticks")
    return folder / "ticks"


@pytest.mark.parametrize("case", list(pairwise_cases()), ids=lambda case: " ".join(filter(None, case)))
def test_every_toolchain_gives_the_same_count(hookline, tmp_path, case):
    compiler, level, linker, mode, collecting, folding, stripped = case
    need(compiler, f"ld.{linker}")
    compile_flags = [*level.split(), "-fPIE" if mode == "-pie" else "-fno-PIE"]
    program = build_ticks(tmp_path, compiler, compile_flags, filter(None, [f"-fuse-ld={linker}", mode, collecting, folding]))
    if stripped:
        execute("strip", program)

    report = hookline.run(program)
    assert report.by_label("build.tick", "origin") == OWN_TICKS
    assert (report.count("build.twin_a"), report.count("build.twin_b")) == (1, 2)
    assert (report.lost, report.codes, report.stdout) == (NO_LOSS, set(), "heard: 4000\n")

    probe = f"usdt:{program}:build"
    output = bpftrace(f"{probe}:tick {{ @[str(arg0, arg1)] = count(); }} {probe}:twin_b {{ @b = count(); }}", program)
    assert maps_in(output) == {**{f"[{origin}]": count for origin, count in OWN_TICKS.items()}, "b": 2}
    assert account_in(output) == {"heard": 4000}


@pytest.mark.parametrize("compiler, linker", [("gcc", "bfd"), ("gcc", "lld"), ("clang", "gold"), ("clang", "lld")])
def test_one_hook_in_many_modules_has_one_total(each_backend, tmp_path, compiler, linker):
    link = [f"-fuse-ld={linker}", "-Wl,--gc-sections"]
    for origin in ("library", "plugin"):
        flags = ["-O2", "-shared", "-fPIC", "-fvisibility=hidden", f'-DORIGIN="{origin}"', *link, *INCLUDES]
        execute(compiler, *flags, PROGRAMS / "tick_module.c", "-o", tmp_path / f"{origin}.so")
    program = build_ticks(tmp_path, compiler, ["-O2", "-DWITH_MODULES"], [*link, tmp_path / "library.so"])

    report = each_backend.run(program, tmp_path / "plugin.so")
    assert report.by_label("build.tick", "origin") == {**OWN_TICKS, "library": 1000, "plugin": 1000}
    assert (len(report.processes), report.codes, report.stdout) == (1, set(), "heard: 6000\n")


def test_every_site_of_a_foreign_probe_counts(each_backend, build):
    report = each_backend.run(build("foreign.c"), options=FOREIGN)
    assert report.by_label("foreign.inlined", "number") == {"one": 100, "2": 50, "3": 50, "100": 100}
    assert report.row("foreign.inlined", number="100")["sums"] == {"total": 10_000}
    assert (report.count("foreign.large"), report.count("foreign.own"), report.count("beside.sdt")) == (150, 200, 100)
    assert {process["runtime"] for process in report.processes} == {"foreign", "hookline"}


@pytest.mark.parametrize("flags, symbol_is_known", [((), True), (("-s",), False)])
def test_an_argument_form_gives_the_right_value_or_a_notice(hookline, build, flags, symbol_is_known):
    if platform.machine() != "x86_64":
        pytest.skip("x86-64 only")
    report = hookline.run(build("foreign.c", *flags), options=FOREIGN)
    values = ["-33", "44", "-2", "5", "11", *["77"] * symbol_is_known]
    assert report.by_label("foreign.form", "value") == dict.fromkeys(values, 1)
    assert "8@%xmm0" in report.notice("site_skipped")
    assert ("named_values" in report.notice("site_skipped")) != symbol_is_known


def test_a_foreign_string_is_read_from_untouched_pages_or_counted_as_unreadable(each_backend, build, tmp_path):
    (tmp_path / "text").write_bytes(bytes(65532) + b"untouched\0")
    report = each_backend.run(build("foreign.c"), tmp_path / "text", options=FOREIGN)
    assert report.by_label("foreign.text", "text") == {"untouched": 1, "": 2, "x" * 64: 1}
    assert report.lost["unreadable_string"] == 1


def test_a_hook_touches_its_string_for_any_tracer(root, build, tmp_path):
    (tmp_path / "text").write_bytes(b"untouched\0")
    program = build("cases.c")
    output = bpftrace(f"usdt:{program}:app:tick {{ @[str(arg0)] = count(); }}", program, "untouched", tmp_path / "text")
    assert maps_in(output) == {"[untouched]": 1}


def test_a_foreign_binary_with_shared_pages_is_counted_and_gets_a_notice(each_backend, build):
    need("ld.lld")
    report = each_backend.run(build("foreign.c", "-DHOOKLINE_DISABLE", "-fuse-ld=lld"), options=FOREIGN)
    assert report.count("foreign.inlined") == 300
    assert "separate-loadable-segments" in report.notice("shared_page")


def test_the_advice_for_shared_pages_cures_them(hookline, build):
    need("ld.lld")
    program = build("foreign.c", "-DHOOKLINE_DISABLE", "-fuse-ld=lld", "-Wl,-z,separate-loadable-segments")
    assert "shared_page" not in hookline.run(program, options=FOREIGN).codes
