"""A workload as a study of `runner`'s, driven through the installed command."""

import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import orjson

from benchmarks.bench import Bench
from benchmarks.process import STDOUT, Failure, Timing, measure
from benchmarks.server import PROVIDER, Counts
from benchmarks.workloads import JUDGE, MAX_TOKENS, MODEL, Workload, prose

RUNNER = Path(sys.executable).with_name("runner")
NAME = "study"
BUDGET_USD = 100_000
KEY = {"RUNNER_API_KEY_127_0_0_1": "not-a-real-key"}


def _action(name: str, kind: str) -> dict[str, Any]:
    return {"type": "object", "properties": {name: {"type": kind}}, "required": [name]}


@dataclass
class Study:
    bench: Bench
    workload: Workload
    folder: Path
    tls: bool = False
    environment: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in ("protocols", "prompts", "data"):
            (self.folder / name).mkdir()
        self.workload.write_items(self.folder / "data/items.jsonl")
        prompts = {
            "system": prose(self.workload.system_bytes, seed=0),
            "user": "{{ item.question }}" + (" Style {{ vars.style }}." if self.workload.cells > 1 else ""),
            "judge": "{{ item.question }}\nIs this reply correct?\n{{ reply }}",
        }
        for name, text in prompts.items():
            (self.folder / f"prompts/{name}.md").write_text(text)
        self.write_draft(BUDGET_USD)

    def write_draft(self, budget_usd: int) -> None:
        workload = self.workload
        condition = {"user": "prompts/user.md"}
        if workload.system_bytes:
            condition["system"] = "prompts/system.md"
        draft: dict[str, Any] = {
            "items": {"file": "data/items.jsonl"},
            "conditions": {"asked": condition},
            "models": {"subject": self._model(MODEL)},
            "stop": {"budget_usd": budget_usd},
        }
        if workload.server.turns > 1:
            cases = '[{"stdin": "", "stdout": "{{ item.answer }}\\n"}]'
            draft["episode"] = {
                "tools": ["shell"],
                "max_turns": workload.server.turns,
                "reference": {"files": {"answer.txt": "{{ item.answer }}\n"}},
                "grader": {"submit": ["answer.txt"], "command": "cat answer.txt", "cases": cases},
            }
        else:
            expected = {"field": "answer", "expected": "{{ item.answer }}", "match": "number"}
            draft["scorer"] = {"action": _action("answer", "number"), **expected}
        if workload.cells > 1:
            draft["factors"] = {"style": list(range(workload.cells))}
            draft["analysis"] = {"contrasts": {"style": {"a": {"style": 0}, "b": {"style": 1}}}}
        if workload.judged:
            judge = {"when": "after", "prompt": "prompts/judge.md", "action": _action("correct", "boolean")}
            draft["roles"] = {"judge": {**judge, "model": self._model(JUDGE)}}
            draft.setdefault("analysis", {})["measures"] = {"approved": "roles.judge.correct"}
        (self.folder / f"protocols/{NAME}.yaml").write_bytes(orjson.dumps(draft, option=orjson.OPT_INDENT_2))

    def _model(self, model: str) -> dict[str, Any]:
        return {
            "base_url": self.bench.server.url(tls=self.tls),
            "model": model,
            "provider": PROVIDER.lower(),
            "max_tokens": MAX_TOKENS,
            "price": {"input": 1, "output": 1},
        }

    def run(self, verb: str, *arguments: str, **how: Any) -> Timing:
        environment = self.bench.environment | KEY | self.environment
        if self.tls:
            environment["SSL_CERT_FILE"] = str(self.bench.server.authority)
        return measure([RUNNER, verb, NAME, *arguments], self.folder, environment, **how)

    def collect(self, *arguments: str, **how: Any) -> Timing:
        self.bench.server.behave(self.workload.server)
        return self.run("collect", "--concurrency", str(self.workload.concurrency), *arguments, **how)

    def status(self) -> dict[str, Any]:
        self.run("status", "--json")
        return orjson.loads((self.folder / STDOUT).read_bytes())

    def check_work(self) -> Counts:
        """Hold the server's count and the journal's outcomes to the workload."""
        counts = self.bench.server.check_work(self.workload)
        outcomes = self.status()["outcomes"]
        if (outcomes["passed"], outcomes["failed"]) != (counts.right, self.workload.trials - counts.right):
            raise Failure(f"{counts.right:,} of {self.workload.trials:,} replies were right, not {outcomes}")
        return counts

    @property
    def journal_bytes_per_trial(self) -> float:
        return sum(path.stat().st_size for path in self.folder.glob("data/journals/*")) / self.workload.trials
