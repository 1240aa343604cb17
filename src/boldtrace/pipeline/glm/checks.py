"""What a design can detect, before any image is read."""

import numpy as np
import pandas as pd

from ..arrays import Array
from ..notes import Note
from .design.estimability import column_space
from .design.joint import JointDesign
from .design.matrix import Design

HIGH_INFLATION = 5.0
CHECK_COLUMNS = (
    "test",
    "estimable",
    "efficiency",
    "variance_inflation",
    "caution",
    "caution_codes",
)


def check_design(*designs: Design) -> pd.DataFrame:
    """How well one run's design, or a subject's together, can estimate each test; a row for each.

    `efficiency` is the inverse variance of the effect under white noise of 1%.
    `variance_inflation` is how many times larger that variance is than if the other regressors,
    drifts aside, shared nothing with the tested one. An F test has the mean variance and the worst
    inflation of its rows.
    """
    joint = JointDesign(designs)
    drifts = [column_space(design.matrix[:, -design.n_drift :]).basis for design in designs]
    rows = []
    for name, weights in joint.tests.items():
        variances = ((weights @ joint.whole.inverse) ** 2).sum(axis=1)
        pairs = list(zip(_tested_signals(joint, weights), drifts, strict=True))
        kept = np.sum([((one - d @ (d.T @ one)) ** 2).sum(axis=0) for one, d in pairs], axis=0)
        whole = np.sum([one.var(axis=0) * len(one) for one, _ in pairs], axis=0)
        filtered = float((kept / np.maximum(whole, 1e-300)).min())
        inflation = max(1.0, float((variances * kept).max()))
        cautions: list[Note] = []
        if inflation > HIGH_INFLATION:
            cautions.append(
                Note.caution(
                    "variance_inflated",
                    f"Other regressors inflate its variance {inflation:.0f} times.",
                )
            )
        if filtered < 0.5:
            cautions.append(
                Note.caution(
                    "signal_filtered",
                    f"The high-pass filter removes {1 - filtered:.0%} of its signal.",
                )
            )
        rows.append((name, True, 1 / variances.mean(), inflation, *_cells(cautions)))
    for name, reason in joint.omitted.items():
        omitted = Note.caution("test_omitted", f"Cannot be estimated: {reason}.")
        rows.append((name, False, np.nan, np.nan, *_cells([omitted])))
    return pd.DataFrame(rows, columns=pd.Index(CHECK_COLUMNS))


def _cells(cautions: list[Note]) -> tuple[str, str]:
    """A table's `caution` and `caution_codes`."""
    return " ".join(cautions), " ".join(note.code for note in cautions)


def _tested_signals(joint: JointDesign, weights: Array) -> list[Array]:
    """Each run's signal [time, row] of an effect of 1 that leaves the trials' mean unchanged."""
    amplitudes = weights / np.maximum(joint.terms.trial_counts, 1)
    amplitudes = amplitudes.T / (amplitudes * weights).sum(axis=1)
    return [
        design.matrix[:, design.terms.columns] @ matrix @ amplitudes
        for design, matrix in zip(joint.designs, joint.terms.maps, strict=True)
    ]
