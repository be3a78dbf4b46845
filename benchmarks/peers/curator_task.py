"""The workload for Curator. This runs in Curator's own environment."""

import json
import re
import sys
from pathlib import Path

from bespokelabs import curator

items_file, url, model, max_tokens, concurrency, answer_pattern = sys.argv[1:]


class Solver(curator.LLM):
    def prompt(self, input):
        return input["question"]

    def parse(self, input, response):
        answer = re.search(answer_pattern, response)[1]
        return {"id": input["id"], "reply": response, "passed": answer == input["answer"]}


solver = Solver(
    model_name=model,
    backend="openai",
    generation_params={"max_tokens": int(max_tokens)},
    backend_params={
        "base_url": url,
        "max_concurrent_requests": int(concurrency),
        "max_requests_per_minute": 10**9,
        "max_tokens_per_minute": 10**12,
    },
)
items = [json.loads(line) for line in Path(items_file).read_text().splitlines()]
print(sum(solver(items).dataset["passed"]), "passed")
