# shellcheck shell=bash
# Sourced by the scripts in ci/. Leaves the shell in the project's root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

JOBS=${JOBS:-$(nproc)}
# shellcheck disable=SC2034 # for the checks
SANITIZED=(-DCMAKE_BUILD_TYPE=None
    -DCMAKE_C_FLAGS='-O1 -g1 -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all')

# Installs the Debian packages that are missing. Where it can't, it names them and goes on, as the
# machine may have them from elsewhere.
need_packages() {
    local package missing=() as_root=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    ((EUID == 0)) || as_root=(sudo)
    if command -v apt-get >/dev/null && "${as_root[@]}" true 2>/dev/null; then
        echo "Installing ${missing[*]}"
        # Two checks may run at once, and apt does not wait for its own lock.
        "${as_root[@]}" flock /var/lib/apt apt-get update -qq
        "${as_root[@]}" flock /var/lib/apt env DEBIAN_FRONTEND=noninteractive \
            apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
    else
        echo "Cannot install packages here. If the build stops, get these, or your system's" \
            "equivalents (docs/building.md): ${missing[*]}" >&2
    fi
}

need_build_packages() {
    need_packages build-essential cmake libhwloc-dev libjansson-dev libyaml-dev
    # A site's own MPI comes first.
    { command -v mpicc && command -v mpirun; } >/dev/null || need_packages openmpi-bin libopenmpi-dev
}

need_test_packages() {
    need_build_packages
    need_packages groff-base lib{cmocka,ibverbs}-dev numactl python3-pytest{,-xdist} python3-jsonschema
}

# build DIRECTORY [CMAKE OPTION]...
build() {
    local directory=$1
    shift
    cmake -S . -B "$directory" "$@"
    cmake --build "$directory" --parallel "$JOBS"
}

# run_tests DIRECTORY [CTEST OPTION]...
run_tests() {
    local directory=$1
    shift
    # Tests also wait, so three at once keep two CPUs busy.
    PYTEST_ADDOPTS='-n 3' ctest --test-dir "$directory" --output-on-failure --no-tests=error "$@"
}

# Runs pytest on the sanitized MPICH build. MPI's own leaks are not ours to fix, and hwloc's
# plug-ins would cost every rank 1.5 s there.
pytest_under_mpich() {
    cc -D_GNU_SOURCE -shared -fPIC tests/mpich_yield.c -o build-mpich/yield.so -ldl
    ASAN_OPTIONS=exitcode=99:detect_leaks=0:verify_asan_link_order=0 UBSAN_OPTIONS=exitcode=99 \
        LD_PRELOAD=$PWD/build-mpich/yield.so HWLOC_PLUGINS_PATH=/nonexistent \
        RANKSTREAM_BUILD=build-mpich pytest-3 -q -ra "$@"
}
