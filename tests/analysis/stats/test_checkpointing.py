import math
import random

import pytest
from pytest import approx
from scipy import optimize

from relkit.analysis.stats import checkpointing as model


@pytest.mark.parametrize(
    ("inputs", "exact", "meta"),
    [
        ((865, 60, 5, 5, 10), 0.874, 0.876),
        ((111, 60, 0, 5, 0), 0.720, 0.684),
        ((17.7, 13.3, 5, 5, 0), 0.313, 0.248),
        ((17.7, 60, 0, 5, 0), 0.089, -0.977),
    ],
)
def test_the_forms_and_the_simulation_give_the_reference_values(inputs, exact, meta):
    assert (model.exact_ettr(*inputs), model.meta_ettr(*inputs)) == approx((exact, meta), abs=0.001)
    simulated = model.simulate_ettr(*inputs)
    assert simulated.low <= model.exact_ettr(*inputs) <= simulated.high < simulated.low + 0.005


def test_background_writes_match_a_save_by_save_simulation():
    generator = random.Random(0)
    kept = wall = 0
    for _ in range(50_000):
        life, clock = generator.expovariate(1 / 100), 5
        while (clock := clock + 20 + 1) + 15 <= life:
            kept += 20
        wall += life + 8
    assert model.exact_ettr(100, 20, 1, 5, queue=8, write=15) == approx(kept / wall, abs=0.004)
    assert model.simulate_ettr(100, 20, 1, 5, queue=8, write=15).value == approx(kept / wall, abs=0.004)


def test_metas_full_form_charges_a_short_run_for_its_first_start():
    assert model.meta_ettr(1e12, 60, 0, 5, 15, work=180) == approx(180 / 200)


@pytest.mark.parametrize("save", [0.001, 1, 50, 500])
def test_the_best_interval_is_the_numerical_optimum(save):
    best = optimize.minimize_scalar(lambda at: -model.exact_ettr(100, at, save, 7, 3), bounds=(1e-3, 200))
    assert model.best_interval(100, save) == approx(best.x, rel=1e-3)


def test_extremes_stay_finite():
    assert model.best_interval(1, 1e-17) == approx(math.sqrt(2e-17))
    assert model.best_interval(1, 1e9) == model.daly_interval(1, 1e9) == 1
    assert model.best_interval(100, 0, write=4) == 4
    assert model.exact_ettr(1, 1e6, 1e6, 1e6) == model.simulate_ettr(1, 1e6, 1, 1).value == 0
    assert model.exact_ettr(1e300, 60, 5, 5) == approx(60 / 65)
    assert model.exact_ettr(100, 0, 0, 5) == approx(math.exp(-0.05))
    assert model.exact_ettr(0, 60, 5, 5) is model.meta_ettr(9, 0, 5, 5) is model.best_interval(0, 5) is None
