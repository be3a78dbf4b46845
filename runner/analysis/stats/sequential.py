"""A test that stays valid however often it is looked at: betting on each unit's difference."""

from math import exp, log, log1p

from runner.analysis.stats.significance import Side

FINAL_SHARE = 0.8  # of alpha, kept for the test at the planned size; the rest pays for stopping early

_STAKES = [tenths / 10 for tenths in range(1, 10)]


def threshold(alpha: float, contrasts: int) -> float:
    return 5 * contrasts / alpha


def early_p(e_value: float, contrasts: int) -> float:
    """Adjusted, so that it reaches alpha just as the e-value reaches the threshold."""
    return 1.0 if e_value <= 5 * contrasts else 5 * contrasts / e_value


class Wealth:
    """The mean wealth of gamblers who each stake a fixed share on every difference."""

    def __init__(self, side: Side = "both") -> None:
        signs = {"both": (1, -1), "greater": (1,), "less": (-1,)}[side]
        self._stakes = [sign * stake for sign in signs for stake in _STAKES]
        self._logs = [0.0] * len(self._stakes)
        self.e_value = 1.0

    def bet(self, difference: float) -> None:
        """`difference` lies in [-1, 1]."""
        if not difference:
            return
        self._logs = [was + log1p(s * difference) for was, s in zip(self._logs, self._stakes, strict=True)]
        top = max(self._logs)
        mean = sum(exp(each - top) for each in self._logs) / len(self._logs)
        self.e_value = exp(min(top + log(mean), 700))
