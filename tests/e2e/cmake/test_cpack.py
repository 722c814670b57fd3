"""What cpack builds is complete. scripts/check-packages goes on to install it in clean roots."""

import re
import tarfile
from pathlib import Path

import pytest

from harness import BUILD, HOOKLINE, ROOT, execute, need

GLIBC = re.compile(r"ld-linux|linux-vdso|lib(c|m|dl|rt|pthread|resolv)\.so")


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    need("cpack", "dpkg-shlibdeps", "file")
    folder = tmp_path_factory.mktemp("packages")
    execute("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder)
    return folder


def libraries_of(path):
    return {name: Path(found) for name, found in re.findall(r"(\S+) => (\S+)", execute("ldd", path).stdout) if not GLIBC.match(name)}


def libraries_named_in_the_command():
    """Those that it links, and those that it opens. The GnuTLS build of libcurl is an alternative."""
    names = {name.decode() for name in re.findall(rb"\0(lib[\w+-]+\.so\.\d+)(?=\0)", HOOKLINE.read_bytes())}
    assert {"libbpf.so.1", "libmicrohttpd.so.12"} <= names
    names.add("libcapstone.so.4")  # the command puts this name together as it runs
    return {name for name in names if not GLIBC.match(name)} - {"libcurl-gnutls.so.4"}


def test_the_command_s_package_depends_on_every_library_that_it_links_or_opens(packages):
    (package,) = packages.glob("hookline_*.deb")
    depends = set(re.findall(r"(?:^|, )([\w.+-]+)", execute("dpkg-deb", "--field", package, "Depends").stdout))
    owners = execute("dpkg-query", "--search", *(f"*/lib/*/{name}" for name in libraries_named_in_the_command())).stdout
    assert {owner for owner in re.findall(r"^([^:\s]+):", owners, re.MULTILINE) if not owner.endswith("-cross")} <= depends


def test_the_debian_packages_share_no_file_run_only_ldconfig_and_carry_their_notices(packages, tmp_path):
    files = []
    for package in packages.glob("*.deb"):
        name = package.name.split("_")[0]
        execute("dpkg-deb", "--raw-extract", package, tmp_path / name)
        for_ldconfig = {"shlibs", "postinst", "postrm"} if name == "libhookline1" else set()
        assert {path.name for path in (tmp_path / name / "DEBIAN").iterdir()} == {"control", "md5sums", *for_ldconfig}
        terms = (tmp_path / name / f"usr/share/doc/{name}/copyright").read_text()
        assert "Apache-2.0 OR MIT" in terms and (ROOT / "LICENSE-MIT").read_text() in terms
        files += [path.relative_to(tmp_path / name) for path in (tmp_path / name).glob("usr/**/*") if not path.is_dir()]
    assert files and len(set(files)) == len(files)
    notices = (tmp_path / "hookline/usr/share/doc/hookline/copyright").read_text()
    assert all(words in notices for words in ("Chart.js Contributors", "@kurkle/color", "Permission is hereby granted"))


def test_the_tarball_s_command_finds_every_library_but_glibc_in_the_tarball(packages, tmp_path):
    (tarball,) = packages.glob("*.tar.gz")
    with tarfile.open(tarball) as archive:
        archive.extractall(tmp_path)
    (prefix,) = tmp_path.iterdir()
    (bundle,) = prefix.glob("**/hookline/bundled/libbpf.so.1")
    bundled = {path.name for path in bundle.parent.iterdir()}
    assert libraries_named_in_the_command() <= bundled
    assert not [name for name in bundled if GLIBC.match(name) or not libraries_of(bundle.parent / name).keys() <= bundled]
    assert {path.resolve().parent for path in libraries_of(prefix / "bin/hookline").values()} == {bundle.parent}
    assert execute(prefix / "bin/hookline", "--version").stdout == execute(HOOKLINE, "--version").stdout
    assert "Free Software Foundation" in (prefix / "share/doc/hookline/bundled/libgnutls30.copyright").read_text()
    assert "Redistribution and use" in (prefix / "share/doc/hookline/bundled/libcapstone4.copyright").read_text()
