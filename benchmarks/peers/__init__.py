"""The peers: their pinned packages, and how each is given a workload.

Each reads the same items, sends the same prompts, keeps its replies on disk and scores the same final answer.
"""

import subprocess
import sys
from abc import ABC, abstractmethod
from pathlib import Path

import orjson

from benchmarks.bench import CACHE, Bench
from benchmarks.isolation import is_isolated
from benchmarks.process import Timing, measure
from benchmarks.workloads import MAX_TOKENS, MODEL, WORKLOADS, Workload

HERE = Path(__file__).parent
ITEMS = "items.jsonl"
ANSWER = r'"answer": (\d+)'
OFFLINE = {
    "OPENAI_API_KEY": "not-a-real-key",
    "HF_HUB_OFFLINE": "1",
    "HF_DATASETS_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "TQDM_DISABLE": "1",  # Curator would redraw its bar six times a trial
}

Invocation = tuple[list[str | Path], dict[str, str]]


class Peer(ABC):
    name: str
    packages: tuple[str, ...]
    usual: tuple[str, ...]  # its workloads in a default run
    possible: tuple[str, ...] = tuple(WORKLOADS)  # and in a thorough one
    python: tuple[str, ...] = (sys.executable,)  # the command that makes its environment

    @property
    def home(self) -> Path:
        return CACHE / self.name

    def install(self) -> None:
        record = self.home / "installed.txt"
        wanted = "\n".join(self.packages)
        if not record.exists() or record.read_text() != wanted:
            print(f"Installing {self.name} in {self.home}", file=sys.stderr)
            for command in self.installation():
                subprocess.run(command, check=True, stdout=sys.stderr)
            record.write_text(wanted)

    def installation(self) -> list[list[str | Path]]:
        return [
            [*self.python, "-m", "venv", "--clear", self.home],
            [self.home / "bin/pip", "install", "--quiet", *self.packages],
        ]

    def run(self, bench: Bench, workload: Workload) -> Timing:
        if not is_isolated():
            raise RuntimeError("a peer runs only where loopback is the whole network")
        with bench.folder() as folder:
            workload.write_items(folder / ITEMS)
            command, settings = self.prepare(folder, bench.server.url(), workload.concurrency)
            bench.server.behave(workload.server)
            timing = measure(command, folder, bench.environment | OFFLINE | settings)
        bench.server.check_work(workload)
        return timing

    @abstractmethod
    def prepare(self, folder: Path, url: str, concurrency: int) -> Invocation:
        """Write what the peer needs into `folder`, and give its command and environment."""


class BareClient(Peer):
    """No rival, but the floor under `runner`. It needs no environment of its own."""

    name = "bare client"
    usual = tuple(WORKLOADS)

    def prepare(self, folder: Path, url: str, concurrency: int) -> Invocation:
        return [sys.executable, HERE / "bare_client.py", ITEMS, url, MODEL, str(concurrency)], {}


class Curator(Peer):
    name = "curator"
    packages = ("bespokelabs-curator==0.1.31",)
    python = ("env", "PYENV_VERSION=3.12", "python3.12")  # the last that its pinned pandas builds for
    usual = ("single", "burst", "steady", "large")

    def prepare(self, folder: Path, url: str, concurrency: int) -> Invocation:
        # It would download a tokenizer, of which litellm ships a copy.
        tokenizers = next(self.home.glob("lib/*/site-packages/litellm/litellm_core_utils/tokenizers"))
        settings = {
            "TELEMETRY_ENABLED": "false",
            "CURATOR_VIEWER": "false",
            "CURATOR_DISABLE_RICH_DISPLAY": "1",
            "CURATOR_CACHE_DIR": str(folder / "cache"),
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "TIKTOKEN_CACHE_DIR": str(tokenizers),
        }
        arguments = [ITEMS, url, MODEL, str(MAX_TOKENS), str(concurrency), ANSWER]
        return [self.home / "bin/python", HERE / "curator_task.py", *arguments], settings


class LmEval(Peer):
    name = "lm-eval"
    packages = ("lm-eval[api]==0.4.13",)
    usual = ("single", "burst", "steady", "large")

    def prepare(self, folder: Path, url: str, concurrency: int) -> Invocation:
        extraction = [{"function": "regex", "regex_pattern": ANSWER}, {"function": "take_first"}]
        task = {
            "task": "bench",
            "dataset_path": "json",
            "dataset_kwargs": {"data_files": {"test": ITEMS}},
            "test_split": "test",
            "output_type": "generate_until",
            "doc_to_text": "question",
            "doc_to_target": "answer",
            "generation_kwargs": {"until": [], "max_gen_toks": MAX_TOKENS},
            "filter_list": [{"name": "answer", "filter": extraction}],
            "metric_list": [{"metric": "exact_match", "aggregation": "mean", "higher_is_better": True}],
        }
        (folder / "bench.yaml").write_bytes(orjson.dumps(task))
        model = f"model={MODEL},base_url={url}/chat/completions,num_concurrent={concurrency}"
        command = [
            *(self.home / "bin/lm_eval", "--model", "local-chat-completions", "--apply_chat_template"),
            *("--model_args", f"{model},tokenized_requests=False", "--tasks", "bench.yaml"),
            *("--use_cache", "cache/replies", "--log_samples", "--output_path", "results"),
        ]
        return command, {"HF_HOME": str(folder / "datasets")}


class Inspect(Peer):
    name = "inspect"
    packages = ("inspect-ai==0.3.299", "openai==3.77.0")
    usual = ("single", "burst", "steady")

    def prepare(self, folder: Path, url: str, concurrency: int) -> Invocation:
        (folder / "task.py").write_bytes((HERE / "inspect_task.py").read_bytes())
        command = [
            *(self.home / "bin/inspect", "eval", "task.py", "--model", f"openai-api/local/{MODEL}"),
            *("--max-connections", str(concurrency), "--max-tokens", str(MAX_TOKENS), "--display", "none"),
            *("-T", f"items={ITEMS}"),
        ]
        return command, {"LOCAL_BASE_URL": url, "LOCAL_API_KEY": "not-a-real-key", "ANSWER_PATTERN": ANSWER}


class Promptfoo(Peer):
    name = "promptfoo"
    packages = ("promptfoo@0.126.0",)
    usual = possible = ("single",)

    def installation(self) -> list[list[str | Path]]:
        return [["npm", "install", "--prefix", self.home, "--no-audit", "--ignore-scripts", *self.packages]]

    def prepare(self, folder: Path, url: str, concurrency: int) -> Invocation:
        items = map(orjson.loads, (folder / ITEMS).read_bytes().splitlines())
        provider = {"id": f"openai:chat:{MODEL}", "config": {"apiBaseUrl": url, "max_tokens": MAX_TOKENS}}
        config = {
            "prompts": ["{{ question }}"],
            "providers": [provider],
            "defaultTest": {"assert": [{"type": "contains", "value": '"answer": {{ answer }}'}]},
            "tests": [{"vars": item} for item in items],
        }
        (folder / "promptfooconfig.json").write_bytes(orjson.dumps(config))
        settings = {
            "PROMPTFOO_DISABLE_TELEMETRY": "1",
            "PROMPTFOO_DISABLE_UPDATE": "1",
            "PROMPTFOO_CACHE_PATH": str(folder / "cache"),
            "PROMPTFOO_FAILED_TEST_EXIT_CODE": "0",
        }
        program = self.home / "node_modules/.bin/promptfoo"
        return [program, "eval", "--no-progress-bar", "--max-concurrency", str(concurrency)], settings


PEERS = {peer.name: peer for peer in (Curator(), LmEval(), Inspect(), Promptfoo())}
