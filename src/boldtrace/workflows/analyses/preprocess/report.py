"""What the report says of the images: their quality, and how they were preprocessed."""

from ....pipeline.notes import Note
from ....pipeline.wording import name_some
from ..first_level.run_measures import registration_doubts, signal_cautions
from ..results import Contribution, Results
from .methods import preprocessing_methods
from .quality_section import doubtful_runs, quality_answer, quality_section


def _report(results: Results) -> Contribution:
    cautions = [] if results.imported else registration_doubts(results.folder, results.runs)
    cautions += signal_cautions(results.run_measures)
    if doubtful := doubtful_runs(results):
        cautions.append(
            Note.caution(
                "much_motion",
                f"Included despite much motion: {name_some(doubtful)}.",
                names=doubtful,
            )
        )
    return Contribution(
        answers=[quality_answer(results, cautions)],
        support=[quality_section(results, cautions)],
        methods=preprocessing_methods(results),
    )


REPORT = _report
