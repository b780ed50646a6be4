"""How both commands end when something is refused: the cause on standard error, no traceback."""

import io
import sys
from collections.abc import Callable

from pydantic import ValidationError

from common.errors import Refusal

_CAUSES: dict[type, str] = {
    FileNotFoundError: "ファイルかフォルダがありません",
    IsADirectoryError: "ファイルではなくフォルダです",
    PermissionError: "読み書きする権限がありません",
}


def run_command(command: Callable[[], object], setting_prefix: str) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a service's locale is often plain ASCII
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        command()
    except Refusal as refusal:
        raise SystemExit(str(refusal)) from None
    except ValidationError as error:
        causes = (f"{setting_prefix}{str(e['loc'][0]).upper()}: {e['msg']}" for e in error.errors())
        raise SystemExit("\n  ".join(["設定が正しくありません", *causes])) from None
    except BrokenPipeError:
        raise SystemExit(141) from None  # as when the shell's `head` has read enough
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        raise SystemExit(f"{where}{_CAUSES.get(type(error)) or error.strerror or error}") from None
