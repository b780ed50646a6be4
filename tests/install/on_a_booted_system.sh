#!/usr/bin/env bash
# The life of an installation. scripts/check-pi runs this inside a throw-away root.
set -Eeuo pipefail
[[ $(systemd-detect-virt --container) == systemd-nspawn && -d /wheels ]] ||
    { echo "This changes the system. Run it through scripts/check-pi." >&2; exit 1; }
trap 'echo "FAILED at line $LINENO: $BASH_COMMAND"; tail -n 30 /tmp/said
    journalctl -q -n 30 -u "okaeri-*"; exit 1' ERR

step() { echo "$SECONDS s: $*"; }
install_pi() { /home/pi/okaeri/scripts/install-pi "$@" >/tmp/said 2>&1; }
refused() { if "$@"; then return 1; fi; }
as_admin() { runuser -u pi -- sudo "$@"; }
unit() { systemctl show --value -p "$2" "okaeri-$1"; }
running() { for each; do [[ $(unit "$each" ActiveState) == active ]] || return 1; done; }
app() { pgrep -u okaeri-kiosk -f '^[^ ]*python -I -c'; }
within() { for _ in $(seq "$1"); do "${@:2}" && return; sleep 1; done; return 1; }
replaced() { running kiosk && [[ $(app) && $(app) != "$1" ]]; }
health() { curl -fs -o /dev/null --cacert "$1" --resolve "$2:443:127.0.0.1" "https://$2/health"; }
intact() {
    running server proxy kiosk
    [[ $(okaeri-kiosk status --json) == *'"paired":true'* ]]
    [[ $(okaeri export facilities) == *さくら* ]]
    grep -qx OKAERI_KIOSK_REPEAT_SECONDS=60 /etc/okaeri/kiosk.env
    [[ ! $(find /var/lib/okaeri-{server,proxy,kiosk} -user root) ]]
}

systemctl is-system-running --wait >/dev/null || true
echo 127.0.0.1 localhost okaeri okaeri.local club.example >/etc/hosts
hostname okaeri
useradd --create-home pi && chmod 700 /home/pi
echo 'pi ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/pi
cp -r /source /home/pi/okaeri
cd /home/pi
# There is no display here.
drop_ins=/run/systemd/system/okaeri-kiosk.service.d
mkdir $drop_ins
printf '[Service]\nEnvironment=WLR_BACKENDS=headless WLR_RENDERER=pixman\n' >$drop_ins/headless.conf

step "With no options, a kiosk alone"
install_pi
running kiosk
[[ ! -e /usr/local/bin/okaeri && ! -e /usr/bin/caddy ]]
systemctl -q is-enabled okaeri-kiosk
systemctl -q is-enabled systemd-timesyncd
foot --log-level error --check-config --config /opt/okaeri/current/systemd/foot.ini
# foot lists its default bindings as comments; each must have been turned off.
sed -n '/^\[key-bindings/,/^\[search/{/=none$\|\] none\b/d;s/^# \([a-z-]*\)=.*/\1=none/p}' \
    /etc/xdg/foot/foot.ini >/tmp/bindings
grep -q spawn-terminal /tmp/bindings
refused grep -vxFf /opt/okaeri/current/systemd/foot.ini /tmp/bindings

step "A server beside it, set up by an admin from a private home"
install_pi both
as_admin okaeri init --org ABC --name 見本 >/dev/null 2>&1
running server proxy kiosk
systemd-analyze verify okaeri-{server,proxy,kiosk}.service
grep -qx OKAERI_KIOSK_SERVER=http://127.0.0.1:8000 /etc/okaeri/kiosk.env
printf '施設コード,施設名\nAA,さくら\n' | install -m 600 -o pi /dev/stdin clubs.csv
as_admin okaeri import facilities /home/pi/clubs.csv >/dev/null
as_admin okaeri export audit --output audit.pdf
[[ $(stat -c %U audit.pdf) == pi && $(head -c 4 audit.pdf) == %PDF ]]
refused runuser -u okaeri-kiosk -- test -r /var/lib/okaeri-server/okaeri.key

step "Pairing through Caddy"
systemctl stop okaeri-kiosk
code=$(as_admin okaeri kiosk add --facility AA 2>/dev/null)
refused as_admin okaeri-kiosk pair https://okaeri.local "$code" 2>/dev/null
as_admin okaeri-kiosk pair https://okaeri.local "$code" --ca /etc/okaeri/server-ca.crt >/dev/null
echo OKAERI_KIOSK_REPEAT_SECONDS=60 >>/etc/okaeri/kiosk.env
systemctl start okaeri-kiosk
intact

step "The kiosk may use pcscd"
pcsc() {
    runuser -u "$1" -- /opt/okaeri/current/bin/python -I -c 'from smartcard import scard
raise SystemExit(scard.SCardEstablishContext(scard.SCARD_SCOPE_USER)[0] != 0)'
}
pcsc okaeri-kiosk
grep -q ^12 /etc/debian_version || refused pcsc okaeri-server # only Debian 13's asks polkit

step "Each display gets 80x24 or more"
for mode in 800x480 720x1280 1024x600 1920x1080; do
    # The session fits itself once, so it is run again under a sway that already has the mode.
    printf 'output * mode --custom %s\ninclude /opt/okaeri/current/systemd/sway.conf\n' $mode \
        >/run/sway.conf
    printf '[Service]\nExecStart=\nExecStart=sway -c /run/sway.conf\n' >$drop_ins/mode.conf
    systemctl daemon-reload && systemctl restart okaeri-kiosk
    read -r rows columns < <(stty -F "/proc/$(app)/fd/0" size)
    echo "    $mode: ${columns}x$rows"
    ((columns >= 80 && columns < 90 && rows >= 24 && rows < 27))
done
rm $drop_ins/mode.conf
systemctl daemon-reload && systemctl restart okaeri-kiosk

step "An idle kiosk is left alone by the watchdog, and writes nothing"
sleep 5
before=$(app) && touch /run/mark
sleep 70
[[ $(app) == "$before" ]]
refused journalctl -q -u okaeri-proxy --since -70s --grep '"level":"error"'
refused grep . <(find / -xdev -type f -newer /run/mark ! -path '/var/lib/okaeri-server/*')

step "A frozen kiosk is restarted, and so is one that ends"
kill -STOP "$before"
within 60 replaced "$before"
journalctl -q -u okaeri-kiosk --grep 'Watchdog timeout' >/dev/null
before=$(app) && kill "$before"
within 30 replaced "$before"

step "A second run changes nothing"
state() { readlink /opt/okaeri/current && cat /etc/okaeri/* /etc/passwd /etc/group; }
before=$(state)
install_pi
[[ $(state) == "$before" ]]
intact

step "An installer that is stopped while it switches puts everything back"
okaeri/scripts/install-pi --server https://elsewhere.example >/tmp/said 2>&1 &
until grep -q elsewhere /etc/okaeri/kiosk.env; do sleep 0.05; done
kill $!
refused wait $!
[[ $(state) == "$before" ]]
intact

step "A desktop is not pushed aside"
systemd-run -q --unit display-manager sleep 60
refused install_pi
grep -q デスクトップ /tmp/said
systemctl stop display-manager

step "A version that cannot be built leaves the old one running"
pid=$(app)
sed -i 's/^textual==.*/textual==0.0.0/' okaeri/requirements.lock
refused install_pi
[[ $(app) == "$pid" && $(state) == "$before" ]]
cp /source/requirements.lock okaeri/

step "A version that spoils the data and dies is rolled back, and its error is in the journal"
cat >>okaeri/kiosk/cli.py <<'PYTHON'
def main():
    (Settings().data / "pairing.json").write_text("spoilt")
    raise RuntimeError("a bad " + "release")
PYTHON
refused install_pi --server https://elsewhere.example
grep -q 'RuntimeError: a bad release' /tmp/said
[[ $(state) == "$before" ]]
intact
cp /source/kiosk/cli.py okaeri/kiosk/

step "An upgrade, with the club's own certificate"
sed -i 's/^version = .*/version = "99.0"/' okaeri/pyproject.toml
openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=club.example -keyout own.key -out own.crt \
    -addext subjectAltName=DNS:club.example 2>/dev/null
cp /etc/okaeri/server-ca.crt first-ca.crt
install_pi --domain club.example --cert own.crt --key own.key
[[ $(okaeri --version) == 99.0 && $(find /opt/okaeri/releases -maxdepth 1 | wc -l) == 2 ]]
health own.crt club.example
intact

step "Pairing with what the installer was told"
install_pi --server https://club.example --ca own.crt
grep -qzx OKAERI_KIOSK_SERVER=https://club.example "/proc/$(app)/environ"
systemctl stop okaeri-kiosk
okaeri-kiosk pair https://club.example "$(okaeri kiosk add --facility AA 2>/dev/null)" >/dev/null

step "Without the proxy"
install_pi --no-proxy
install_pi
running server kiosk
refused pgrep -x caddy

step "Uninstalling keeps the data, and installing again finds it"
install_pi --uninstall
install_pi --uninstall
refused pgrep -u okaeri-kiosk,okaeri-server,okaeri-proxy
refused grep . <(find /opt /usr/local /etc -iname '*okaeri*' ! -path /etc/okaeri)
install_pi both --domain okaeri.local
intact
within 10 health first-ca.crt okaeri.local
step "Done"
