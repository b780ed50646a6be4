"""What the installer refuses before it changes anything."""

import shutil
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import pytest
import trustme

from tests.support.needs import program

SCRIPTS = Path(__file__).parents[2] / "scripts"
OWN = "server --domain club.example"


@pytest.fixture(scope="module")
def install(tmp_path_factory):
    """The installer, cut off where it would turn to the machine that runs the tests."""
    program("openssl", "openssl")
    folder = tmp_path_factory.mktemp("installer")
    shutil.copytree(SCRIPTS / "pi", folder / "scripts/pi")
    checks, _ = (SCRIPTS / "install-pi").read_text().split("\ncheck_machine\n")
    checks = checks.replace("\nread_options ", "\ninstalled() { false; }\nread_options ")
    (folder / "scripts/install-pi").write_text(checks)

    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.crt")
    long_ago = {"not_after": datetime(2020, 1, 1, tzinfo=UTC)}
    for name, options in {"own": {}, "old": long_ago}.items():
        issued = authority.issue_cert("club.example", "127.0.0.1", **options)
        issued.cert_chain_pems[0].write_to_path(folder / f"{name}.crt")
        issued.private_key_pem.write_to_path(folder / f"{name}.key")
    return lambda line: subprocess.run(
        ["bash", "scripts/install-pi", *line.split()], cwd=folder, capture_output=True, timeout=30
    )


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("kiosc", "kiosc という指定はありません"),
        ("kiosk server", "どれか1つだけ"),
        ("--server", "値がありません"),
        ("--server --ca ca.crt", "値がありません"),
        ("--server http://club.example", "https://"),
        ("--server https://club.example/$x", "https://"),
        ("--ca nowhere.crt", "nowhere.crt を読めません"),
        ("--ca own.key", "証明書ではありません"),
        ("server --ca ca.crt", "端末（kiosk か both）のオプション"),
        ("--domain club.example", "サーバー（server か both）のオプション"),
        ("server --domain https://club.example", "名前だけ"),
        ("server --local-ca", "--domain も"),
        ("kiosk --uninstall", "いっしょには使えません"),
        (f"{OWN} --no-proxy", "いっしょには使えません"),
        (f"{OWN} --cert own.crt", "両方を"),
        (f"{OWN} --cert own.crt --key own.key --local-ca", "どちらか1つ"),
        (f"{OWN} --cert own.crt --key own.crt", "PEM 形式の秘密鍵ではありません"),
        (f"{OWN} --cert own.crt --key old.key", "own.crt の秘密鍵ではありません"),
        (f"{OWN} --cert old.crt --key old.key", "期限が切れています"),
        ("server --domain other.example --cert own.crt --key own.key", "other.example の証明書で"),
    ],
)
def test_a_bad_option_is_refused_with_its_cause(install, line, cause):
    done = install(line)
    assert done.returncode == 1
    assert cause in done.stderr.decode()


@pytest.mark.parametrize(
    "line",
    [
        "",
        "--help",
        "--uninstall",
        "--server=https://club.example:8443/ --ca ca.crt",
        "both --server http://127.0.0.1:8000 --no-proxy",
        f"{OWN} --local-ca",
        f"{OWN} --cert own.crt --key own.key",
        "both --domain 127.0.0.1 --cert own.crt --key own.key",
    ],
)
def test_good_options_pass(install, line):
    done = install(line)
    assert (done.returncode, done.stderr.decode()) == (0, "")
