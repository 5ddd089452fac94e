"""Job logs: writing one, and extracting the causes of failures from them."""

import atexit
import gc
import logging
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hydroxa.core.errors import InputError
from hydroxa.runtime.installation import PathLike

ERROR_PREFIX = "hydroxa: error: "
SIGTERM_EXIT_CODE = 128 + signal.SIGTERM  # as a shell reports it
GC_THRESHOLD = 200_000  # at the default threshold, garbage collection adds a tenth to the import time

logger = logging.getLogger("hydroxa")


def configure_process(handler: logging.Handler) -> None:
    """Configure logging, signals and garbage collection. These are global, so the library API must not call this."""
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    # SystemExit unwinds the stack, so that partial files are removed.
    signal.signal(signal.SIGTERM, lambda _signal, _frame: sys.exit(SIGTERM_EXIT_CODE))
    gc.set_threshold(GC_THRESHOLD)
    atexit.register(gc.freeze)


def describe_error(error: Exception) -> str:
    if isinstance(error, MemoryError):  # often has no message
        return f"out of memory. {error}".strip()
    return str(error)


@contextmanager
def log_job(path: PathLike) -> Iterator[None]:
    """Log to `path`. If the block raises, log the cause as the last entry and exit the process."""
    handler = logging.FileHandler(path, "w")
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    configure_process(handler)
    logger.info("started")
    try:
        yield
    except (InputError, OSError, MemoryError) as error:
        logger.error("%s%s", ERROR_PREFIX, describe_error(error))
        sys.exit(1)
    except Exception as error:
        logger.exception("unexpected exception")
        logger.error("%s%r, which is a bug in Hydroxa. The log has the traceback.", ERROR_PREFIX, error)
        sys.exit(1)
    logger.info("finished")


def collect_failure_causes(log_directory: PathLike, *, min_mtime: float) -> str:
    """One message for each distinct cause of failure in the logs that were modified at or after `min_mtime`."""
    log_path_by_cause: dict[str, Path] = {}
    for path in sorted(Path(log_directory).rglob("*.log")):
        if path.stat().st_mtime >= min_mtime:
            _, separator, cause = path.read_text(errors="replace").partition(ERROR_PREFIX)
            if separator:
                log_path_by_cause.setdefault(cause.strip(), path)
    return "\n".join(f"{ERROR_PREFIX}{cause} (log: {path})" for cause, path in log_path_by_cause.items())
