"""A project outside the checkout builds against hookline in each way, and its hooks are counted."""

import shutil

import pytest

from harness import BUILD, ROOT, RUNTIME_BUILD_TIMEOUT, execute, need

# What only the collector and the tests need. A user's build must not go looking for any of it.
WITHOUT_TOOLS = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("PkgConfig", "GTest", "fmt", "benchmark")]
PROJECTS = {
    "CXX": ("shop/shop.cpp", "shop.order_placed", 1000),
    "C": ("tiny_vm/tiny_vm.c", "class_load", 2),
}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Installed in one place and used from another, as a tarball would be."""
    folder = tmp_path_factory.mktemp("installed")
    execute("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def git_url(tmp_path_factory):
    """The working tree as a repository, so that changes count before they are committed."""
    need("git")
    folder = tmp_path_factory.mktemp("repository") / "hookline"
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".*", "build", "build-*"))
    for step in (["init", "-b", "main"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "Copy"]):
        execute("git", *step, cwd=folder)
    return f"file://{folder}"


def check_project(hookline, folder, language, dependency, target, *flags):
    source, event, count = PROJECTS[language]
    name = shutil.copy(ROOT / "examples" / source, folder)
    (folder / "CMakeLists.txt").write_text(
        f"""cmake_minimum_required(VERSION 3.21)
        project(user LANGUAGES {language})
        {dependency}
        add_executable(user {name})
        target_link_libraries(user PRIVATE hookline::{target})"""
    )
    execute("cmake", "-S", folder, "-B", folder / "out", *WITHOUT_TOOLS, *flags)
    execute("cmake", "--build", folder / "out", "--parallel", "2", timeout=RUNTIME_BUILD_TIMEOUT)
    assert hookline.run(folder / "out/user").count(event) == count


@pytest.mark.parametrize("language, target", [("CXX", "runtime"), ("CXX", "runtime_shared"), ("C", "probes"), ("C", "runtime")])
def test_find_package(hookline, prefix, tmp_path, language, target):
    flags = [f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_CXX_COMPILER=clang++"]
    check_project(hookline, tmp_path, language, "find_package(hookline 0.1 REQUIRED)", target, *flags)


@pytest.mark.parametrize("language, target", [("CXX", "runtime"), ("C", "probes")])
def test_fetch_content(hookline, git_url, tmp_path, language, target):
    dependency = f"""include(FetchContent)
        FetchContent_Declare(hookline GIT_REPOSITORY {git_url} GIT_TAG main)
        FetchContent_MakeAvailable(hookline)"""
    check_project(hookline, tmp_path, language, dependency, target)
    built = {path.name for pattern in ("*.a", "*.so*") for path in (tmp_path / "out/_deps/hookline-build").rglob(pattern)}
    assert built == ({"libhookline.a"} if target == "runtime" else set())


def test_pkg_config_and_the_installed_command(root, prefix, tmp_path):
    (folder,) = prefix.glob("**/pkgconfig")
    flags = execute("pkg-config", "--cflags", "--libs", "hookline", env={"PKG_CONFIG_PATH": str(folder)}).stdout.split()
    execute("g++", ROOT / "examples/shop/shop.cpp", *flags, "-o", tmp_path / "shop")
    result = execute(prefix / "bin/hookline", "run", "--", tmp_path / "shop", 1234)
    assert "heard 1234" in result.stdout and "1,234" in result.stderr


def test_the_installed_test_helpers_and_log_agent(prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        f"""cmake_minimum_required(VERSION 3.21)
        project(user LANGUAGES CXX)
        find_package(hookline REQUIRED)
        find_package(GTest REQUIRED)
        add_executable(user {shutil.copy(ROOT / "examples/recorder/heap_test.cpp", tmp_path)})
        target_link_libraries(user PRIVATE hookline::testing GTest::gtest_main)"""
    )
    execute("cmake", "-S", tmp_path, "-B", tmp_path / "out", f"-DCMAKE_PREFIX_PATH={prefix}")
    execute("cmake", "--build", tmp_path / "out")
    (agent,) = prefix.glob("**/hookline/hookline-log.so")
    result = execute(tmp_path / "out/user", env={"HOOKLINE_AGENTS": f"{agent}=vm::gc::end"})
    assert "[  PASSED  ] 2 tests." in result.stdout
    assert '"event":"vm::gc::end","fields":{"freed_bytes":32}' in result.stderr


def test_the_installed_lua_host_and_coverage_agent(prefix, tmp_path):
    (tmp_path / "a.lua").write_text("for round = 1, 3 do\n  print(round)\nend\n")
    (agent,) = prefix.glob("**/hookline/hookline-coverage.so")
    result = execute(prefix / "bin/hookline-lua", tmp_path / "a.lua", env={"HOOKLINE_AGENTS": f"{agent}=file={tmp_path}/a.info"})
    assert result.stdout == "1\n2\n3\n" and "DA:2,3\n" in (tmp_path / "a.info").read_text()
