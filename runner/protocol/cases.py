"""A grader's cases: pairs of standard input and the output that is expected."""

import orjson


def parse_cases(text: str) -> list[tuple[str, str]]:
    """Raises ValueError with the cause."""
    try:
        cases = orjson.loads(text)
        if isinstance(cases, str):  # a spreadsheet's cell holds JSON already, and `tojson` has quoted it
            cases = orjson.loads(cases)
    except orjson.JSONDecodeError:
        raise ValueError(f"it is not JSON: {text[:60]!r}. Write `{{{{ item.cases | tojson }}}}`") from None
    if not isinstance(cases, list) or not cases:
        raise ValueError("it must be a list of one or more {stdin, stdout}, or anything would pass")
    pairs = []
    for number, case in enumerate(cases, 1):
        pair = (case.get("stdin", ""), case.get("stdout")) if isinstance(case, dict) else (None, None)
        if not all(type(side) in (str, int) for side in pair):
            raise ValueError(f"case {number} needs `stdin` and `stdout`, as text")
        pairs.append((str(pair[0]), str(pair[1])))
    return pairs


def lines_of(output: str) -> list[str]:
    """What is compared: white space at the end of a line, or of the output, does not count."""
    return [line.rstrip() for line in output.rstrip().split("\n")]


def contradictory(cases: list[tuple[str, str]]) -> bool:
    expected: dict[str, list[str]] = {}
    return any(expected.setdefault(stdin, lines_of(stdout)) != lines_of(stdout) for stdin, stdout in cases)
