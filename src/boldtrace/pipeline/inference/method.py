"""How a group map was made, as a record from which its sentences are written."""

from dataclasses import dataclass
from typing import Literal

from ..citations import Cited, Prose, joined

SchemeName = Literal["permutations", "sign flips", "wild bootstrap"]
#: How the standard errors or their degrees of freedom were found, if not as in Student's t test.
Errors = Literal["welch", "hc2", "satterthwaite", "cr2"]

_MODELS = {
    "ols": "t test",
    "mixed": "mixed-effects test (REML)",
    "F": "F test",
    "subject t": "two-sided t test",
    "subject F": "F test",
}
_ERRORS: dict[Errors | None, Prose] = {
    None: "",
    "welch": ", with a variance for each group (Welch)",
    "hc2": Cited(
        ", with heteroscedasticity-consistent standard errors (HC2; Bell and McCaffrey 2002)",
        "bell2002",
    ),
    "cr2": Cited(
        " who were weighted equally, with errors from each one's own residuals (CR2; Bell and "
        "McCaffrey 2002) and degrees of freedom for unequal variances and correlated scans "
        "(Brunner et al. 1997)",
        "bell2002",
        "brunner1997",
    ),
    "satterthwaite": Cited(
        ", with effective degrees of freedom (Satterthwaite 1946)", "satterthwaite1946"
    ),
}
_SCHEMES: dict[SchemeName, Prose] = {
    "permutations": "permutations",
    "sign flips": "sign flips",
    "wild bootstrap": Cited(
        "sign flips (wild bootstrap; Davidson and Flachaire 2008)", "davidson2008"
    ),
}
_STATISTICS = {"cluster": "cluster mass", "voxel": "the largest {z}", "tfce": "TFCE"}
SKEW = Cited(
    "In tests by sign flips, where the skewness of the effects around a voxel would inflate its "
    "statistic, the statistic was lowered by the transformation of Hall (1992).",
    "hall1992",
)


@dataclass(frozen=True)
class Resampling:
    """One scheme of a permutation test. It is `exhaustive` if no other resample exists."""

    name: SchemeName
    count: int
    exhaustive: bool


@dataclass(frozen=True)
class GroupTest:
    """The test of each voxel. `tested` says of what, as in "patients minus controls".

    `partial_voxels` lack some of the `participants`, and the worst of them has `fewest`.
    `scans` are counted where a participant has several.
    """

    model: Literal["ols", "mixed", "F", "conjunction", "subject t", "subject F"]
    tested: str = ""
    participants: int = 1
    errors: Errors | None = None
    partial_voxels: int = 0
    fewest: int = 1
    scans: int = 0

    def phrase(self, opens_sentence: bool) -> Prose:
        if self.model == "conjunction":
            return Cited(
                f"{'The' if opens_sentence else 'the'} conjunction of the tests of {self.tested}, "
                "each of which had to be significant, with one sign (Nichols et al. 2005)",
                "nichols2005",
            )
        article = "the" if self.participants == 1 else "an" if self.model == "F" else "a"
        scans = f"{self.scans} scans of " * bool(self.scans)
        test = f"{article.title() if opens_sentence else article} {_MODELS[self.model]}"
        if self.participants == 1:
            return f"{test} of one subject (fixed effects)"
        partial = (
            f"; {self.partial_voxels:,} of the voxels had data from fewer, down to {self.fewest}"
        )
        return (
            f"{test} of {self.tested}, in {scans}{self.participants} subjects"
            + _ERRORS[self.errors]
            + partial * bool(self.partial_voxels)
        )


@dataclass(frozen=True)
class Correction:
    """The correction over voxels. All but `kind` are those of a permutation test."""

    kind: Literal["fdr", "bonferroni", "parts", "cluster", "voxel", "tfce"]
    cluster_threshold: float | None = None
    from_model_t: bool = False
    schemes: tuple[Resampling, ...] = ()
    allows_for_skew: bool = False
    one_sided: bool = False

    def sentence(self) -> Prose:
        if self.kind == "fdr":
            return Cited(
                "The false discovery rate was controlled over voxels (Benjamini and Hochberg "
                "1995).",
                "benjamini1995",
            )
        if self.kind == "bonferroni":
            return "The family-wise error was controlled over voxels (Bonferroni)."
        if self.kind == "parts":
            return "A voxel's corrected p was the largest that it had in those tests."
        z, sides = ("z", "") if self.one_sided else ("|z|", " over both directions")
        statistic = _STATISTICS[self.kind].format(z=z)
        if self.cluster_threshold is not None:
            statistic += f" beyond {z} = {self.cluster_threshold:g}"
        statistic += " (from the model's own t)" * self.from_model_t
        schemes = [
            f"{'all ' * one.exhaustive}{one.count:,} " + _SCHEMES[one.name] for one in self.schemes
        ]
        return (
            f"The family-wise error{sides} was controlled on {statistic}, by "
            + joined(schemes, " and ")
            + (", taking the larger p." if len(schemes) > 1 else ".")
        )


@dataclass(frozen=True)
class GroupMethod:
    """The test, and its correction at the level `alpha` over a family of `voxels`."""

    test: GroupTest
    correction: Correction
    alpha: float
    voxels: int

    def sentences(self, opening: str = "", with_skew: bool = True) -> Cited:
        """`opening` begins the first sentence, as in "We used"."""
        level = f"The level was {self.alpha:g}, over {self.voxels:,} voxels."
        test = self.test.phrase(opens_sentence=not opening) + "."
        skew = SKEW if with_skew and self.correction.allows_for_skew else ""
        return joined([opening, test, self.correction.sentence(), skew, level])

    def __str__(self) -> str:
        return self.sentences().text
