# Shared by demo, test and bench: sourced, not run. Leaves .venv ready and first on PATH.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
root=$PWD

# Installs those of the Debian packages that are missing. Fails, saying why, where it may not.
install_packages() {
    local missing=() as_root=() package
    command -v apt-get >/dev/null || { echo "No apt-get here; cannot install: $*" >&2; return 1; }
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ((EUID != 0)); then
        sudo -n true 2>/dev/null || {
            echo "Not root and no password-free sudo; cannot install: ${missing[*]}" >&2
            return 1
        }
        as_root=(sudo -n)
    fi
    echo "Installing ${missing[*]}" >&2
    "${as_root[@]}" apt-get update -qq >&2 || true
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

make_venv() {
    local python=${PYTHON:-python3} unpacked
    command -v "$python" >/dev/null || python=python3.11
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
        { echo "Okaeri needs Python 3.11 or later; name one in \$PYTHON." >&2; exit 1; }
    if "$python" -c 'import ensurepip' 2>/dev/null || install_packages python3-venv; then
        "$python" -m venv --clear .venv
        return
    fi
    # Debian ships pip apart from Python, but anyone may download and unpack its package.
    unpacked=$(mktemp -d)
    (cd "$unpacked" && apt-get download -qq python3-pip-whl && dpkg-deb -x ./*.deb .) ||
        { echo "Python has no pip here. Ask for: apt-get install python3-venv" >&2; exit 1; }
    "$python" -m venv --clear --without-pip .venv
    local wheel=("$unpacked"/usr/share/python-wheels/pip-*.whl)
    .venv/bin/python "${wheel[0]}/pip" install -q --no-index "${wheel[0]}"
    rm -rf "$unpacked"
}

# Installs the project with the given extras at the locked versions, unless that is done already.
install_project() {
    [[ -x .venv/bin/pip ]] || make_venv
    local extras=${1:-} wanted
    wanted="$root $(cat pyproject.toml requirements.lock | cksum)"
    if [[ $(cat ".venv/installed-$extras" 2>/dev/null) != "$wanted" ]]; then
        echo "Installing Python packages into .venv" >&2
        .venv/bin/pip install -q --disable-pip-version-check -c requirements.lock \
            -e ".${extras:+[$extras]}" >&2 || return 1
        echo "$wanted" >".venv/installed-$extras"
    fi
    export PATH="$root/.venv/bin:$PATH"
}
