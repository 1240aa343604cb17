"""Integrals of a decision-time density: over one window, or tabulated for many trials.

A table has four panels to each doubling of time. They are fixed in time, so results are smooth in
the parameters, and a time's panel is the leading bits of its floating-point form.
"""

import math

import numpy as np

from ....pipeline.arrays import Array
from ....pipeline.compute.kernels import kernel, vector_kernel
from .special import exp, gauss_legendre

#: Densities are asked for in blocks of this many neighbouring times.
BLOCK = 16
_ORDER = BLOCK // 2
_PANEL_BITS = 50
_WIDEST_LOG_RATIO = 2.5
_NODES, _WEIGHTS = gauss_legendre(BLOCK)
_PANEL_NODES = gauss_legendre(_ORDER)[0]
#: From a polynomial's values at a panel's nodes to its coefficients on (-1/2, 1/2), and two zeros.
_TO_POWERS = np.linalg.inv(np.vander(_PANEL_NODES - 0.5, increasing=True)).T @ np.eye(
    _ORDER, _ORDER + 2
)


@vector_kernel
def window_nodes(end: Array, width: Array, onset: Array) -> tuple[Array, Array, Array]:
    """Blocks of times, and weights, that average over (end - width, end); and each block's row.

    The density is taken to rise as exp(-40 onset / t). A window of no width is a point.
    """
    span = np.zeros(len(end))
    blocks = np.zeros(len(end), np.int64)
    for row in range(len(end)):
        if end[row] > 0:
            span[row] = math.log1p(end[row] / (2 * onset[row]))
            if width[row] < end[row]:
                span[row] = min(span[row], -math.log1p(-width[row] / end[row]))
            blocks[row] = 1 + int(span[row] / _WIDEST_LOG_RATIO)
    total = 0
    for count in blocks:
        total += count
    owner = np.empty(total, np.int64)
    times, weights = np.empty((total, BLOCK)), np.empty((total, BLOCK))
    block = 0
    for row in range(len(end)):
        last, step = end[row], span[row] / blocks[row]
        scale = step / width[row] if width[row] > 0 else 1 / last
        for part in range(blocks[row]):
            owner[block] = row
            for node in range(BLOCK):
                time = last * exp(step * (_NODES[node] - 1 - part))
                times[block, node] = time
                weights[block, node] = _WEIGHTS[node] * time * scale
            block += 1
    return owner, times, weights


@kernel
def _panel(time: float) -> int:
    return int(np.float64(time).view(np.int64)) >> _PANEL_BITS


@kernel
def _edge(panel: int) -> float:
    return float(np.int64(panel << _PANEL_BITS).view(np.float64))


@kernel
def table_nodes(
    group: Array, end: Array, onset: Array, horizon: Array
) -> tuple[Array, Array, Array, Array]:
    """Blocks of times that take each group from its onset to its rows' last `end`, or its horizon.

    Returns each block's group, the times, each group's first panel, and where its panels are kept.
    """
    last = np.zeros(len(onset))
    for row in range(len(group)):
        last[group[row]] = max(last[group[row]], end[row])
    first, offset = np.empty(len(onset), np.int64), np.zeros(len(onset) + 1, np.int64)
    for each in range(len(onset)):
        first[each] = _panel(onset[each]) // 2 * 2
        after = _panel(min(last[each], horizon[each])) // 2 * 2 + 2
        offset[each + 1] = offset[each] + max(after - first[each], 0)
    owner, times = np.empty(offset[-1] // 2, np.int64), np.empty((offset[-1] // 2, BLOCK))
    for each in range(len(onset)):
        for kept in range(offset[each], offset[each + 1]):
            panel = first[each] + kept - offset[each]
            left, right = _edge(panel), _edge(panel + 1)
            owner[kept // 2] = each
            for node in range(_ORDER):
                times[kept // 2, kept % 2 * _ORDER + node] = (
                    left + (right - left) * _PANEL_NODES[node]
                )
    return owner, times, first, offset


def polynomials(density: Array) -> Array:
    """[panel, power] for a density at `table_nodes`, with room to integrate twice."""
    return density.reshape(-1, _ORDER) @ _TO_POWERS


@kernel
def integrate(panels: Array, first: Array, offset: Array) -> Array:
    """Replace each group's polynomials by their running integral, and return its last value."""
    totals = np.zeros(len(first))
    for group in range(len(first)):
        for kept in range(offset[group], offset[group + 1]):
            panel = first[group] + kept - offset[group]
            width = _edge(panel + 1) - _edge(panel)
            left = right = 0.0
            for power in range(_ORDER + 1, 0, -1):
                panels[kept, power] = panels[kept, power - 1] * (width / power)
                left = (left + panels[kept, power]) * -0.5
                right = (right + panels[kept, power]) * 0.5
            panels[kept, 0] = totals[group] - left
            totals[group] += right - left
    return totals


@vector_kernel
def look_up(
    panels: Array, first: Array, offset: Array, level: Array, slope: Array, group: Array, at: Array
) -> Array:
    """The tabulated function for each row. Past its table it goes on from `level` with `slope`."""
    found = np.zeros(len(at))
    for row in range(len(at)):
        own, time = group[row], at[row]
        panel, after = _panel(time), int(first[own] + offset[own + 1] - offset[own])
        if panel >= after:
            found[row] = level[own] + slope[own] * (time - _edge(after))
        elif panel >= first[own]:
            place = (time - _edge(panel)) / (_edge(panel + 1) - _edge(panel)) - 0.5
            kept, series = offset[own] + panel - first[own], 0.0
            for power in range(_ORDER + 1, -1, -1):
                series = series * place + panels[kept, power]
            found[row] = series
    return found
