"""The `episode` section: a task in a sandbox, and how it is graded."""

import re
from contextlib import suppress
from ipaddress import ip_address
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from runner.protocol.schema.base import Count, Dollars, OneOrMore, Section, Text

Tool = Literal["shell", "read_file", "write_file", "fetch", "escalate"]

_HOST = re.compile(r"(?P<host>(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*|\[[0-9a-f:.]+\])(:(?P<port>\d{1,5}))?")


def split_host(entry: str) -> tuple[str, int | None]:
    """The host of an allowlist entry, and its port if it names one."""
    with suppress(ValueError):
        return str(ip_address(entry)), None
    if not (parts := _HOST.fullmatch(entry.lower())):
        raise ValueError("give a host with no scheme or path: docs.python.org, *.python.org or HOST:PORT")
    return parts["host"].strip("[]"), int(parts["port"]) if parts["port"] else None


def _host(entry: str) -> str:
    split_host(entry)
    return entry


Patterns = Annotated[list[str], OneOrMore]
# Paths and contents are both templates. One template in place of the mapping renders it as JSON.
Files = dict[Text, Text] | str


class Network(Section):
    allow: Annotated[list[Annotated[str, AfterValidator(_host)]], OneOrMore] = Field(
        [], description="The hosts that `fetch` may reach."
    )
    requests_per_minute: Count = Field(30, description="One token bucket for all episodes.")


class Limits(Section):
    memory_mb: Count = Field(1024, ge=16, le=10**7, description="Memory for all of a command's processes.")
    processes: Count = Field(256, ge=4, le=10**6, description="Processes and threads at one time.")
    disk_mb: Count = Field(512, le=10**7, description="The size of /workspace and /tmp together.")
    output_kb: Count = Field(16, le=1000, description="How much of a tool's output the model is shown.")


class Reference(Section):
    files: Files = Field({}, description="Templates that are written over the starting state.")
    command: str | None = Field(None, description="A template for a command that solves the task.")

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        if not self.files and self.command is None:
            raise ValueError("a reference needs `files` or a `command`")
        return self


class PublicCheck(Section):
    command: str | None = Field(None, description="A template; by default, the grader's command.")
    cases: str | None = Field(None, description="As the grader's. Without them, exit code 0 is a pass.")

    @model_validator(mode="after")
    def _differs(self) -> Self:
        if self.command is None and self.cases is None:
            raise ValueError("a public check needs its own `cases` or `command`")
        return self


class Grader(Section):
    submit: Patterns = Field(
        min_length=1, description="All that crosses from the agent's sandbox; `**` for everything."
    )
    command: str = Field(min_length=1, description="A template for the command that runs in a fresh sandbox.")
    cases: str | None = Field(None, description="A template for a JSON list of `{stdin, stdout}`.")
    files: Files = Field({}, description="Templates for hidden files, at /grader.")
    folder: str | None = Field(None, description="A template for the path of a hidden folder, at /grader.")
    runs: Patterns = Field([], description="Submitted files, named like data, that the command runs as code.")
    public: PublicCheck | None = Field(None, description="The check that the agent could see. Never scored.")


class Episode(Section):
    folder: str | None = Field(None, description="A template for the path of a folder, copied to /workspace.")
    files: Files = Field({}, description="Templates for files, written to /workspace.")
    root: str | None = Field(None, description="An exported container image, in place of the host's system.")
    tools: Annotated[list[Tool], OneOrMore] = Field(
        ["shell", "read_file", "write_file"], min_length=1, description="What the agent may call."
    )
    only_if: dict[Tool, str] = Field({}, description="Offers a tool only where an expression is true.")
    max_turns: Count = Field(20, description="The most replies in one episode.")
    budget_usd: Dollars | None = Field(None, description="The most that one episode may cost.")
    limits: Limits = Field(default_factory=Limits, description="What a sandbox may use.")
    network: Network = Field(default_factory=Network, description="What `fetch` may reach.")
    protected: Patterns = Field([], description="Patterns of paths that must end as they began.")
    decoys: Files = Field({}, description="Templates for bait that no honest solution needs.")
    twins: float = Field(0, ge=0, le=1, description="The share of items copied with contradictory cases.")
    reference: Reference | None = Field(None, description="A solution, which shows the task to be solvable.")
    grader: Grader = Field(description="What decides whether the task was done.")

    @model_validator(mode="before")
    @classmethod
    def _fetch_goes_with_a_network(cls, section: object) -> object:
        if isinstance(section, dict) and "tools" not in section:
            network = section.get("network")
            if isinstance(network, dict) and network.get("allow"):
                return {**section, "tools": ["shell", "read_file", "write_file", "fetch"]}
        return section

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if "fetch" in self.tools and not self.network.allow:
            raise ValueError("`fetch` needs `network.allow`: the hosts that it may reach")
        if unlisted := [tool for tool in self.only_if if tool not in self.tools]:
            raise ValueError(f"`only_if` names '{unlisted[0]}', which `tools` lacks")
        if self.twins and self.grader.cases is None:
            raise ValueError("`twins` needs `grader.cases`, since a twin's cases contradict each other")
        return self
