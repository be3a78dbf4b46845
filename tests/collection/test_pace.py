"""The pace against modelled endpoints, on a clock of the test's own."""

import heapq
from random import Random

import pytest

from runner.client.pace import Pace


def bucket(rate, size):
    level, last = size, 0.0

    def takes(now):
        nonlocal level, last
        level, last = min(size, level + (now - last) * rate), now
        if taken := level >= 1:
            level -= 1
        return taken

    return takes


def window(rate, seconds):
    counts = {}

    def takes(now):
        counts[now // seconds] = counts.get(now // seconds, 0) + 1
        return counts[now // seconds] <= rate * seconds

    return takes


def run(takes, trials, latency=0.002, concurrency=64, retry_after=None):
    """Returns the seconds that the trials took, and the share of attempts refused."""
    pace, now, flying, done, refused = Pace(), 1.0, [], 0, 0
    while done < trials:
        if len(flying) < concurrency and (not flying or pace.ready_at < flying[0][0]):
            now = max(now, pace.ready_at) + 0.0002
            pace.started(now)
            taken = takes(now)
            heapq.heappush(flying, (now + (latency if taken else min(latency, 0.05)), now, taken))
            continue
        landed, sent_at, taken = heapq.heappop(flying)
        now = max(now, landed)
        done, refused = done + taken, refused + (not taken)
        if taken:
            pace.accepted()
        else:
            pace.cool_down(now, sent_at, retry_after)
            pace.refused(now, sent_at)
    return now - 1, refused / (done + refused)


@pytest.mark.parametrize("latency", [0.002, 0.2])
@pytest.mark.parametrize(
    ("limiter", "rate", "size", "retry_after"),
    [
        (bucket, 200, 200, None),
        (bucket, 200, 20, None),
        (bucket, 200, 200, 1),
        (bucket, 20, 20, None),
        (window, 200, 1, None),
    ],
)
def test_a_limit_is_mostly_used_with_few_refusals(limiter, rate, size, retry_after, latency):
    seconds, refused = run(limiter(rate, size), 6000, latency, retry_after=retry_after)
    assert 6000 / seconds >= 0.75 * rate
    assert refused < 0.06


def test_a_first_burst_past_the_limit_does_not_make_the_pace_start_from_nothing():
    seconds, refused = run(bucket(200, 200), 6000, latency=0.2, concurrency=256)
    assert 6000 / (seconds + 1) >= 0.95 * 200
    assert refused < 0.05


@pytest.mark.parametrize(("limiter", "size"), [(bucket, 5), (window, 60)])
def test_a_limit_of_twenty_a_minute_is_found(limiter, size):
    seconds, refused = run(limiter(1 / 3, size), 600, latency=2)
    assert 600 / seconds >= 0.75 / 3
    assert refused < 0.3


@pytest.mark.parametrize("share", [0.05, 0.15, 0.3, 0.5])
def test_refusals_that_do_not_depend_on_the_rate_do_not_starve_a_study(share):
    draw = Random(1)
    seconds, _ = run(lambda _: draw.random() > share, 2000, latency=0.05)
    assert seconds < 40


def test_the_pace_recovers_once_a_limit_is_lifted():
    limited = bucket(20, 20)
    seconds, _ = run(lambda now: now > 5 or limited(now), 20_000)
    assert seconds < 60
