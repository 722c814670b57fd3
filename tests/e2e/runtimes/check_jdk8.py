"""conda-forge's JDK 8, which scripts/check-software installs. It is not part of CI."""

from harness import BUILD, PROGRAMS, execute

JDK = (BUILD / "jdk8").resolve()


def test_its_calls_are_exact_although_it_ignores_a_flags_file_in_the_environment(hookline, tmp_path):
    execute(JDK / "bin/javac", "-d", tmp_path, PROGRAMS / "Steps.java")
    report = hookline.run(JDK / "bin/java", "-cp", tmp_path, "Steps", 30_000, options=["--methods"])
    assert (report.count("method", method="Steps.step"), report.stdout) == (30_000, "30000\n")
