import numpy as np
import pytest
from lifelines import KaplanMeierFitter, WeibullFitter
from pytest import approx
from scipy import stats

from relkit.analysis.stats.intervals import Estimate
from relkit.analysis.stats.survival import kaplan_meier, weibull_fit


@pytest.mark.parametrize("late", [False, True])
def test_kaplan_meier_matches_lifelines(late):
    generator = np.random.default_rng(0)
    durations = np.ceil(generator.exponential(20, 400))
    failed = (generator.random(400) < 0.7) & (durations < durations.max())
    entry = np.floor(durations * generator.random(400)) * (generator.random(400) < 0.5) if late else None
    curve = kaplan_meier(durations, failed, entry)
    reference = KaplanMeierFitter().fit(durations, failed, entry=entry)
    assert curve.survival == approx(reference.survival_function_.loc[curve.time].to_numpy().ravel())
    assert np.column_stack([curve.low, curve.high]) == approx(
        reference.confidence_interval_.loc[curve.time].to_numpy()
    )
    assert curve.at(10.5).value == approx(reference.predict(10.5))


def test_the_curve_claims_nothing_outside_its_data():
    censored = kaplan_meier([2, 4], [True, False])
    assert (censored.at(1), censored.at(4).value, censored.at(5)) == (Estimate(1), 0.5, Estimate())
    assert kaplan_meier([]).at(1) == kaplan_meier([3], entry=[3]).at(1) == Estimate()
    exhausted = kaplan_meier([0, 1, 2, None])
    assert exhausted.survival == approx([2 / 3, 1 / 3, 0])
    assert exhausted.at(9) == Estimate(0, 0, exhausted.high[1])


@pytest.mark.parametrize("shape", [0.6, 3])
def test_censored_weibull_matches_lifelines(shape):
    life = 5 * np.random.default_rng(1).weibull(shape, 500)
    fit = weibull_fit(np.minimum(life, 6), life < 6)
    reference = WeibullFitter().fit(np.minimum(life, 6), life < 6)
    assert (fit.shape, fit.scale) == approx((reference.rho_, reference.lambda_), rel=1e-3)
    error = reference.summary.loc["rho_", "se(coef)"] / reference.rho_
    assert np.log(fit.shape_high / fit.shape_low) == approx(2 * 1.96 * error, rel=1e-3)
    assert fit.censored == (life >= 6).sum()


def test_weibull_drops_zero_gaps_and_matches_scipy():
    gaps = 40_000 * np.random.default_rng(2).weibull(0.55, 300)
    shape, _, scale = stats.weibull_min.fit(gaps, floc=0)
    fit = weibull_fit([0, 0, *gaps])
    assert (fit.shape, fit.scale, fit.dropped) == approx((shape, scale, 2), rel=1e-4)


@pytest.mark.parametrize("durations", [[], [1], [0, 0], [2, 2, 2], [1, 1 + 1e-12]])
def test_weibull_needs_spread(durations):
    assert weibull_fit(durations) is None


def test_a_row_that_stands_for_several_lives_counts_as_they_would():
    rows, alike = ([2, 3, 3, 5, 8], [True, True, False, True, False], [0, 0, 1, 2, 4]), [3, 1, 4, 2, 5]
    grouped = kaplan_meier(*rows, alike=alike)
    assert (grouped.at_risk.tolist(), grouped.failures.tolist()) == ([8, 7, 7], [3, 1, 2])
    assert grouped.survival == approx([5 / 8, 5 / 8 * 6 / 7, 5 / 8 * 6 / 7 * 5 / 7])
