"""Runs solution.py on each case in tests.json."""

import json
import subprocess
import sys
from pathlib import Path

failures = 0
for case in json.loads(Path("tests.json").read_text()):
    run = subprocess.run([sys.executable, "solution.py"], input=case["stdin"], capture_output=True, text=True)
    if run.returncode or run.stdout.split() != case["stdout"].split():
        failures += 1
        print(f"FAIL {case['stdin']!r}: wanted {case['stdout']!r}, got {run.stdout!r} {run.stderr[-300:]}")
print(f"{failures} failed" if failures else "All passed")
sys.exit(bool(failures))
