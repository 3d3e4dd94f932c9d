# shellcheck shell=bash
# The set-up that scripts/run, scripts/test and .ci/run share. All that it prints goes to standard error.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

build_packages=(
  g++
  meson
  ninja-build
  pkg-config
  python3-venv
  libcli11-dev
  libdeflate-dev
  libexpat1-dev
  libfmt-dev
  libkissfft-dev
  libonnx-dev
  libopenmpi-dev
  libpng-dev
  libprotobuf-dev
  libsndfile1-dev
  libsoxr-dev
  libutf8proc-dev
  libxxhash-dev
  libyaml-cpp-dev
  libzip-dev
  nlohmann-json3-dev
  zlib1g-dev
)
test_packages=(libgtest-dev make openmpi-bin)

say() { echo "$*" >&2; }

# Installs those of the given Debian packages that are missing. Where it cannot, the build may still find its own.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    say "There is no apt-get here. If the build fails, install the counterparts of: $*"
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      say "There is no sudo here. If the build fails, have these packages installed: ${missing[*]}"
      return
    fi
    as_root=(sudo)
  fi
  say "Installing with ${as_root[*]:+sudo }apt-get: ${missing[*]}"
  "${as_root[@]}" apt-get update -qq >&2 || say "Some package lists could not be updated."
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2 </dev/null
  # An optional library may have arrived, and Meson remembers what it did not find.
  [[ ! -f $root/build/build.ninja ]] || meson setup --reconfigure "$root/build" "$root" >&2
}

# Makes .venv hold what a requirements file lists.
install_python_packages() {
  local installed
  installed=$root/.venv/$(basename "$1")
  if cmp -s "$1" "$installed"; then return; fi
  say "Installing into .venv with pip: $(grep -v '^#' "$1" | xargs)"
  [[ -x $root/.venv/bin/pip ]] || python3 -m venv "$root/.venv"
  "$root/.venv/bin/pip" install --quiet --disable-pip-version-check -r "$1" >&2 || return
  cp "$1" "$installed"
}

# Debian has no Apache Arrow, so the build takes it from Arrow's own wheel. Without it, only Parquet and Arrow are lost.
install_arrow() {
  local wanted=$root/scripts/arrow-requirements.txt
  if cmp -s "$wanted" "$root/.venv/arrow-requirements.txt" || pkg-config --atleast-version=21 parquet; then return; fi
  install_python_packages "$wanted" || { say "pyarrow could not be installed, so Parquet cannot be read." && return; }
  [[ ! -f $root/build/build.ninja ]] || meson setup --reconfigure "$root/build" "$root" >&2
}

# Builds one of Ninja's targets.
build() {
  install_arrow
  [[ -f $root/build/build.ninja ]] || meson setup "$root/build" "$root" >&2
  [[ $(ninja -C "$root/build" -n "$1") == *"no work to do"* ]] || ninja -C "$root/build" "$1" >&2
}

build_for_running() {
  install_packages "${build_packages[@]}"
  build product
}

build_for_testing() {
  install_packages "${build_packages[@]}" "${test_packages[@]}"
  install_python_packages "$root/tests/requirements.txt"
  build all
}
