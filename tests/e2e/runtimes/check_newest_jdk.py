"""conda-forge's newest JDK, which scripts/check-software installs. It is not part of CI."""

import collections

from harness import BUILD, HOOKLINE, PROGRAMS, account_in, execute, start

JDK = (BUILD / "newest-jdk/lib/jvm").resolve()
LIBRARY = JDK / "lib/server/libjvm.so"


def test_it_is_counted_if_it_has_probes_and_named_in_a_notice_if_not(hookline, tmp_path):
    print(execute(JDK / "bin/java", "--version").stdout.splitlines()[0])
    execute(JDK / "bin/javac", "-d", tmp_path, PROGRAMS / "Account.java")
    java = [JDK / "bin/java", "-XX:+UseSerialGC", "-Xmx96m", "-cp", tmp_path, "Account"]
    report = hookline.run(*java, "collections")
    beans = +collections.Counter(account_in(report.stdout))
    assert beans
    if "Provider: hotspot" in execute("readelf", "--notes", LIBRARY).stdout:
        print("It has probes.")
        assert report.by_label("gc", "collector") == beans
        return

    print("It has no probes.")
    assert not report.processes
    jvm = start(*java, "wait")
    jvm.stdout.readline()
    attached = hookline.attach(jvm.pid)
    others = [execute(HOOKLINE, command, "--pid", jvm.pid, status=None).stdout for command in ("list", "doctor")]
    for text in (report.notice("no_probes"), attached.report().notice("no_probes"), *others):
        assert str(LIBRARY) in text and "--enable-dtrace" in text
