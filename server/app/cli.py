"""The `okaeri` command. Its help is in Japanese, like all that users read."""

from importlib.metadata import version

from cyclopts import App, Parameter

from common.commands import run_command
from server.app.commands import accounts, audit, billing, fees, files, kiosks, server
from server.app.commands import debits as _debits  # noqa: F401 (it adds commands to `billing`)
from server.app.commands import ledger as _  # noqa: F401 (it adds commands to `billing`)
from server.app.commands import papers as _papers  # noqa: F401 (likewise)

app = App(
    name="okaeri",
    help="放課後児童クラブの入退室と請求。データの場所は OKAERI_DATA で指定します。",
    version=lambda: version("okaeri"),
    default_parameter=Parameter(negative=()),
    result_action="return_none",
)
for command in (server.demo, server.init, server.serve, files.export, files.template):
    app.command(command)
app.command(files.import_file, name="import")
billing.app.command(fees.preview)
for group in (accounts.app, audit.app, billing.app, kiosks.app):
    app.command(group)


def main() -> None:
    run_command(app, "OKAERI_")
