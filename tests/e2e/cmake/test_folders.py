"""The build keeps the collector's folders in layers, and the manual's diagram shows them all."""

import re

import pytest

from harness import ROOT, execute

PROJECT = """
cmake_minimum_required(VERSION 3.21)
project(layers CXX)
function(hookline_warnings)
endfunction()
include({root}/cmake/Unity.cmake)
include({root}/cmake/Folders.cmake)
set(collector_root ${{PROJECT_SOURCE_DIR}})
set(collector_folders bottom middle top)
add_library(collector_libraries INTERFACE)
target_include_directories(collector_libraries INTERFACE .)
add_library(hookline_collector STATIC)
foreach(path IN LISTS collector_folders)
  add_subdirectory(${{path}})
endforeach()
hookline_check_folders()
"""


@pytest.mark.parametrize(
    "bottom_uses, bottom_includes, error",
    [("", "bottom", None), ("", "top", "includes a file of top/"), ("USES top", "bottom", "uses itself")],
)
def test_a_cycle_or_an_include_from_above_fails_the_build(tmp_path, bottom_uses, bottom_includes, error):
    (tmp_path / "CMakeLists.txt").write_text(PROJECT.format(root=ROOT))
    for name, uses, includes in [("bottom", bottom_uses, bottom_includes), ("middle", "USES bottom", "bottom"), ("top", "USES middle", "bottom")]:
        (tmp_path / name).mkdir()
        (tmp_path / name / "CMakeLists.txt").write_text(f"hookline_folder({uses})\n")
        (tmp_path / name / "part.h").write_text("#pragma once\n")
        (tmp_path / name / "part.cpp").write_text(f'#include "{includes}/part.h"\n')
    result = execute("sh", "-c", "cmake -B build && cmake --build build", cwd=tmp_path, status=None)
    assert (result.returncode == 0) == (error is None), result.stderr
    assert (error or "") in " ".join(result.stderr.split())


def test_the_diagram_has_every_folder_of_the_collector_and_no_other():
    (diagram,) = re.findall(r"(?s)```text\n(.*?)```", (ROOT / "docs/internals/architecture.md").read_text())
    collector = ROOT / "collector"
    folders = [path.name for path in collector.rglob("*") if any(path.rglob("CMakeLists.txt"))]
    assert sorted(re.findall(r"(\w+)/", diagram)) == sorted(folders)
