# shellcheck shell=bash disable=SC2154
# The slow part, which needs the network and leaves the running version alone.

RELEASES=/opt/okaeri/releases
declare -A PACKAGES=(
    [all]="python3 python3-venv ca-certificates"
    [server]="curl"
    [proxy]="caddy"
    [kiosk]="sway foot seatd libgl1-mesa-dri kbd jq fonts-dejavu-core fonts-noto-cjk alsa-utils
        pcscd libccid polkitd libusb-1.0-0 libpcsclite-dev gcc libc6-dev python3-dev pkg-config"
)

present() { [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]; }

# Installing timesyncd beside another NTP client would remove that one.
ntp_client() {
    local package
    for package in chrony ntpsec openntpd; do
        ! present "$package" || { echo "$package" && return; }
    done
    echo systemd-timesyncd
}

install_packages() {
    local missing=() each package
    for each in all "${roles[@]}"; do
        for package in ${PACKAGES[$each]}; do
            present "$package" || missing+=("$package")
        done
    done
    present "$(ntp_client)" || missing+=("$(ntp_client)")
    ((${#missing[@]})) || return 0
    say "必要なパッケージを入れています。しばらくかかります…"
    apt-get update -qq || true # the install says so if it matters
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends --no-remove \
        -o DPkg::Lock::Timeout=300 "${missing[@]}" >/dev/null ||
        fail "パッケージを入れられません。インターネットへの接続と、時計を確かめてください。"
}

# Sets $release. It is named after all that goes into it, so the same source is built only once.
build_release() {
    local extras='' name
    ! has kiosk || extras='[pcsc]'
    name=$(
        cd "$source" || exit
        {
            echo "$extras" && python3 -c 'import sys; print(sys.version_info[:2])'
            find pyproject.toml requirements.lock common schema kiosk server systemd \
                -name __pycache__ -prune -o -type f -print0 | sort -z | xargs -0 sha256sum
        } | sha256sum | cut -c 1-12
    )
    release=$RELEASES/$name
    [[ ! -e $release/complete ]] || return 0
    say "Okaeri を組み立てています。しばらくかかります…"
    rm -rf "$release"
    if ! python3 -m venv "$release" ||
        ! "$release/bin/pip" install -q --no-cache-dir --disable-pip-version-check --use-pep517 \
            -c "$source/requirements.lock" "$source$extras"; then
        rm -rf "$release"
        fail "Okaeri を組み立てられません。インターネットへの接続と、空き容量を確かめてください。"
    fi
    cp -r "$source/systemd" "$release/"
    chmod -R a+rX,go-w "$release"
    sync -f "$release" # or a power cut could leave the mark without the files
    touch "$release/complete"
}
