"""conda-forge's newest JDK, which scripts/check-software installs. It is not part of CI."""

import collections

from harness import BUILD, PROGRAMS, account_in, execute

JDK = (BUILD / "newest-jdk/lib/jvm").resolve()
LIBRARY = JDK / "lib/server/libjvm.so"


def test_it_is_counted_by_its_probes_or_else_by_its_counters(hookline, tmp_path):
    print(execute(JDK / "bin/java", "--version").stdout.splitlines()[0])
    execute(JDK / "bin/javac", "-d", tmp_path, PROGRAMS / "Account.java")
    java = [JDK / "bin/java", "-XX:+UseSerialGC", "-Xmx96m", "-cp", tmp_path, "Account"]
    report = hookline.run(*java, "collections")
    beans = +collections.Counter(account_in(report.stdout))
    assert beans
    assert report.by_label("gc", "collector") == beans
    has_probes = "Provider: hotspot" in execute("readelf", "--notes", LIBRARY).stdout
    print("It has probes." if has_probes else "It has no probes.")
    assert {row["path"] for row in report.rows("gc")} == {"uprobe" if has_probes else "counter"}
