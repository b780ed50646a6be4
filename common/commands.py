"""How both commands end when something is refused: the cause on standard error, no traceback."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError

from common.errors import Refusal


@contextmanager
def causes_explained(setting_prefix: str) -> Iterator[None]:
    try:
        yield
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


_CAUSES: dict[type, str] = {
    FileNotFoundError: "ファイルかフォルダがありません",
    IsADirectoryError: "ファイルではなくフォルダです",
    PermissionError: "読み書きする権限がありません",
}
