from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from boldtrace.workflows.simulation.networks import balloon
from boldtrace.workflows.simulation.networks.recipes import FAMILIES, draw_recipe
from boldtrace.workflows.simulation.networks.studies import simulate_study


@pytest.mark.parametrize("height", [0.1, 1.0, 3.0])
def test_the_balloon_follows_its_differential_equations(height):
    def change(time, state):
        s, f, v, q = state
        taken = (1 - 0.6 ** (1 / f)) / 0.4
        return [height * (time < 8) - 0.65 * s - 0.41 * (f - 1), s, f - v**3, f * taken - v * v * q]

    times = balloon.STEP * np.arange(1, 41)
    _, _, v, q = solve_ivp(change, (0, 10), [0, 1, 1, 1], t_eval=times, max_step=0.02).y
    expected = 2.8 * (1 - q) + 2 * (1 - q / v) + 0.6 * (1 - v)
    activity = np.float32(height * (times <= 8))[:, None]
    found = balloon._balloon(activity, *np.float32([[0.65], [0.41], [1]]), np.float32(0.4))[:, 0]
    assert np.corrcoef(found, expected)[0, 1] > 0.98
    assert found.max() == pytest.approx(expected.max(), rel=0.1)


@pytest.mark.parametrize("name", FAMILIES)
def test_a_seed_gives_one_finite_study_in_which_joined_regions_correlate_most(name):
    def study(seed):
        rng = np.random.default_rng(seed)
        return simulate_study(replace(draw_recipe(FAMILIES[name], rng, 4), regions=6), rng)

    joined, apart = [], []
    for one in map(study, range(12)):
        assert np.isfinite(one.series).all()
        r = abs(np.mean([np.corrcoef(series) for series in one.series], axis=0))
        joined += list(r[one.arrows])
        apart += list(r[np.triu(~(one.arrows | one.arrows.T), 1)])
    assert np.mean(joined) > np.mean(apart) + 0.08
    np.testing.assert_array_equal(study(0).series, study(0).series)
