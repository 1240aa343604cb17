"""Tables of each region's effect, for the group and for each subject."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr

from ..arrays import Array
from ..errors import AnalysisError
from ..glm.estimates import Effects, Estimate
from ..notes import Note
from .corrections import holm
from .design import GroupDesign, group_design
from .factorial.anova import AnovaEstimate
from .factorial.features import estimate_features
from .factorial.formula_design import NamedModel
from .findings.agreement import COLUMN, agreement
from .findings.conjunction import conjoin
from .findings.influence import hanging_notes, hangs_on, p_without_each
from .settings import DEFAULT_MODEL, GroupSettings

_DEFAULTS = GroupSettings()
_KEYS = ["contrast", "adjusted", "region"]
_VALUES = ["effect", "standard_error", "z"]
_OF_F = ["f", "df1", "df2"]
#: The columns of a table of tests, after those that say what was tested.
TEST_COLUMNS = ["n", *_VALUES, "p", "p_holm", *_OF_F]


@dataclass(frozen=True)
class RegionTables:
    """Effects in percent signal change. p is two-sided; `p_holm` corrects it over the regions.

    `adjusted` says whether response time was modelled. Where a contrast has rows of both kinds,
    the adjusted ones are the default, and `response_time` says in which kinds it is significant.
    `hangs_on` names the subjects without any one of whom a significant test is not. `model`
    names the group test. An F test has `f`, `df1` and `df2` in place of an effect, and its z and p
    are one-sided.
    """

    tests: pd.DataFrame
    subjects: pd.DataFrame
    notes: tuple[Note, ...]


def region_tables(
    subjects: Mapping[str, Effects],
    regions: Sequence[str],
    settings: GroupSettings = _DEFAULTS,
    participants: pd.DataFrame | None = None,
    model: NamedModel | None = None,
    conjunctions: Mapping[str, Sequence[str]] = {},
    backed_by: Mapping[str, str] = {},
) -> RegionTables:
    """Test subjects' effects, whose features are `regions`, and the `conjunctions` of those tests.

    A named `model` takes the place of the settings' own test; its subjects may be scans. A test
    that is `backed_by` another keeps its own effect, and has the z and p of their conjunction.
    """
    own, notes = [], list[Note]()
    found: dict[str, dict[bool, pd.DataFrame]] = {}
    for name in dict.fromkeys(name for one in subjects.values() for name in one.estimates):
        having = {key: subjects[key] for key in sorted(subjects) if name in subjects[key].estimates}
        if lacking := sorted(set(subjects) - set(having)):
            notes.append(
                Note.notice(
                    "test_lacks_participants",
                    f"'{name}' lacks {', '.join(lacking)}.",
                    test=name,
                    participants=lacking,
                )
            )
        variants = {False: {k: (one.estimates | one.unadjusted)[name] for k, one in having.items()}}
        if any(name in one.unadjusted for one in having.values()):
            variants = {True: {key: one.estimates[name] for key, one in having.items()}} | variants
        for adjusted, estimates in variants.items():
            keys = dict(zip(_KEYS, (name, adjusted, list(regions)), strict=True))
            own += [
                pd.DataFrame({"participant_id": key} | keys | _columns(estimate))
                for key, estimate in estimates.items()
                if not estimate.is_f
            ]
            try:
                columns = _test(estimates, settings, participants, model, notes)
                found.setdefault(name, {})[adjusted] = pd.DataFrame(keys | columns)
            except AnalysisError as error:
                notes.append(
                    Note.caution(
                        "no_region_test",
                        f"'{name}' has no region test. {error.cause}",
                        test=name,
                        reason=error.cause,
                    )
                )
    for name, other in backed_by.items():
        if found.keys() >= {name, other}:
            for adjusted, both in _conjoined(name, [found[name], found[other]]).items():
                own_test = found[name][adjusted].assign(**both[["z", "p", "p_holm"]])
                if "hangs_on" in own_test:
                    own_test["hangs_on"] = own_test["hangs_on"].where(
                        both["p_holm"] <= settings.alpha
                    )
                found[name][adjusted] = own_test
    for name, parts in conjunctions.items():
        if found.keys() >= set(parts):
            found[name] = _conjoined(name, [found[part] for part in parts])
    tests = []
    for kinds in (list(one.values()) for one in found.values()):
        if len(kinds) == 2:
            marks = agreement(*(_signs(one, settings.alpha) for one in kinds))
            kinds = [one.assign(**{COLUMN: marks}) for one in kinds]
        tests += [one.assign(model=model.name if model else DEFAULT_MODEL) for one in kinds]
        notes += _hanging(kinds[0])
    return RegionTables(
        _joined(tests, [*_KEYS, *TEST_COLUMNS, COLUMN, "hangs_on", "model"]),
        _joined(own, ["participant_id", *_KEYS, *_VALUES]),
        tuple(dict.fromkeys(notes)),
    )


def region_session_difference(first: Effects, second: Effects) -> Effects:
    """One subject's first session minus the second, in the tests that both have."""

    def minus(a: Estimate, b: Estimate) -> Estimate:
        variance = a.variance + b.variance
        dof = variance**2 / (a.variance**2 / a.dof + b.variance**2 / b.dof)
        return Estimate(a.effect - b.effect, variance, dof, rows=tuple(map(minus, a.rows, b.rows)))

    names = [name for name in first.estimates if name in second.estimates]
    plain = [one.estimates | one.unadjusted for one in (first, second)]
    adjusted = [name for name in names if name in first.unadjusted or name in second.unadjusted]
    return Effects(
        {name: minus(first.estimates[name], second.estimates[name]) for name in names},
        {name: minus(plain[0][name], plain[1][name]) for name in adjusted},
        {name: first.runs.get(name, 1) + second.runs.get(name, 1) for name in names},
        first.notes + second.notes,
    )


def _test(
    estimates: dict[str, Estimate],
    settings: GroupSettings,
    participants: pd.DataFrame | None,
    model: NamedModel | None,
    notes: list[Note],
) -> dict:
    if len(estimates) == 1 and settings.test == "mean" and not model:
        ((key, own),) = estimates.items()
        if own.is_f:
            raise AnalysisError("An F test of regions needs a group.", "Add subjects.")
        notes.append(
            Note.caution(
                "one_participant",
                f"Region tests with n = 1 are of {key} alone, and say nothing of others.",
                participant_id=key,
            )
        )
        p = 2 * ndtr(-abs(own.z))
        return _columns(own) | {"n": np.isfinite(own.effect) * 1, "p": p, "p_holm": holm(p)}
    design = model.design(estimates) if model else group_design(estimates, participants, settings)
    notes += design.notes
    chosen = [estimates[key] for key in design.scans]
    if chosen[0].is_f:
        if len({len(one.rows) for one in chosen}) > 1 or not chosen[0].rows:
            raise AnalysisError("The subjects' F tests differ in their rows.", "Test each row.")
        rows = np.array([[row.effect for row in one.rows] for one in chosen])
        return feature_tests(rows, None, design, settings.alpha)
    effects = np.array([one.effect for one in chosen])
    variances = np.array([one.variance for one in chosen]) if settings.model == "mixed" else None
    return feature_tests(effects, variances, design, settings.alpha)


def feature_tests(
    effects: Array, variances: Array | None, design: GroupDesign, alpha: float
) -> dict[str, Array]:
    """A table's columns for the test of each feature of `effects` [scan, (component,) feature]."""
    group = estimate_features(effects, variances, design)
    corrected = holm(group.p)
    hanging = np.full(len(corrected), np.nan, object)
    if len(found := np.flatnonzero(corrected <= alpha)):
        survives = np.array([holm(p) <= alpha for p in p_without_each(effects, variances, design)])
        for index in found:
            hanging[index] = ", ".join(hangs_on(survives[:, index], design.people)) or np.nan
    values = dict(zip(_VALUES, (group.effect, np.sqrt(group.variance), group.z), strict=True))
    if isinstance(group, AnovaEstimate) and group.is_f:
        values |= dict(zip(_OF_F, (group.f, group.effect_dof, group.dof), strict=True))
    return {"n": group.n, **values, "p": group.p, "p_holm": corrected, "hangs_on": hanging}


def _conjoined(name: str, parts: list[dict[bool, pd.DataFrame]]) -> dict[bool, pd.DataFrame]:
    """Each region has the values of its weakest part. A part never adjusted serves both kinds."""
    found = {}
    for adjusted in (True, False) if any(True in own for own in parts) else (False,):
        tables = [own.get(adjusted, next(iter(own.values()))) for own in parts]
        stacked = {key: np.array([one[key] for one in tables]) for key in ("n", "p", *_VALUES)}
        both = conjoin(stacked["z"], ["f" not in one for one in tables])
        p = both.largest(stacked["p"])
        found[adjusted] = pd.DataFrame(
            {"contrast": name, "adjusted": adjusted, "region": tables[0]["region"]}
            | {key: both.of_weakest(stacked[key]) for key in _VALUES}
            | {"n": stacked["n"].min(axis=0), "z": both.z, "p": p, "p_holm": holm(p)}
        )
    return found


def _signs(tests: pd.DataFrame, alpha: float) -> Array:
    return np.where(tests["p_holm"] <= alpha, np.sign(tests["z"]), 0)


def _hanging(tests: pd.DataFrame) -> list[Note]:
    rows = tests.reindex(columns=["contrast", "region", "hangs_on"]).dropna().to_numpy()
    return [
        note
        for test, region, names in rows
        for note in hanging_notes(
            f"'{test}' in {region}", names.split(", "), test=test, region=region
        )
    ]


def _columns(estimate: Estimate) -> dict:
    values = estimate.effect, np.sqrt(estimate.variance), estimate.z
    return dict(zip(_VALUES, values, strict=True))


def _joined(tables: list[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    table = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
    return table.reindex(columns=columns)
