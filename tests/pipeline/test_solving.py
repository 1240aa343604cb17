import numpy as np
import pytest

from boldtrace.pipeline.compute.solving import solve_symmetric


@pytest.mark.parametrize(("systems", "size"), [(1, 1), (37, 5), (16, 12), (3, 60)])
def test_each_solution_gives_its_right_hand_side_back(systems, size):
    random = np.random.default_rng(0)
    roots = random.normal(size=(systems, size, 2 * size)).astype(np.float32)
    matrices, rows = roots @ roots.swapaxes(1, 2), random.normal(size=(3, size))
    found = solve_symmetric(matrices, rows) @ matrices
    np.testing.assert_allclose(found, np.broadcast_to(rows, found.shape), atol=1e-5)
