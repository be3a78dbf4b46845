"""Each formula against its reference value, and against SciPy or statsmodels where they have the method."""

import itertools
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats import contingency_tables, inter_rater, multitest, proportion

from runner.analysis.stats import intervals, power, reliability, sequential, significance
from runner.analysis.stats.sample import Sample

PASSES_A = (5, 5, 5, 4, 3, 1, 0, 0, 0, 0)
PASSES_B = (5, 3, 4, 2, 3, 0, 0, 1, 0, 0)
SIDES = {"both": "two-sided", "less": "less", "greater": "greater"}
quick = settings(max_examples=60, derandomize=True, deadline=None)


def near(value, places=4):
    return pytest.approx(value, abs=0.51 * 10**-places)


def out_of_five(passes):
    return Sample.of([count / 5 for count in passes], trials=5)


def arms(both, only_a, only_b, neither):
    a = [1] * (both + only_a) + [0] * (only_b + neither)
    b = [1] * both + [0] * only_a + [1] * only_b + [0] * neither
    return Sample.of(a), Sample.of(b)


@pytest.mark.parametrize(
    ("passes", "size", "wilson", "exact"),
    [
        (81, 263, (0.2553, 0.3662), (0.2527, 0.3676)),
        (15, 148, (0.0624, 0.1605), (0.0578, 0.1617)),
        (0, 20, (0, 0.1611), (0, 0.1684)),
        (1, 29, (0.0061, 0.1718), (0.0009, 0.1776)),
    ],
)
def test_one_proportion(passes, size, wilson, exact):
    ours = intervals.rate_interval(Sample.of([1] * passes + [0] * (size - passes)))
    assert ours == near(wilson)
    assert ours == near(proportion.proportion_confint(passes, size, method="wilson"), 10)
    assert intervals.clopper_pearson(passes, size) == near(exact)
    oracle = proportion.proportion_confint(passes, size, method="beta")
    assert intervals.clopper_pearson(passes, size) == near(oracle, 10)


def test_wilson_is_exact_at_the_ends():
    assert intervals.wilson(0, 7)[0] == 0
    assert intervals.wilson(1, 7)[1] == 1


def test_repeats_shrink_to_an_effective_size():
    sample = out_of_five(PASSES_A)
    assert (sample.mean, sample.effective_size) == near((0.46, 11.6195))
    assert sample.greatest_size / sample.effective_size == near(4.3031)
    assert intervals.rate_interval(sample) == near((0.2213, 0.7186))
    assert intervals.wilson(0.46, 50) == near((0.3297, 0.5960))


@pytest.mark.parametrize(("passes", "size"), [((5, 5, 5), 3), ((0, 0), 2), ((2,), 1), ((2, 2, 2), 15)])
def test_effective_size_where_the_variance_says_nothing(passes, size):
    assert out_of_five(passes).effective_size == pytest.approx(size)


def test_unequal_repeats_cap_the_effective_size():
    assert Sample([0.5, 0.5], [2, 6], [1, 1]).effective_size == pytest.approx(4 / (1 / 2 + 1 / 6))


def test_clusters_have_the_cluster_robust_variance():
    from statsmodels.regression.linear_model import OLS

    clusters = [[1, 1, 1, 0], [0, 0], [1], [1, 0, 0, 0, 0], [1, 1, 1]]
    sizes = list(map(len, clusters))
    sample = Sample([np.mean(cluster) for cluster in clusters], sizes, sizes)
    groups = np.repeat(range(len(clusters)), sizes)
    fit = OLS(np.concatenate(clusters), np.ones(15)).fit(cov_type="cluster", cov_kwds={"groups": groups})
    assert (sample.mean, sample.variance_of_mean) == pytest.approx((8 / 15, fit.bse[0] ** 2))


@quick
@given(st.integers(0, 3000), st.integers(0, 3000))
def test_mcnemar_matches_statsmodels(only_a, only_b):
    oracle = contingency_tables.mcnemar([[0, only_a], [only_b, 0]], exact=True).pvalue
    assert significance.mcnemar(only_a, only_b).p() == pytest.approx(oracle, rel=1e-8, abs=1e-280)


def test_mcnemar():
    assert significance.mcnemar(12, 2).p() == near(0.012939, 6)
    assert significance.mcnemar(0, 0).p() == 1


@pytest.mark.parametrize(
    ("table", "interval"), [((36, 12, 2, 0), (0.0569, 0.3404)), ((20, 12, 2, 16), (0.0562, 0.3292))]
)
def test_newcombes_paired_interval(table, interval):
    assert intervals.rate_difference_interval(*arms(*table), paired=True) == near(interval)


def test_newcombes_unpaired_interval():
    a, b = Sample.of([1] * 56 + [0] * 14), Sample.of([1] * 48 + [0] * 32)
    oracle = proportion.confint_proportions_2indep(56, 70, 48, 80, method="newcomb")
    assert intervals.rate_difference_interval(a, b, paired=False) == near(oracle, 10)


def test_paired_arms_with_repeats():
    a, b = out_of_five(PASSES_A), out_of_five(PASSES_B)
    assert a.mean - b.mean == near(0.10)
    assert intervals.paired_correlation(a, b) == near(0.8490)
    assert intervals.rate_difference_interval(a, b, paired=True) == near((-0.0308, 0.2411))
    assert significance.sign_flip(a.minus(b).values).p() == near(0.25, 10)


@quick
@given(st.lists(st.integers(-6, 6), min_size=2, max_size=9), st.sampled_from(list(SIDES)))
def test_sign_flip_matches_scipys_permutation_test(steps, side):
    oracle = stats.permutation_test((steps,), np.sum, permutation_type="samples", alternative=SIDES[side])
    assert significance.sign_flip([step / 6 for step in steps]).p(side) == pytest.approx(oracle.pvalue)


def test_sign_flip_of_real_numbers_matches_counting():
    differences = [random.Random(seed).gauss(0.5, 1) for seed in range(12)]
    sums = [abs(np.dot(signs, differences)) for signs in itertools.product((1, -1), repeat=12)]
    counted = np.mean(np.array(sums) >= abs(sum(differences)) - 1e-9)
    assert significance.sign_flip(differences).p() == pytest.approx(counted, abs=0.002)


def test_sign_flip_stays_exact_with_100_000_units():
    differences = np.random.default_rng(1).integers(-5, 6, 100_000) / 5
    tails = significance.sign_flip(differences.tolist())
    z = differences.sum() / np.sqrt((differences**2).sum())
    assert tails.test == "exact sign-flip"
    assert tails.p() == pytest.approx(2 * stats.norm.sf(abs(z)), abs=0.002)


def test_sign_flip_says_when_it_approximates():
    differences = np.random.default_rng(1).normal(0.02, 1, 5_000)
    tails = significance.sign_flip(differences.tolist())
    assert "approximation" in tails.test
    assert tails.p() == pytest.approx(stats.ttest_1samp(differences, 0).pvalue, abs=0.002)


@quick
@given(*[st.integers(0, 60)] * 4)
def test_fisher_matches_scipy(a_passes, a_fails, b_passes, b_fails):
    tails = significance.fisher(a_passes, a_passes + a_fails + 1, b_passes, b_passes + b_fails + 1)
    table = [[a_passes, a_fails + 1], [b_passes, b_fails + 1]]
    for side in ("less", "greater"):
        assert tails.p(side) == pytest.approx(stats.fisher_exact(table, alternative=side).pvalue)


def test_t_tests_and_intervals_match_scipy():
    a, b = [3.1, 4.0, 2.2, 5.9, 4.4], [1.0, 2.5, 0.2, 3.3, 2.8, 1.1, 9.0]
    welch, student = stats.ttest_ind(a, b, equal_var=False), stats.ttest_1samp(a, 0)
    assert significance.student(Sample.of(a), Sample.of(b)).p() == pytest.approx(welch.pvalue)
    assert significance.student(Sample.of(a)).p() == pytest.approx(student.pvalue)
    assert intervals.mean_interval(Sample.of(a), Sample.of(b)) == pytest.approx(welch.confidence_interval())
    assert intervals.mean_interval(Sample.of(a)) == pytest.approx(student.confidence_interval())


def test_two_constant_pairs_are_not_certain_evidence():
    assert significance.student(Sample.of([2, 2]), Sample.of([1, 1])).p() == pytest.approx(1 / 3)
    assert intervals.mean_interval(Sample.of([2])) is None


def test_holm():
    assert significance.holm([0.01, 0.04, 0.03, 0.005]) == near([0.03, 0.06, 0.06, 0.02])


def test_holm_matches_statsmodels():
    ps = [0.2, 0.001, 0.04, 0.04, 0.9, 0.011, 0.0]
    assert significance.holm(ps) == pytest.approx(list(multitest.multipletests(ps, method="holm")[1]))


def test_pass_at_k_and_pass_all_k():
    draws = stats.hypergeom(10, 4, 3)
    ours = (reliability.pass_at_k(4, 10, 3), reliability.pass_all_k(4, 10, 3))
    assert ours == near((0.8333, 0.0333))
    assert ours == pytest.approx((draws.sf(0), draws.pmf(3)))


def test_below_chance():
    assert significance.mixed_chances(15, [0.25] * 100).p("less") == near(0.011083, 6)
    assert significance.binomial(15, 100, 0.25).p("less") == pytest.approx(stats.binom.cdf(15, 100, 0.25))
    assert significance.effective_binomial(Sample.of([1] * 15 + [0] * 85), 0.25).lower == near(0.011083, 6)
    assert significance.binomial(0, 10, 0.25).p("less") > 0.05 >= significance.binomial(0, 11, 0.25).p("less")


def test_below_chance_with_mixed_numbers_of_options():
    chances = [1 / 2] * 10 + [1 / 4] * 30 + [1 / 5] * 20
    oracle = stats.poisson_binom(chances)
    assert significance.mixed_chances(9, chances)[:2] == pytest.approx((oracle.cdf(9), oracle.sf(8)))


def test_kappa():
    table = [[20, 5], [10, 15]]
    assert reliability.cohens_kappa(table) == near((0.7, 0.4, 0.1296))
    assert reliability.cohens_kappa(table).kappa == pytest.approx(inter_rater.cohens_kappa(table).kappa)
    assert reliability.cohens_kappa([[9, 0], [0, 0]]).kappa is None


@pytest.mark.parametrize(
    ("discordance", "alpha", "formula", "its_power", "exact"),
    [(0.5, 0.05, 391, 0.783, 408), (0.2, 0.05, 155, 0.762, 168), (0.5, 0.04, 417, 0.782, 434)],
)
def test_sample_size(discordance, alpha, formula, its_power, exact):
    assert power.normal_units(discordance, 0.1, alpha) == formula
    assert power.paired_power(formula, discordance, 0.1, alpha) == near(its_power, 3)
    assert power.paired_units(discordance, 0.1, alpha) == exact
    effect = power.detectable(lambda size: power.paired_power(exact, discordance, size, alpha), discordance)
    assert effect == near(0.1, 3)


@pytest.mark.parametrize(("units", "null", "truth"), [(100, 0.25, 0.15), (40, 0.5, 0.8), (300, 0.02, 0.06)])
def test_binomial_power_matches_scipy(units, null, truth):
    counts = np.arange(units + 1)
    tails = stats.binom.cdf(counts, units, null) if truth < null else stats.binom.sf(counts - 1, units, null)
    oracle = stats.binom.pmf(counts, units, truth)[tails <= 0.025].sum()
    assert power.binomial_power(units, null, truth, 0.05) == pytest.approx(oracle)


def e_values(differences, side="both"):
    wealth = sequential.Wealth(side)
    return [wealth.bet(difference) or wealth.e_value for difference in differences]


def test_e_values():
    assert e_values([1, 0, 1, -1, 1, 0.5]) == near([1, 1, 1.3167, 0.6833, 0.8296, 0.9759])
    assert e_values([1] * 11)[-2:] == near([77.2976, 137.8805])
    for order in ([1] * 12 + [-1] * 2, [-1, 1] * 2 + [1] * 10):
        assert e_values(order)[-1] == near(13.2699)
    assert sequential.threshold(0.05, 1) == 100
    assert sequential.early_p(137.8805, 1) == near(5 / 137.8805)


def test_a_one_sided_bet_gains_nothing_from_the_other_side():
    assert e_values([-1] * 30, "greater")[-1] < 1 < 100 < e_values([-1] * 30, "less")[-1]


def test_wealth_does_not_overflow():
    assert 1e300 < e_values([1] * 5_000)[-1] < float("inf")
