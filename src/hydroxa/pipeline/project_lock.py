"""Detects whether another run is using the project directory."""

import fcntl
import os
import threading
import time
from contextlib import suppress
from pathlib import Path

from hydroxa.pipeline.snakemake_hooks import list_lock_files

LOCK_PATH = Path(".snakemake/hydroxa.lock")
HEARTBEAT_INTERVAL_SECONDS = 20
HEARTBEAT_TIMEOUT_SECONDS = 120
MAX_HOSTNAME_BYTES = 256


def lock_project() -> bool:
    """Hold a shared lock until this process exits. Return False if another run is active.

    Some cluster file systems keep locks per host, so each run also writes its host name to the lock file
    periodically, as a heartbeat.
    """
    LOCK_PATH.parent.mkdir(exist_ok=True)
    descriptor = os.open(LOCK_PATH, os.O_CREAT | os.O_RDWR, 0o666)
    hostname = os.uname().nodename.encode()
    has_recent_heartbeat = time.time() - os.fstat(descriptor).st_mtime < HEARTBEAT_TIMEOUT_SECONDS
    if has_recent_heartbeat and os.pread(descriptor, MAX_HOSTNAME_BYTES, 0) not in (b"", hostname):
        return False

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        is_only_run = False
    except OSError:  # the file system does not support locks
        is_only_run = not (has_recent_heartbeat and list_lock_files())
    else:
        is_only_run = True

    with suppress(OSError):
        fcntl.flock(descriptor, fcntl.LOCK_SH)
    os.ftruncate(descriptor, 0)
    threading.Thread(target=_write_heartbeats, args=(descriptor, hostname), daemon=True).start()
    return is_only_run


def _write_heartbeats(descriptor: int, hostname: bytes) -> None:
    while True:
        with suppress(OSError):
            os.pwrite(descriptor, hostname, 0)
        time.sleep(HEARTBEAT_INTERVAL_SECONDS)
