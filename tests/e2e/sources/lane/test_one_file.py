"""<hookline.h> in other people's builds, and names that come and go."""

import re
import shutil

import pytest

from harness import INCLUDES, NO_LOSS, PROGRAMS, ROOT, RUNTIME, account_in, execute, need
from harness.lane import METHODS, paths_of

STRICT = ["-Wall", "-Wextra", "-pedantic", "-Wconversion", "-Wshadow", "-Wundef", "-Wcast-qual", "-Werror", "-Wl,--fatal-warnings"]
# It comes after the headers of libc, in a file that has names of its own.
PROGRAM = """
#include <stdio.h>
#include <string.h>
#define HOOKLINE_IMPLEMENTATION
static int thread, frame, path;
#include "hookline.h"

int main(void) {
  const char* name = hookline_intern("work and more", 4);
  for (thread = 0; thread < 100000; ++thread) {
    HOOKLINE_SCOPE(vm_method, hookline_symbol_of(name));
  }
  printf("%s %d\\n", name, name == hookline_intern("work", 4));
  hookline_retire(name);
  return frame + path + (strcmp(name, "work") != 0);
}
"""


@pytest.fixture
def compiled(public_folder, request):
    """In a folder that has nothing of hookline's but the one file."""

    def compiled(compiler, *libraries):
        need(compiler.split()[0])
        folder = public_folder / re.sub(r"\W", "_", request.node.name)
        folder.mkdir()
        shutil.copy(ROOT / "probes/include/hookline.h", folder)
        (folder / "program.c").write_text(PROGRAM)
        execute(*compiler.split(), *STRICT, "program.c", "-xnone", *libraries, "-o", "program", cwd=folder)
        return folder / "program"

    return compiled


def libraries_of(program):
    return re.findall(r"NEEDED.*\[(\w+)", execute("readelf", "-d", program).stdout)


@pytest.mark.parametrize(
    "compiler, libraries",
    [
        ("gcc -std=c99 -O2 -flto -Wl,--gc-sections", ["libc"]),
        ("gcc -std=c99 -O0 -static", []),
        ("musl-gcc -std=c99 -O1", ["libc"]),
        ("musl-gcc -std=c11 -O2 -static", []),
        ("clang++ -xc++ -std=c++14 -Os -Wold-style-cast -nostdlib++ -fno-exceptions -Wl,--as-needed", ["libc"]),
    ],
)
def test_the_one_file_needs_only_libc_and_counts_and_times_in_the_lane(hookline, nobody, compiled, compiler, libraries):
    program = compiled(compiler)
    assert libraries_of(program) == libraries
    for report in hookline.run(program, options=METHODS), nobody.run(program, options=METHODS):
        row = report.row("method", method="work")
        assert (report.stdout, row["count"], row["path"], report.lost) == ("work 1\n", 100_000, "lane", NO_LOSS)
        assert row["timed_fraction"] > 0 and "lane_untimed" not in report.codes


def test_with_hooks_disabled_it_still_interns(compiled):
    program = compiled("gcc -std=c99 -DHOOKLINE_DISABLE")
    assert execute(program).stdout == "work 1\n" and b"hookline_sites" not in program.read_bytes()


def test_beside_the_registry_there_is_still_one_lane(hookline, compiled):
    program = compiled("gcc", "-Wl,--undefined=hookline_error_text", *RUNTIME, "-lstdc++")
    assert execute("readelf", "-p", ".note.hookline.lane", program).stdout.count("hookline\n") == 1
    report = hookline.run(program, options=METHODS)
    assert (report.stdout, report.count("method"), paths_of(report)) == ("work 1\n", 100_000, {"lane"})


def test_the_file_says_its_version_and_licence_first():
    version = re.search(r"project\(hookline VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
    top = (ROOT / "probes/include/hookline.h").read_text().splitlines()[:4]
    assert f"version {version}" in top[0] and " * SPDX-License-Identifier: Apache-2.0 OR MIT" in top


def test_names_that_come_and_go_keep_their_counts_and_take_no_more_memory(hookline, busy_runtime):
    report = hookline.run(busy_runtime, "churn 200000 50", options=METHODS)
    assert report.by_label("method", "method") == {f"function {number}": 2 * 2 * 2 * 4000 for number in range(50)}
    assert (paths_of(report), report.lost) == ({"lane"}, NO_LOSS) and account_in(report.stdout)["growth"] < 512


def test_a_retired_copy_is_freed(busy_runtime):
    assert account_in(execute(busy_runtime, "churn 200000 100000").stdout)["growth"] < 512


def test_many_addresses_of_one_name_take_no_quadratic_time(hookline, busy_runtime):
    report = hookline.run("prlimit", "--cpu=20", busy_runtime, "namesakes 300000", options=METHODS)
    assert report.by_label("method", "method") == {"anonymous": 600_000}


def test_many_names_at_one_address_take_no_quadratic_time(hookline, busy_runtime):
    report = hookline.run("prlimit", "--cpu=20", busy_runtime, "one_address 90000", options=[*METHODS, "--max-rows", 100_000])
    assert set(report.by_label("method", "method").values()) == {3} and report.count("method") == 270_000


def test_a_fork_does_not_deadlock_with_a_thread_that_interns_under_the_runtimes_lock(busy_runtime):
    execute("timeout", "60", busy_runtime, "forks 200", status=0)


def test_a_name_is_retired_for_every_thread(hookline, busy_runtime):
    assert hookline.run(busy_runtime, "rename_under_threads", options=METHODS).by_label("method", "method") == {"before": 3000, "after": 3000}


def test_a_name_is_retired_in_every_copy_of_the_lane(hookline, tmp_path):
    execute("gcc", "-fPIC", "-c", *INCLUDES, PROGRAMS / "implementation.c", cwd=tmp_path)
    sources = [*INCLUDES, PROGRAMS / "own_copy.c", "implementation.o"]
    execute("gcc", "-shared", "-fPIC", "-Wl,-Bsymbolic-functions,--export-dynamic-symbol=hookline_module_loaded", *sources, "-o", "library.so", cwd=tmp_path)
    execute("gcc", "-DAS_PROGRAM", *sources, tmp_path / "library.so", "-o", "program", cwd=tmp_path)
    report = hookline.run(tmp_path / "program", options=["--folded", "-"])
    assert [line.rsplit(" ", 1)[0] for line in report.stdout.splitlines()] == ["main", "main;name 0", "main;name 1"]
    assert report.by_label("method", "method") == {"main": 1, "name 0": 1000, "name 1": 1000}
