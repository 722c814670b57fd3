"""The examples in the README and the docs compile and run, and the pages list what the code does."""

import os
import re
import shlex

import pytest

from harness import BUILD, HOOKLINE, INCLUDES, ROOT, RUNTIME, execute, maps_in, need

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(*languages):
    return [
        pytest.param(language, text, id=f"{page.stem}-{language}")
        for page in PAGES
        for language, text in re.findall(r"^```(\w[\w ]*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
        if language in languages
    ]


@pytest.mark.parametrize("language, text", blocks("c", "cpp"))
def test_a_program_compiles_clean_and_its_hooks_are_counted(hookline, tmp_path, language, text):
    (tmp_path / f"example.{language}").write_text(text)
    compiler, libraries = (["gcc", "-std=c11"], []) if language == "c" else (["g++", "-std=c++17"], RUNTIME)
    flags = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", *INCLUDES]
    execute(*compiler, *flags, tmp_path / f"example.{language}", *libraries, "-o", tmp_path / "example")
    (process,) = hookline.run(tmp_path / "example").processes
    assert {row["count"] for row in process["events"] if not row["name"].startswith("registry.")} == {1}


@pytest.mark.parametrize("language, text", blocks("toml"))
def test_an_adapter_is_accepted(hookline, tmp_path, language, text):
    (tmp_path / "adapter.toml").write_text(text)
    source = "int main() { for (int i = 0; i < 25; ++i) try { throw i; } catch (int) {} }"
    execute("g++", "-xc++", "-", "-o", tmp_path / "throws", input=source)
    report = hookline.run(tmp_path / "throws", options=["--adapter", tmp_path / "adapter.toml"])
    expected = 25 if "libstdcxx" in text else 0
    assert (report.count("exception"), report.count("cxx.unwinding"), report.lost["unpaired"]) == (expected, expected, 0)


@pytest.mark.alone
def test_the_bpftrace_line_counts(root):
    need("bpftrace")
    (line,) = re.findall(r"^bpftrace .*", (ROOT / "docs/embedding/hooks.md").read_text(), re.MULTILINE)
    words = shlex.split(line.replace("build/bin", str(HOOKLINE.parent)))
    assert sum(maps_in(execute(*words).stdout).values()) == 1000


@pytest.mark.parametrize("guide", ["tutorial.md", "one-file.md"])
def test_a_guide_can_be_followed(root, tmp_path, guide):
    """Its files are named by their first lines. Its commands print what it shows, where … is any text."""
    need("bpftrace", "genhtml", "pkg-config")
    prefix = tmp_path / "prefix"
    execute("cmake", "--install", BUILD, "--prefix", prefix)
    env = {"P": str(prefix), "PATH": f"{HOOKLINE.parent}:{os.environ['PATH']}", "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}
    steps = re.findall(r"^```(\w+) guide\n(.*?)^```", (ROOT / "docs/embedding" / guide).read_text(), re.MULTILINE | re.DOTALL)
    assert steps
    for language, text in steps:
        if language != "console":
            (tmp_path / text.split()[1]).write_text(text)
            continue
        for step in re.split(r"^\$ ", text.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
            command, *shown = step.splitlines()
            strict = re.sub(r"^cc ", "cc -Wall -Wextra -Wpedantic -Werror ", command)
            output = execute("sh", "-c", f"{strict} 2>&1", cwd=tmp_path, env=env).stdout
            for line in shown:
                pattern = r" +".join(map(re.escape, line.split())).replace("…", ".*")
                assert re.search(rf"^ *{pattern}( |$)", output, re.MULTILINE), f"{command}\n{output}"


def test_every_option_is_documented():
    page = (ROOT / "docs/reference/commands.md").read_text() + (ROOT / "docs/guides/top.md").read_text()
    for command in ("run", "attach", "serve", "top", "report", "script", "list", "doctor"):
        options = set(re.findall(r"--[a-z][a-z-]+", execute(HOOKLINE, command, "--help").stdout)) - {"--help"}
        assert options and not [option for option in options if option not in page]


def prose(page):
    """The page without its code blocks, whose lines can look like headings or links."""
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    """The names that GitHub gives to the headings. A repeated one gets -1, -2 and so on."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    names = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
    return {f"{name}-{names[:at].count(name)}" if name in names[:at] else name for at, name in enumerate(names)}


def links(page):
    """Each relative link, as the file that it leads to and its anchor, which may be empty."""
    for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)):
        if "://" not in link:
            path, _, anchor = link.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def test_every_link_leads_to_a_file_and_a_heading():
    found = [(page, target, anchor) for page in PAGES for target, anchor in links(page)]
    broken = [
        f"{page.relative_to(ROOT)}: {os.path.relpath(target, ROOT)}#{anchor}"
        for page, target, anchor in found
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert found and not broken, "\n".join(broken)


def test_the_readme_links_to_every_page():
    readme, *others = PAGES
    assert not set(others) - {target for target, _ in links(readme)}
