import subprocess
import sys

from helpers import ROOT

STREAM_COUNT = 5000


def test_mutated_records_never_crash_or_read_out_of_bounds():
    command = [sys.executable, ROOT / "tests/fuzz_records.py", str(STREAM_COUNT)]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    accepted_count, rejected_count = (int(word) for word in result.stdout.split() if word.isdecimal())
    assert accepted_count + rejected_count == STREAM_COUNT
    assert min(accepted_count, rejected_count) > 500
