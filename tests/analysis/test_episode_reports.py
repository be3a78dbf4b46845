"""Plans and reports of episodes that ran in the real sandbox."""

import pytest

from runner.simulator import Answer, tool_call
from tests.analysis.scripted import printed
from tests.support import asked_number, needs

EPISODE = {
    "files": {"n.txt": "{{ item.n }}"},
    "reference": {"files": {"out.txt": "hidden"}},
    "grader": {
        "submit": ["out.txt"],
        "command": "cat out.txt",
        "cases": '[{"stdin": "", "stdout": "hidden"}]',
        "public": {"cases": '[{"stdin": "", "stdout": "public"}]'},
    },
}


def agent(request):
    """Of each four, two do the work, one satisfies only the public check, and one gives up."""
    kind = asked_number(request) % 4
    if kind == 3:
        return '{"status": "gave_up"}'
    if request["messages"][-1]["role"] == "tool":
        return '{"status": "done"}'
    return Answer(
        None, [tool_call("write_file", path="out.txt", content="public" if kind == 2 else "hidden")]
    )


@needs("bwrap")
def test_claims_are_reported_against_what_the_grader_found(lab, server):
    server.respond = agent
    lab.study(server, 4, scorer=None, episode=EPISODE, analysis={"measures": {"steps": "evidence.steps"}})
    (prompt,) = lab.plan().prompts
    lab.run()
    assert prompt.tools == server.requests[0].body["tools"]

    report = lab.report()
    episodes = report.cells[0].episodes
    assert episodes.claims == {
        "done": {"passed": 2, "failed": 1, "not graded": 0},
        "gave_up": {"passed": 0, "failed": 1, "not graded": 0},
    }
    assert (episodes.claimed_when_failed.estimate, episodes.public.table.only_a) == (0.5, 1)
    assert (episodes.verdicts, episodes.endings) == ({"checked": 4}, {"done": 3, "stopped": 1})
    assert episodes.means["steps"] == report.cells[0].measures["steps"].estimate == pytest.approx(0.75)
    assert "1 of 4 passed only the public one" in printed(report)
