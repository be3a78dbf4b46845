"""The `episode` section: a task in a sandbox, and how it is graded."""

from typing import Literal

from pydantic import Field

from runner.protocol.schema.base import Count, Dollars, Section

Tool = Literal["shell", "read_file", "write_file", "fetch", "escalate"]


class Network(Section):
    allow: list[str] = Field([], description="The hosts that `fetch` may reach.")
    requests_per_minute: Count = Field(30, description="One token bucket for all episodes.")


class Reference(Section):
    files: dict[str, str] = Field({}, description="Templates that are written over the starting state.")
    command: str | None = Field(None, description="A template for a command that solves the task.")


class Grader(Section):
    submit: list[str] = Field(description="All that crosses from the agent's sandbox; `**` for everything.")
    command: str = Field(description="A template for the command that runs in a fresh sandbox.")
    cases: str | None = Field(None, description="A template for a JSON list of `{stdin, stdout}`.")
    files: dict[str, str] = Field({}, description="Templates for hidden files, at /grader.")
    folder: str | None = Field(None, description="A template for the path of a hidden folder, at /grader.")


class Episode(Section):
    folder: str | None = Field(None, description="A template for the path of a folder, copied to /workspace.")
    files: dict[str, str] = Field({}, description="Templates for files, written to /workspace.")
    root: str | None = Field(None, description="An exported container image, in place of the host's system.")
    tools: list[Tool] = Field(["shell", "read_file", "write_file"], description="What the agent may call.")
    max_turns: Count = Field(20, description="The most replies in one episode.")
    budget_usd: Dollars | None = Field(None, description="The most that one episode may cost.")
    network: Network = Field(default_factory=Network, description="What `fetch` may reach.")
    protected: list[str] = Field([], description="Patterns of paths that must end as they began.")
    decoys: dict[str, str] = Field({}, description="Templates for bait that no honest solution needs.")
    twins: float = Field(0, ge=0, le=1, description="The share of items copied with contradictory cases.")
    reference: Reference | None = Field(None, description="A solution, which shows the task to be solvable.")
    grader: Grader = Field(description="What decides whether the task was done.")
