# Sourced by the other scripts. Works in the repository's root and installs Python packages into .venv there.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

fail() {
    echo "cudadbg: $*" >&2
    exit 2
}

has() {
    command -v "$1" >/dev/null
}

# Fails where there is no apt, or no way to become root.
install_system_packages() {
    local as_root=()
    has apt-get || return 1
    if [ "$(id -u)" != 0 ]; then
        has sudo || return 1
        as_root=(sudo)
    fi
    echo "Installing $* with apt..." >&2
    "${as_root[@]}" apt-get update -qq >&2 || return 1
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@" >/dev/null
}

# need COMMAND PACKAGE...
need() {
    has "$1" || install_system_packages "${@:2}" || fail "$1 is missing. Install ${*:2} and run this again."
}

make_environment() {
    need python3 python3
    python3 -c 'import sys; sys.exit(sys.version_info < (3, 10))' || fail "Python 3.10 or later is needed."
    if ! python3 -c 'import ensurepip' 2>/dev/null; then
        install_system_packages python3-venv || fail "Python's venv is missing. Install python3-venv."
    fi
    python3 -m venv --clear .venv
}

# Installs the project and NVIDIA's compilers, and puts .venv on PATH. `install_project dev` adds the test tools.
install_project() {
    [ "$(uname -s)" = Linux ] || fail "Only Linux is supported. On Windows use WSL 2; on macOS a Linux container."
    local extras=cu13 release=13.0
    if [[ "$(nvidia-smi 2>/dev/null || true)" == *"CUDA Version: 12."* ]]; then
        extras=cu12 release=12.9
    fi
    extras+=${1:+,$1}
    [ "$extras" != cu13,dev ] || extras+=,dev-cu13
    .venv/bin/python -m pip --version >/dev/null 2>&1 || make_environment
    local stamp=".venv/installed-$extras"
    if ! cmp -s pyproject.toml "$stamp"; then
        echo "Installing cudadbg[$extras] into .venv. This takes a few minutes, once..." >&2
        # The tests' recorded results come from CUDA 13.0.
        .venv/bin/python -m pip install --quiet --disable-pip-version-check \
            --editable ".[$extras]" "cuda-toolkit==$release.*" "cuda-bindings==$release.*"
        cp pyproject.toml "$stamp"
    fi
    export PATH="$PWD/.venv/bin:$PATH"
}
