"""Freeze, collect and report studies against a small real model on this machine, with no key.

The model is served on loopback from an environment of its own, .venv-local, which the first run makes.
It takes the place of every model in a study, roles included, in a scratch copy of the workspace.
"""

import argparse
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import sysconfig
import tempfile
import time
import venv
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".venv-local"
PACKAGES = ["torch==2.16.0", "transformers[serving]==5.27.1"]
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
RUNNER = Path(sysconfig.get_path("scripts"), "runner")
GENERATED = ("frozen", "cache", "episodes", "journals", "rehearsals", "reports")
SAMPLING = ("temperature", "top_p", "seed")
STARTUP_SECONDS = 900  # the first start downloads the weights
STOPPED = 3  # the exit code of a collection that ends with trials left


def install() -> Path:
    """Give the folder of the environment's programs."""
    programs = Path(sysconfig.get_path("scripts", "venv", {"base": ENVIRONMENT}))
    record = ENVIRONMENT / "installed.txt"
    wanted = "\n".join(PACKAGES)
    if not record.exists() or record.read_text() != wanted:
        print(f"Installing {' and '.join(PACKAGES)} in {ENVIRONMENT.name}", file=sys.stderr)
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
        subprocess.run([programs / "pip", "install", "--quiet", *PACKAGES], check=True)
        record.write_text(wanted)
    return programs


@contextmanager
def serving(model: str) -> Iterator[str]:
    """Give the base URL of a server that has loaded `model`."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        host, port = probe.getsockname()
    command = [install() / "transformers", "serve", model, "--host", host, "--port", str(port)]
    command += ["--device", "cpu", "--default-seed", "1"]
    print(f"Starting {model}", file=sys.stderr)
    # PyTorch's threads spin while they wait for each other, which is many times slower on a busy machine.
    environment = {"OMP_NUM_THREADS": "1", **os.environ}
    environment |= {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_UPDATE_CHECK": "1"}
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(command, env=environment, stdout=log, stderr=log) as server,
    ):
        try:
            if not listens(server, (host, port)):
                log.seek(0)
                sys.exit(f"The model's server did not start:\n{log.read().decode(errors='replace')}")
            yield f"http://{host}:{port}/v1"
        finally:
            server.kill()


def listens(server: subprocess.Popen[bytes], address: tuple[str, int]) -> bool:
    """Wait for the port, which opens once the model is loaded."""
    deadline = time.monotonic() + STARTUP_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(ConnectionError), socket.create_connection(address):
            return True
        time.sleep(0.2)
    return False


def copy_workspace(source: Path, target: Path) -> None:
    """Copy drafts and their inputs, but no key, frozen protocol or result."""
    for name in ("protocols", "prompts", "data"):
        top = source / name
        shutil.copytree(
            top, target / name, ignore=lambda folder, _, top=top: GENERATED if Path(folder) == top else ()
        )


def localise(path: Path, base_url: str, model: str, max_tokens: int) -> None:
    """Point every model entry of a draft at the local server. They keep their names, which contrasts use."""

    def local(entry: dict[str, Any]) -> dict[str, Any]:
        return {
            "api": "openai",
            "base_url": base_url,
            "model": model,
            "max_tokens": min(entry["max_tokens"], max_tokens),
            "price": {"input": 0, "output": 0},
            "params": {key: value for key, value in entry.get("params", {}).items() if key in SAMPLING},
        }

    yaml = YAML()
    draft = yaml.load(path)
    draft["models"] = {name: local(entry) for name, entry in draft["models"].items()}
    for role in draft.get("roles", {}).values():
        role["model"] = local(role["model"])
    yaml.dump(draft, path)


def run_study(name: str, workspace: Path, trials: int | None) -> bool:
    """Say whether every command worked and the model's replies all arrived."""

    def runner(verb: str, *arguments: str, **how: Any) -> subprocess.CompletedProcess[bytes]:
        return subprocess.run([RUNNER, verb, name, *arguments], cwd=workspace, **how)

    limit = ["--limit", str(trials)] if trials else []
    if (
        runner("freeze").returncode
        # The server answers one request at a time, so more in flight would only time out in its queue.
        or runner("collect", "--concurrency", "1", *limit).returncode not in (0, STOPPED)
        or runner("report").returncode
    ):
        return False
    status = json.loads(runner("status", "--json", stdout=subprocess.PIPE, check=True).stdout)
    outcomes = status["outcomes"]
    return outcomes["unsent"] < status["scheduled"] and not outcomes["undelivered"]


def parse_arguments() -> argparse.Namespace:
    studies = sorted(path.stem for path in ROOT.glob("protocols/*.yaml"))
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("studies", nargs="*", default=["local"], metavar="STUDY", help=f"of: {', '.join(studies)}")
    add("--trials", type=int, help="collect only this many trials of each study")
    add("--model", default=MODEL, help="a chat model's id on Hugging Face, or its folder")
    add("--max-tokens", type=int, default=128, help="lower every entry's max_tokens to this")
    add("--keep", type=Path, metavar="DIR", help="make the workspace in this new folder, and keep it")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.studies if name not in studies]:
        parser.error(f"there is no study '{unknown[0]}'. The studies: {', '.join(studies)}")
    if arguments.max_tokens < 1 or (arguments.trials is not None and arguments.trials < 1):
        parser.error("--trials and --max-tokens must be positive")
    if arguments.keep and arguments.keep.exists():
        parser.error(f"{arguments.keep} already exists")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the server is stopped then too
    failed = []
    with serving(arguments.model) as base_url, tempfile.TemporaryDirectory() as scratch:
        workspace = arguments.keep or Path(scratch)
        copy_workspace(ROOT, workspace)
        for name in dict.fromkeys(arguments.studies):
            print(f"\n{name}: every model is {arguments.model}, on this machine\n", flush=True)
            localise(workspace / f"protocols/{name}.yaml", base_url, arguments.model, arguments.max_tokens)
            if not run_study(name, workspace, arguments.trials):
                failed.append(name)
    if failed:
        sys.exit(f"A command failed, or replies did not arrive, in: {', '.join(failed)}")


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
