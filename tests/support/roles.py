"""A judge and a simulated user for `Lab.study`."""

import json

from tests.support import NUMBER_ACTION, right_answer

VERDICT = {"type": "object", "properties": {"correct": {"type": "boolean"}}, "required": ["correct"]}
SPEECH = {"type": "object", "properties": {"message": {"type": "string"}, "done": {"type": "boolean"}}}
JUDGED = {"action": NUMBER_ACTION, "passed": "roles.judge.correct"}


def judge(lab, server, name="judge", prompt="Judge {{ item.n }}. {{ reply | tojson }}", **keys):
    """The `roles` section. The role's model has the role's name."""
    lab.write(f"prompts/{name}.md", prompt)
    role = {"when": "after", "prompt": f"prompts/{name}.md", "action": VERDICT, "model": server.entry(name)}
    return {name: role | keys}


def user(lab, server, **keys):
    prompt = "User {{ item.n }}. {{ transcript | tojson }}"
    return judge(lab, server, "user", prompt, **{"when": "each_turn", "action": SPEECH} | keys)


def cast(subject=right_answer, **parts):
    """A script for the simulator, with a part for each role. A part is a reply, or gives one."""

    def respond(request):
        part = parts.get(request["model"], subject)
        reply = part(request) if callable(part) else part
        return json.dumps(reply) if isinstance(reply, dict) else reply

    return respond


def asked(server, name="simulated/model"):
    """The requests that one model got. By default, the subject."""
    return [request for request in server.requests if request.body["model"] == name]
