"""How a job's failure is reported."""

import subprocess
import sys

from hydroxa.pipeline.jobs import collect_failure_causes


def test_log_job_reports_memory_error_without_message(tmp_path):
    script = "from hydroxa.pipeline.jobs import log_job\nwith log_job('job.log'):\n    raise MemoryError"
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 1
    assert collect_failure_causes(tmp_path, min_mtime=0).startswith("hydroxa: error: out of memory.")
