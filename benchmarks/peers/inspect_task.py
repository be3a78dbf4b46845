"""The workload for Inspect. This runs in Inspect's own environment."""

import os

from inspect_ai import Task, task
from inspect_ai.dataset import FieldSpec, json_dataset
from inspect_ai.scorer import pattern


@task
def bench(items: str) -> Task:
    dataset = json_dataset(items, FieldSpec(input="question", target="answer"))
    return Task(dataset=dataset, scorer=pattern(os.environ["ANSWER_PATTERN"]))
