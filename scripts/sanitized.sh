# shellcheck shell=bash
# The build that scripts/sanitize and scripts/fuzz share: for the CPU, by Clang, under ASan and UBSan.

# shellcheck source=scripts/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

sanitized=$root/build-sanitized

# The exit code is none of the runner's own, so that no test takes a finding for the failure that it expects.
export ASAN_OPTIONS=exitcode=99:allocator_may_return_null=1 UBSAN_OPTIONS=exitcode=99:print_stacktrace=1

build_sanitized() {
  install_packages "${build_packages[@]}" "${test_packages[@]}" clang libclang-rt-dev llvm
  install_python_packages "$root/tests/requirements.txt"
  if [[ ! -f $sanitized/build.ninja ]]; then
    CXX="$(command -v ccache || true) clang++" meson setup "$sanitized" "$root" \
      -Db_sanitize=address,undefined -Db_lundef=false -Darrow=disabled -Dcuda=disabled -Dmpi=disabled -Dfuzz=true -Doptimization=1 \
      -Dcpp_args='-fno-sanitize-recover=all -gline-tables-only -D_GLIBCXX_ASSERTIONS' >&2
  fi
  ninja -C "$sanitized" all tests/fuzz/fuzzer >&2
}

# Writes each fuzz target's first inputs to a folder of its name in the given one.
make_seeds() {
  LAMINA_THREADS=1 "$root/.venv/bin/python" "$root/tests/fuzz/seeds.py" "$sanitized/runner/runner" "$1"
}
