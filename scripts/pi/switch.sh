# shellcheck shell=bash disable=SC2154
# The short part: stops the old version and starts the new, or else puts everything back.

CURRENT=/opt/okaeri/current
BEFORE=/var/backups/okaeri-before-install
FAILED=/var/backups/okaeri-failed-install
# The data too: a version refuses a database that a later one has migrated.
DATA=(/var/lib/okaeri-server /var/lib/okaeri-kiosk)

point_at() { ln -sfn "$1" "$CURRENT.new" && mv -T "$CURRENT.new" "$CURRENT"; }

# Copies or moves those of the paths that exist into a new private folder.
collect() {
    local how=$1 folder=$2 path
    rm -rf "$folder"
    install -d -m 700 "$folder"
    for path in "${@:3}"; do
        [[ -e $path ]] || continue
        mkdir -p "$folder${path%/*}"
        if [[ $how == copy ]]; then cp -a "$path" "$folder$path"; else mv "$path" "$folder$path"; fi
    done
}

switch_to_release() {
    local each
    old_release=$(readlink "$CURRENT" || true) copied=''
    say "新しい版に切り替えています…"
    # A dropped SSH connection must not leave the door half switched.
    trap '' HUP PIPE
    trap roll_back EXIT
    trap 'exit 1' INT TERM
    each_unit stop
    # After a roll-back that lost its power halfway, the only copy is the one about to be replaced.
    for each in "${DATA[@]}"; do
        [[ -e $each || ! -e $BEFORE$each ]] || mv -T "$BEFORE$each" "$each"
    done
    collect copy "$BEFORE" "${DATA[@]}" /etc/okaeri "${PLACES[@]}"
    copied=yes

    has proxy || ! installed proxy || systemctl -q disable okaeri-proxy
    add_users
    write_settings
    point_at "$release"
    place_files
    start_system_services
    each_unit enable
    sync -f /etc
    for each in "${roles[@]}"; do
        systemctl -q start "okaeri-$each" || {
            journalctl -q --no-pager -o cat -n 30 -u "okaeri-$each" >&2
            fail "okaeri-$each が起動しません。"
        }
    done
    publish_own_ca

    trap - EXIT
    rm -rf "$BEFORE" "$FAILED"
    find "$RELEASES" -mindepth 1 -maxdepth 1 ! -path "$release" -exec rm -rf {} +
}

roll_back() {
    local path
    set +e
    trap '' INT TERM
    if [[ $copied ]]; then
        each_unit disable --now
        # Set aside and not deleted, in case the new version took anything in.
        collect move "$FAILED" "${DATA[@]}" /etc/okaeri "${PLACES[@]}"
        for path in "${DATA[@]}" /etc/okaeri "${PLACES[@]}"; do
            [[ ! -e $BEFORE$path ]] || mv -T "$BEFORE$path" "$path" ||
                fail "$path を戻せません。元のものは $BEFORE にあります。"
        done
        if [[ $old_release ]]; then point_at "$old_release"; else rm -f "$CURRENT"; fi
        systemctl daemon-reload
    fi
    rm -rf "$BEFORE"
    [[ $release == "$old_release" ]] || rm -rf "$release"
    each_unit enable
    each_unit start || fail "元の状態に戻しましたが、起動しません。journalctl -u 'okaeri-*' を見てください。"
    fail "インストールできなかったので、元の状態に戻しました。"
}
