"""Progress reporting for a long step: a bar on a terminal, and a periodic line in the log."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

lazy from tqdm import tqdm

LOG_INTERVAL_SECONDS = 30
BAR_DELAY_SECONDS = 3
BAR_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"

logger = logging.getLogger("hydroxa")


@contextmanager
def report_progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with the cumulative number of completed units, out of `total`."""
    bar = None
    if sys.stderr.isatty():
        bar = tqdm(desc=label, total=total, delay=BAR_DELAY_SECONDS, leave=False, bar_format=BAR_FORMAT)
    next_log_time = time.monotonic() + LOG_INTERVAL_SECONDS

    def set_progress(completed_count: int) -> None:
        nonlocal next_log_time
        if bar is not None:
            bar.update(completed_count - bar.n)
        if time.monotonic() >= next_log_time:
            logger.info("%s: %.0f%%", label, 100 * completed_count / max(total, 1))
            next_log_time = time.monotonic() + LOG_INTERVAL_SECONDS

    try:
        yield set_progress
    finally:
        if bar is not None:
            bar.close()
