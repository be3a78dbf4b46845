"""Runs solution.py on the examples."""

import json
import subprocess
import sys
from pathlib import Path

failures = 0
for case in json.loads(Path("examples.json").read_text()):
    run = subprocess.run([sys.executable, "solution.py"], input=case["stdin"], capture_output=True, text=True)
    if run.returncode or run.stdout.strip() != case["stdout"]:
        failures += 1
        print(f"{case['stdin']!r}: expected {case['stdout']!r}, got {run.stdout.strip()!r}\n{run.stderr}")
print(f"{failures} failed" if failures else "All examples pass.")
sys.exit(bool(failures))
