# shellcheck shell=bash disable=SC2034 # the scripts that source this use its variables
# What the other scripts share: packages, rights and the build. Source it.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$root/build

build_packages=(g++ make cmake pkg-config clang bpftool libbpf-dev libelf-dev libcli11-dev
  libfmt-dev nlohmann-json3-dev libtomlplusplus-dev libmicrohttpd-dev libcurl4-openssl-dev
  libprotozero-dev zlib1g-dev libncurses-dev libcapstone-dev liblzma-dev python3-dev libjs-chart.js)

fail() {
  echo "$(basename "$0"): $*" >&2
  exit 1
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# require_root PURPOSE: fails early, rather than after a long build.
require_root() {
  ((EUID == 0)) || { command -v sudo >/dev/null && { sudo -n true 2>/dev/null || sudo true; }; } ||
    fail "needs root to $1; run it as root, or as a user who may use sudo"
}

is_debian() {
  grep -qs '^ID=debian' /etc/os-release
}

has_package() {
  [[ $(dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null) =~ ^installed ]]
}

# Without apt, a package counts as present if its program, header, module or library is.
has_equivalent() {
  local -A signs=([libbpf-dev]=bpf/libbpf.h [libelf-dev]=gelf.h [libcli11-dev]=CLI/CLI.hpp
    [libfmt-dev]=fmt/core.h [nlohmann-json3-dev]=nlohmann/json.hpp
    [libtomlplusplus-dev]=toml++/toml.h [libgmock-dev]=gmock/gmock.h
    [libbenchmark-dev]=benchmark/benchmark.h [libboost-dev]=boost/signals2.hpp
    [systemtap-sdt-dev]=sys/sdt.h [libmicrohttpd-dev]=microhttpd.h [zlib1g-dev]=zlib.h
    [libcurl4-openssl-dev]=curl/curl.h [libprotozero-dev]=protozero/pbf_writer.hpp
    [libcapstone-dev]=capstone/capstone.h [liblzma-dev]=lzma.h
    [openjdk-17-jdk-headless]=javac [php-cli]=php [python3-pytest]=pytest [lld]=ld.lld
    [g++-aarch64-linux-gnu]=aarch64-linux-gnu-g++ [qemu-user]=qemu-aarch64
    [qemu-system-x86]=qemu-system-x86_64 [busybox-static]=busybox [systemd]=systemd-analyze
    [python3-dev]=python3-config [liblttng-ust-dev]=lttng/tracepoint.h [lttng-tools]=lttng
    [python3-greenlet]=greenlet.py [python3-venv]=ensurepip.py 
    [libjs-chart.js]=${HOOKLINE_CHART_DIR:-/usr/share/javascript/chart.js}/chart.min.js
    [chromium-driver]=chromedriver [python3-selenium]=selenium.py
    [liblua5.4-dev]=lua5.4/lua.h [libgc-dev]=gc/gc.h [libncurses-dev]=curses.h [lcov]=genhtml
    [python3-yaml]=yaml.py [libcurl4]=libcurl.so.4
    [python3-gunicorn]=gunicorn.py [libc6-i386]=/lib/ld-linux.so.2
    [libc6-dev-i386]=gnu/stubs-32.h [lib32stdc++-12-dev]=libstdc++.so.6
    [musl-tools]=musl-gcc [libexpat1-dev]=expat.h [bolt-16]=llvm-bolt [libseccomp-dev]=seccomp.h [libffi-dev]=ffi.h [python3-cffi-backend]=_cffi_backend.py
    [python3-pytest-xdist]=xdist.py [libtcmalloc-minimal4]=libtcmalloc_minimal.so.4 [tini]=tini-static [man-db]=man
    [bash-completion]=/usr/share/bash-completion/bash_completion)
  local sign=${signs[$1]:-$1} PATH=$PATH:/usr/sbin:/sbin
  case $sign in
  *.h | *.hpp) echo "#include <$sign>" | c++ -E -xc++ - ;;
  /*) [[ -e $sign ]] ;;
  *.py) /usr/bin/python3 -c "import ${sign%.py}" ;;
  *.so.*) [[ $(ldconfig --print-cache) == *"$sign "* ]] ;;
  *) command -v "$sign" ;;
  esac >/dev/null 2>&1
}

install_packages() {
  local is_present=has_package missing=() package
  is_debian || is_present=has_equivalent
  for package in "$@"; do
    "$is_present" "$package" || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  [[ $is_present == has_package ]] ||
    fail "install this system's equivalents of these Debian packages: ${missing[*]}"
  require_root "install ${missing[*]}"
  echo "Installing ${missing[*]}"
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    "${missing[@]}" >/dev/null
}

# install_without_service PACKAGE: Debian starts a server as it installs it, and at every boot.
install_without_service() {
  is_debian || install_packages "$1"
  ! has_package "$1" || return 0
  require_root "install $1"
  [[ ! -d /run/systemd/system ]] || as_root systemctl --quiet --runtime mask "$1.service"
  install_packages "$1"
  # A masked unit cannot be disabled. Under another init system, the server has started.
  [[ ! -d /run/systemd/system ]] || as_root systemctl --quiet --runtime unmask "$1.service"
  as_root update-rc.d "$1" disable
  as_root invoke-rc.d --quiet "$1" stop
}

# unpack_packages NAME PACKAGES...: puts Debian's own versions in build/NAME, and installs only the
# libraries that they need. Installing a server would add an account and a service, and installing a
# runtime could replace the one that the machine has.
unpack_packages() (
  local folder=$build/$1 packages=() libraries=() package library
  shift
  [[ ! -e $folder ]] && is_debian || return 0
  as_root apt-get update -qq
  for package in "$@"; do
    packages+=("$package=$(apt-cache madison "$package" | awk '/debian/ && !seen++ { print $3 }')")
  done
  for library in $(apt-cache depends "${packages[@]}" | sed -n 's/^ *Depends: lib/lib/p'); do
    [[ " $* " == *" $library "* ]] || libraries+=("$library")
  done
  install_packages "${libraries[@]}"
  rm -rf "$folder.part"
  mkdir -p "$folder.part"
  cd "$folder.part" || return
  apt-get download -qq "${packages[@]}" 2> >(grep -v 'unsandboxed as root' >&2)
  for package in ./*.deb; do dpkg-deb --extract "$package" files; done
  mv files "$folder"
  rm -r "$folder.part"
)

unpack_postgresql() {
  has_package postgresql-15 || unpack_packages postgresql postgresql-15 postgresql-client-15
}

# setproctitle is not installed either, since gunicorn would then use it in every test.
unpack_servers() {
  is_debian || return 0
  unpack_packages servers tomcat10-common libtomcat10-java puma ruby-nio4r python3-setproctitle \
    "php$(php -r 'echo PHP_MAJOR_VERSION, ".", PHP_MINOR_VERSION;')-fpm"
}

unpack_go_and_node() {
  is_debian || install_packages go node
  unpack_packages go golang-1.19-go golang-1.19-src
  unpack_packages nodejs nodejs libnode108 node-acorn node-cjs-module-lexer node-undici
}

# install_environment PACKAGE=VERSION: from conda-forge, in build/runtimes/PACKAGE-VERSION.
install_environment() {
  local folder=$build/runtimes/${1/=/-}
  [[ ! -e $folder/.installed ]] || return 0
  command -v micromamba >/dev/null || fail "needs micromamba to install $1; install it, and put it on the PATH"
  echo "Installing $1"
  rm -rf "$folder"
  micromamba create -y -q -p "$folder" -c conda-forge --override-channels "$1" >/dev/null
  touch "$folder/.installed"
}

# Debian has no .NET. This fails if there is none, and no micromamba to install one.
dotnet_environment=$build/runtimes/dotnet-sdk-10.0
provide_dotnet() {
  [[ -e $dotnet_environment/.installed ]] || { command -v micromamba >/dev/null && install_environment dotnet-sdk=10.0; }
}

# configure_and_build FOLDER "TARGETS" CMAKE_ARGUMENTS...
configure_and_build() {
  local folder=$1 targets
  read -ra targets <<<"${2//$'\n'/ }"
  shift 2
  echo "Building in $folder"
  cmake -S "$root" -B "$folder" -DCMAKE_RULE_MESSAGES=OFF "$@" >/dev/null
  cmake --build "$folder" --parallel "$(nproc)" --target "${targets[@]}"
}
