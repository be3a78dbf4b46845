"""Fuzz one parser: `python -m fuzz TARGET [SECONDS]`. A failing input is saved in `fuzz/seeds/TARGET/`,
where the tests replay it."""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["runner", "jinja2", "ruamel"]):
    from fuzz.targets import TARGETS

name, seconds = [*sys.argv[1:], "", ""][:2]
if name not in TARGETS:
    sys.exit(f"{__doc__}\nTargets: {', '.join(TARGETS)}")
seeds = Path(__file__).parent / "seeds" / name
with tempfile.TemporaryDirectory() as corpus:
    limits = [f"-max_total_time={seconds or 30}", "-max_len=2000", "-timeout=20", "-rss_limit_mb=1500"]
    words = f"-dict={Path(__file__).with_name('words.dict')}"
    atheris.Setup([name, corpus, str(seeds), f"-artifact_prefix={seeds}/", words, *limits], TARGETS[name])
    atheris.Fuzz()
