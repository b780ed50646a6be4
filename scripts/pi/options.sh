# shellcheck shell=bash disable=SC2034
# The installer's options, and everything that can be refused before the first change.

usage() {
    cat <<'TEXT'
使い方: sudo scripts/install-pi [kiosk | server | both] [オプション]

  kiosk    カードをタッチする端末
  server   サーバー
  both     1台で両方
  省くと、入っているものを更新します。何も入っていなければ kiosk です。

端末のオプション
  --server URL             ペアリングの画面に、はじめから入れておくURL
  --ca FILE                そのサーバーの証明書を発行した認証局（PEM）

サーバーのオプション（省くと「ホスト名.local」と、この機械の認証局を使います）
  --domain NAME            サーバーの名前。証明書はインターネットから自動で取ります
  --local-ca               --domain の証明書を、この機械の認証局で発行する
  --cert FILE --key FILE   --domain に、手持ちの証明書と秘密鍵（PEM）を使う
  --no-proxy               Caddy を使わず、127.0.0.1:8000 だけで待ち受ける

  --uninstall              削除する。データと設定は残ります
TEXT
}

role='' server='' ca='' domain='' cert='' key='' local_ca='' no_proxy_wanted='' uninstall=''
roles=()

has() { [[ " ${roles[*]} " == *" $1 "* ]]; }
installed() { [[ -e /etc/systemd/system/okaeri-$1.service ]]; }

read_options() {
    while (($#)); do
        [[ $1 != --*=* ]] || set -- "${1%%=*}" "${1#*=}" "${@:2}"
        case $1 in
        kiosk | server | both)
            [[ ! $role ]] || fail "kiosk、server、both は、どれか1つだけ指定してください。"
            role=$1
            ;;
        --server | --ca | --domain | --cert | --key)
            [[ ${2:-} && $2 != --* ]] || fail "$1 のあとに値がありません。"
            printf -v "${1#--}" %s "$2"
            shift
            ;;
        --local-ca) local_ca=yes ;;
        --no-proxy) no_proxy_wanted=yes ;;
        --uninstall) uninstall=yes ;;
        -h | --help) usage && exit ;;
        *) fail "$1 という指定はありません。使い方は --help で出ます。" ;;
        esac
        shift
    done
}

is_address() { [[ $1 =~ ^[0-9]+(\.[0-9]+){3}$ ]]; }

check_options() {
    local for_kiosk=$server$ca for_server=$domain$cert$key$local_ca$no_proxy_wanted file
    local label='[A-Za-z0-9]([A-Za-z0-9-]*[A-Za-z0-9])?' rest='(:[0-9]{1,5})?(/[A-Za-z0-9._~/-]*)?'
    local host="$label(\.$label)*"
    [[ ! $uninstall || ! $role$for_kiosk$for_server ]] ||
        fail "--uninstall は、ほかの指定といっしょには使えません。"
    if [[ $for_kiosk && $role != kiosk && $role != both ]] &&
        { [[ $role ]] || installed server; } && ! installed kiosk; then
        fail "--server と --ca は、端末（kiosk か both）のオプションです。"
    fi
    if [[ $for_server && $role != server && $role != both ]] && ! installed server; then
        fail "--domain などは、サーバー（server か both）のオプションです。"
    fi
    [[ ! $server || $server =~ ^(https://$host|http://(127\.0\.0\.1|localhost))$rest$ ]] ||
        fail "--server には https:// で始まるURLを指定してください（例: https://okaeri.example.jp）。"
    [[ ! $domain || $domain =~ ^$host$ ]] ||
        fail "--domain には名前だけを指定してください（例: okaeri.example.jp）。"
    [[ ! $no_proxy_wanted || ! $domain$cert$key$local_ca ]] ||
        fail "--no-proxy は、--domain や証明書の指定といっしょには使えません。"
    [[ ! $cert$key$local_ca || $domain ]] || fail "--domain も指定してください。"
    [[ ! $cert$key || ($cert && $key) ]] || fail "--cert と --key は、両方を指定してください。"
    [[ ! $cert || ! $local_ca ]] || fail "--cert と --local-ca は、どちらか1つにしてください。"
    for file in "$ca" "$cert" "$key"; do
        [[ ! $file || (-f $file && -r $file) ]] || fail "$file を読めません。"
    done
    for file in "$ca" "$cert"; do
        [[ ! $file ]] || { grep -q 'BEGIN CERTIFICATE' "$file" && openssl x509 -noout -in "$file"; } \
            2>/dev/null || fail "$file は PEM 形式の証明書ではありません。"
    done
    [[ ! $cert ]] || check_certificate
}

check_certificate() {
    local check=-checkhost public
    public=$(openssl pkey -pubout -passin pass: -in "$key" 2>/dev/null) ||
        fail "$key は、パスワードのない PEM 形式の秘密鍵ではありません。"
    [[ $public == "$(openssl x509 -noout -pubkey -in "$cert")" ]] ||
        fail "$key は、$cert の秘密鍵ではありません。"
    ! is_address "$domain" || check=-checkip
    [[ $(openssl x509 -noout "$check" "$domain" -in "$cert") == *"does match"* ]] ||
        fail "$cert は、$domain の証明書ではありません。"
    openssl x509 -noout -checkend 0 -in "$cert" >/dev/null || fail "$cert は期限が切れています。"
}

check_machine() {
    ((EUID == 0)) || fail "先頭に sudo を付けてください。"
    [[ -d /run/systemd/system ]] || fail "systemd で起動した機械で実行してください。"
    [[ ! $uninstall ]] || return 0
    grep -qsE '^1[23]\b' /etc/debian_version ||
        fail "Raspberry Pi OS（Debian 12 か 13）が必要です。"
    # Several libraries have no 32-bit build, and would need hours and a Rust compiler.
    [[ $(dpkg --print-architecture) == @(arm64|amd64) ]] || fail "64ビット版の OS が必要です。"
}

# The roles share one release, so those that are there are upgraded with the one that is asked for.
choose_roles() {
    if installed server || [[ $role == @(server|both) ]]; then
        roles+=(server)
        if [[ ! $no_proxy_wanted ]] && { [[ $domain ]] || installed proxy || ! installed server; }; then
            roles+=(proxy)
        fi
    fi
    if installed kiosk || [[ $role == @(kiosk|both) ]] || ! has server; then
        roles+=(kiosk)
    fi
}

check_roles() {
    if has kiosk && systemctl -q is-active display-manager; then
        fail "デスクトップが画面を使っています。Raspberry Pi OS Lite を使うか、次を実行してからやり直してください。" \
            "  sudo systemctl set-default multi-user.target && sudo reboot"
    fi
    if has proxy && [[ $(dpkg --verify caddy 2>/dev/null) == */etc/caddy/Caddyfile* ]]; then
        fail "この機械の Caddy は、ほかの用途に使われています。--no-proxy を付けてください。"
    fi
}
