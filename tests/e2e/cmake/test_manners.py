"""hookline fits into a project that has no C++ compiler, another architecture or a package of its own."""

import pytest

from harness import BUILD, ROOT, execute, need, need_32_bits

LIBRARY = """#include <hookline/vm.h>
int run(void) {
  HOOKLINE_SCOPE(vm_method, hookline_symbol_of("run"));
  return HOOKLINE_ACTIVE;
}"""
LIST_TARGETS = """foreach(name probes lane runtime)
  if(TARGET hookline::${name})
    file(APPEND ${CMAKE_BINARY_DIR}/targets "${name} ")
  endif()
endforeach()"""
NO_CXX = "-DCMAKE_CXX_COMPILER=/no/such/compiler"


def configure(folder, text, *flags, language="C", status=0):
    folder.mkdir(exist_ok=True)
    (folder / "run.c").write_text(LIBRARY)
    (folder / "main.c").write_text("int run(void);\nint main(void) { return run(); }")
    (folder / "CMakeLists.txt").write_text(f"cmake_minimum_required(VERSION 3.21)\nproject(user {language})\n{text}\n{LIST_TARGETS}")
    return execute("cmake", "-S", folder, "-B", folder / "out", *flags, status=status)


def build(folder, text, *flags, language="C"):
    """Returns the targets that the project was given."""
    configure(folder, text, *flags, language=language)
    execute("cmake", "--build", folder / "out")
    return (folder / "out/targets").read_text().split()


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    execute("cmake", "--install", BUILD, "--prefix", folder, "--component", "development")
    execute("cmake", "--install", BUILD, "--prefix", folder, "--component", "library")
    return folder


def test_a_32_bit_project_without_cxx_builds_the_lane_and_nothing_else(tmp_path):
    need_32_bits()
    text = f"add_subdirectory({ROOT} hookline)\nadd_executable(user main.c run.c)\ntarget_link_libraries(user PRIVATE hookline::lane)"
    assert build(tmp_path, text, NO_CXX, "-DCMAKE_C_FLAGS=-m32", "-DHOOKLINE_WERROR=ON") == ["probes", "lane"]
    assert [path.name for path in (tmp_path / "out/hookline").rglob("*.o")] == ["alone.c.o"]
    execute(tmp_path / "out/user", status=0)


@pytest.mark.parametrize("installs_hookline", [False, True])
def test_a_project_exports_a_library_that_links_the_lane(prefix, tmp_path, installs_hookline):
    text = f"""add_subdirectory({ROOT} hookline)
      add_library(vm STATIC run.c)
      target_link_libraries(vm PUBLIC hookline::lane)
      install(TARGETS vm EXPORT vm)
      install(EXPORT vm DESTINATION lib/cmake/vm FILE vmConfig.cmake)
      export(EXPORT vm FILE vm.cmake)"""
    build(tmp_path / "vm", text, NO_CXX, f"-DHOOKLINE_INSTALL={installs_hookline}")
    execute("cmake", "--install", tmp_path / "vm/out", "--prefix", tmp_path / "own")
    assert bool(list((tmp_path / "own").rglob("*hookline*"))) == installs_hookline

    text = "find_package(hookline REQUIRED)\nfind_package(vm REQUIRED)\nadd_executable(user main.c)\ntarget_link_libraries(user PRIVATE vm)"
    build(tmp_path / "user", text, f"-DCMAKE_PREFIX_PATH={tmp_path}/own;{'' if installs_hookline else prefix}")
    execute(tmp_path / "user/out/user", status=1)


def test_a_project_exports_libraries_that_link_the_other_targets(tmp_path):
    text = f"""add_subdirectory({ROOT} hookline)
      add_library(vm STATIC run.c)
      target_link_libraries(vm PUBLIC hookline::probes PRIVATE hookline::runtime hookline::runtime_shared hookline::testing)
      install(TARGETS vm EXPORT vm)
      install(EXPORT vm DESTINATION lib/cmake/vm)"""
    configure(tmp_path, text)
    (exported,) = (tmp_path / "out").rglob("vm.cmake")
    assert "hookline::probes;\\$<LINK_ONLY:hookline::runtime>" in exported.read_text()


@pytest.mark.parametrize("compiler, flags", [("gcc", "-m32"), ("aarch64-linux-gnu-gcc", ""), ("musl-gcc", "")])
def test_find_package_gives_another_platform_the_headers_alone(prefix, tmp_path, compiler, flags):
    need(compiler)
    if flags:
        need_32_bits()
    settings = [f"-DCMAKE_C_COMPILER={compiler}", f"-DCMAKE_C_FLAGS={flags}", f"-Dhookline_DIR={prefix}/share/cmake/hookline"]
    text = "add_executable(user main.c run.c)\ntarget_link_libraries(user PRIVATE hookline::probes)"
    assert build(tmp_path, f"find_package(hookline 0.1 REQUIRED)\n{text}", *settings) == ["probes"]
    refusal = configure(tmp_path, "find_package(hookline REQUIRED COMPONENTS lane)", status=1).stderr
    assert "There is no hookline::lane for Linux-" in " ".join(refusal.split())


def test_a_project_that_chose_cxx14_keeps_it(prefix, tmp_path):
    (tmp_path / "old.cpp").write_text(f'{LIBRARY}\nstatic_assert(__cplusplus == 201402, "C++14");')
    text = "find_package(hookline REQUIRED)\nadd_library(old old.cpp)\ntarget_link_libraries(old PRIVATE hookline::probes)"
    assert build(tmp_path, text, f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_CXX_STANDARD=14", language="CXX") == ["probes", "lane", "runtime"]
