# shellcheck shell=bash disable=SC2154 # common.sh sets root and build
# What test-kernels and test-arm64 share. Source it after common.sh.

declare -A metapackages=([6.1-amd64]=linux-image-cloud-amd64 [6.12-amd64]=linux-image-6.12-cloud-amd64
  [6.1-arm64]=linux-image-cloud-arm64 [6.12-arm64]=linux-image-6.12-arm64-16k)
versions=() options=() is_short=false

# read_arguments [--short] [6.1] [6.12] [-- PYTEST_OPTIONS...]
read_arguments() {
  while (($# > 0)); do
    # shellcheck disable=SC2034 # for the script that sources this
    case $1 in
    --short) options+=(-m 'not long') is_short=true ;;
    6.1 | 6.12) versions+=("$1") ;;
    --)
      options+=("${@:2}")
      break
      ;;
    *) fail "'$1' is not one of --short, 6.1 and 6.12" ;;
    esac
    shift
  done
  ((${#versions[@]} > 0)) || versions=(6.1 6.12)
}

# download_kernel VERSION ARCHITECTURE, into the current folder. Another release's metapackage may
# name another version.
download_kernel() {
  local package
  package=$(apt-cache depends "${metapackages[$1-$2]}" | grep -om1 "linux-image-${1/./\\.}\..*") &&
    apt-get download -qq "$package"
}

# unpack_kernel VERSION ARCHITECTURE UPDATE_COMMAND...: a kernel is never installed. Where there is
# none to be had, its tests skip.
unpack_kernel() (
  local folder=$build/kernels/$1
  [[ ! -e $folder ]] && is_debian || return 0
  echo "Downloading Linux $1 for $2"
  rm -rf "$folder.part"
  mkdir -p "$folder.part"
  cd "$folder.part" || return
  if download_kernel "$1" "$2" 2>/dev/null || { "${@:3}" && download_kernel "$1" "$2"; }; then
    dpkg-deb --extract ./*.deb files
    mv files "$folder"
  fi
  rm -r "$folder.part"
)

run_kernel_tests() {
  cd "$root" || return
  exec /usr/bin/python3 -B -m pytest -q -rs -p no:cacheprovider tests/kernels \
    "${versions[@]/#/--kernel=}" "${options[@]}"
}
