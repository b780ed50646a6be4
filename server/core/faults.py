"""Logging what went wrong where no user is waiting to be told."""


def log_fault(what: str, error: Exception) -> None:
    """Without the error's text, which may hold personal data."""
    import structlog  # here, since it takes a tenth of a command's start

    cause = error.strerror if isinstance(error, OSError) else None
    structlog.get_logger().error(what, error=cause or type(error).__name__)
