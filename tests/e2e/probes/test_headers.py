"""What the hook headers compile to. These tests need no privileges."""

import json
import platform
import re

import pytest

from harness import HOOKLINE, INCLUDES, PROGRAMS, ROOT, RUNTIME, RUNTIME_BUILD_TIMEOUT, execute, need, need_32_bits

STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Wundef", "-Werror"]
OLDEST = ["gcc -std=c99", "clang -std=c99", "g++ -xc++ -std=c++14", "clang++ -xc++ -std=c++14"]
COMPILERS = ["gcc -std=c11", "clang -std=c11", "g++ -xc++ -std=c++17", "clang++ -xc++ -std=c++17", "g++ -xc++ -std=c++20"]
ARM64 = ["aarch64-linux-gnu-gcc -std=c11", "clang++ --target=aarch64-linux-gnu -xc++ -std=c++17"]


def compile_text(compiler, text, *flags, status=0):
    source = f"#include <hookline/vm.h>\n{text}\n"
    return execute(*compiler.split(), *INCLUDES, *flags, "-", input=source, status=status)


def probes_of(path):
    (listed,) = json.loads(execute(HOOKLINE, "list", "--json", path).stdout)["files"]
    assert listed["notices"] == [] or not listed["probes"]
    return {f"{probe['provider']}:{probe['name']}": probe for probe in listed["probes"]}


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("level", ["-O0", "-Og", "-O2"])
def test_every_form_compiles_clean_links_nothing_and_evaluates_nothing(compiler, level, tmp_path):
    execute(*compiler.split(), level, *STRICT, *INCLUDES, PROGRAMS / "every_form.c", "-o", tmp_path / "a")
    execute(tmp_path / "a", status=0)
    probes = probes_of(tmp_path / "a")
    assert {probe["sites"] for probe in probes.values()} == {1}
    assert "form:only_tested" in probes
    assert not {"form:never_fired", "vm:class_load"} & set(probes)
    assert [field["type"] for field in probes["form:numbers"]["fields"]] == ["i8", "u16", "i32", "u64", "bool", "u32"]


@pytest.mark.parametrize("compiler", [*OLDEST, "musl-gcc -std=c99", "musl-gcc -std=c99 -static"])
def test_c99_and_cxx14_and_musl_give_the_same_probes(compiler, build, tmp_path):
    need(compiler.split()[0])
    execute(*compiler.split(), *STRICT, *INCLUDES, PROGRAMS / "every_form.c", "-o", tmp_path / "a")
    execute(tmp_path / "a", status=0)
    assert probes_of(tmp_path / "a") == probes_of(build("every_form.c"))


@pytest.mark.parametrize("compiler", OLDEST)
def test_hooks_and_the_c_api_compile_clean_on_32_bits(compiler, tmp_path):
    need_32_bits()
    headers = ["-include", "hookline/c_api.h", "-include", "hookline/meta.h"]
    execute(*compiler.split(), "-m32", *STRICT, *INCLUDES, *headers, PROGRAMS / "every_form.c", "-o", tmp_path / "a")
    execute(tmp_path / "a", status=0)


def test_a_string_of_cxx14_reaches_a_listener_of_cxx17(tmp_path):
    old = '#include <string>\nvoid load() { HOOKLINE_FIRE(vm_class_load, std::string{"Long"} + "Name"); HOOKLINE_FIRE(vm_class_load, "Short"); }'
    compile_text(OLDEST[2], old, *STRICT, "-c", "-o", tmp_path / "old.o")
    new = """#include <hookline/registry.h>
      #include <cstdio>
      void load();
      int main() {
        auto binding = hookline::listen<vm_class_load>([](const auto& event) { printf("%.*s ", int(event.name.size()), event.name.data()); });
        load();
        HOOKLINE_FIRE(vm_class_load, "Own");
      }"""
    compile_text("g++ -std=c++17", new, tmp_path / "old.o", "-o", tmp_path / "a", "-Wl,--whole-archive", *RUNTIME, "-Wl,--no-whole-archive", "-xc++")
    assert execute(tmp_path / "a").stdout == "LongName Short Own "


@pytest.mark.parametrize("compiler", [*OLDEST[:3], COMPILERS[3]])
@pytest.mark.parametrize("switch", ["-DHOOKLINE_DISABLE", "-U__linux__"])
def test_hooks_compile_away_when_disabled_and_without_usdt(compiler, switch, tmp_path):
    execute(*compiler.split(), switch, "-O2", *STRICT, *INCLUDES, PROGRAMS / "every_form.c", "-o", tmp_path / "a")
    execute(tmp_path / "a", status=0)
    assert b"hookline" not in (tmp_path / "a").read_bytes()


@pytest.mark.parametrize("compiler", COMPILERS[:2])
def test_intel_syntax_gives_the_same_probes(compiler, build, tmp_path):
    if platform.machine() != "x86_64":
        pytest.skip("x86-64 only")
    execute(*compiler.split(), "-masm=intel", *INCLUDES, PROGRAMS / "every_form.c", "-o", tmp_path / "a")
    assert probes_of(tmp_path / "a") == probes_of(build("every_form.c"))


@pytest.mark.parametrize("compiler", ARM64)
def test_arm64_has_the_same_probes_in_its_own_registers(compiler, build, tmp_path):
    need("aarch64-linux-gnu-g++", "qemu-aarch64")
    execute(*compiler.split(), "-O2", "-static", *STRICT, *INCLUDES, PROGRAMS / "every_form.c", "-o", tmp_path / "a")
    execute("qemu-aarch64", tmp_path / "a", status=0)
    assert probes_of(build("every_form.c")).items() <= probes_of(tmp_path / "a").items()
    assert "8@x7 8@[sp] 8@[sp, 8] -8@[sp, 16] -8@[sp, 24]" in execute("readelf", "-n", tmp_path / "a").stdout


def test_a_listener_on_arm64_hears_the_program_and_its_modules(tmp_path):
    need("aarch64-linux-gnu-g++", "qemu-aarch64")
    for name in ("library.so", "plugin.so"):
        execute("aarch64-linux-gnu-gcc", "-shared", "-fPIC", *INCLUDES, PROGRAMS / "tick_module.c", "-o", tmp_path / name)
    sources = " ".join(str(PROGRAMS / f"tick_{name}") for name in ("main.cpp", "other.cpp", "in_c.c"))
    (tmp_path / "CMakeLists.txt").write_text(
        f"""cmake_minimum_required(VERSION 3.21)
        project(user LANGUAGES C CXX)
        add_subdirectory({ROOT} hookline)
        add_executable(a {sources})
        target_compile_definitions(a PRIVATE WITH_MODULES)
        target_link_libraries(a PRIVATE hookline::runtime {tmp_path}/library.so)"""
    )
    execute("cmake", "-S", tmp_path, "-B", tmp_path / "out", "--toolchain", ROOT / "cmake/arm64.cmake")
    execute("cmake", "--build", tmp_path / "out", timeout=RUNTIME_BUILD_TIMEOUT)
    output = execute("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", tmp_path / "out/a", tmp_path / "plugin.so").stdout
    assert output == "heard: 6000\n"


@pytest.mark.parametrize("compiler", ["gcc -xc", "clang -xc", "g++ -xc++", "clang++ -xc++ -std=c++17"])
@pytest.mark.parametrize("use", ["HOOKLINE_FIRE(vm_class_load, costly())", "HOOKLINE_SCOPE(vm_gc, costly())"])
def test_a_hook_that_is_off_is_a_compare_and_a_branch(compiler, use, tmp_path):
    if platform.machine() != "x86_64":
        pytest.skip("x86-64 only")
    text = f"hookline_str costly(void);\nvoid hot(void) {{ {use}; }}"
    compile_text(compiler, text, "-O2", "-fPIC", "-fstack-protector-strong", "-c", "-o", tmp_path / "a.o")
    listing = execute("objdump", "-d", "--no-show-raw-insn", "-j", ".text", tmp_path / "a.o").stdout
    instructions = re.findall(r"^ +[0-9a-f]+:\t(\w+)", listing[re.search(r"<(_Z3)?hotv?>:", listing).start() :], re.MULTILINE)
    # clang gives any function that may call another a frame.
    frame = ("push", "pop") if "clang" in compiler else ()
    assert [name for name in instructions[: instructions.index("ret")] if name not in frame] == ["cmpq", "jne"]


@pytest.mark.parametrize("compiler", COMPILERS[2:4])
def test_a_declaration_may_stand_in_any_namespace_and_linkage(compiler, tmp_path):
    text = """
      #include <string>
      #include <unistd.h>
      HOOKLINE_HOOK(io, read, (int, read));
      extern "C" { HOOKLINE_SPAN(c, wrapped, (int, end)); }
      namespace { HOOKLINE_HOOK(own, unused); HOOKLINE_SPAN(own, hidden, (std::string_view, text)); }
      template <typename Span> void generic() { HOOKLINE_SCOPE(Span, std::string{"text"}); }
      int main() { HOOKLINE_FIRE(io_read, 1); HOOKLINE_SCOPE(wrapped, 1); generic<hidden>(); }"""
    flags = ["-Wold-style-cast", "-fno-exceptions", "-fno-rtti", "-o", tmp_path / "a"]
    compile_text(compiler, text, *STRICT, *flags)
    assert set(probes_of(tmp_path / "a")) == {"io:read", "c:wrapped_begin", "c:wrapped_end", "own:hidden_begin", "own:hidden_end"}


def test_a_module_may_end_a_span_that_another_began(tmp_path):
    text = "void finish(hookline_token token) { HOOKLINE_END(vm_gc, token); }"
    compile_text("gcc -xc -std=c11", text, "-O2", "-fno-toplevel-reorder", "-shared", "-fPIC", "-o", tmp_path / "a.so")
    assert set(probes_of(tmp_path / "a.so")) == {"vm:gc_begin", "vm:gc_end"}


@pytest.mark.parametrize("compiler", ["gcc -xc", "clang -xc", "g++ -xc++", "clang++ -xc++ -std=c++17"])
def test_a_hook_that_is_only_declared_leaves_nothing_even_without_optimisation(compiler, tmp_path):
    compile_text(compiler, "", "-O0", "-c", "-o", tmp_path / "a.o")
    assert b"hookline" not in (tmp_path / "a.o").read_bytes() and b"class_load" not in (tmp_path / "a.o").read_bytes()
