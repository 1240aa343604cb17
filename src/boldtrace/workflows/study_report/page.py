"""The study's report: the answers first, then what they rest on."""

import pandas as pd

from ...pipeline import output_names
from ...pipeline.citations import joined
from ...pipeline.notes import Note
from ...pipeline.outputs import write_text
from ...pipeline.tables import write_table
from ...pipeline.wording import counted
from ..analyses.left_out import runs_table
from ..analyses.registry import parts
from ..analyses.results import Contribution, Results
from ..report import page
from ..report.page import Section
from ..report.references import bibliography, reference_list
from .left_out import left_out_cautions, left_out_section
from .methods import methods_paragraphs

_ALONE = Note.caution(
    "one_participant",
    "With one participant there is no group inference. Maps, region tests and the graph "
    "describe that person alone; functional regions, pooling and tests across subjects "
    "are left out.",
)


def write_study_report(results: Results) -> None:
    folder, reports = results.folder, parts("report", "REPORT").values()
    added: list[Contribution] = [report(results) for report in reports if results.runs]
    answers = sorted((each for one in added for each in one.answers), key=lambda each: each.rank)
    first = page.cautions(_cautions(results, added)), page.answers(answers)
    sections = [Section("Answers", page.join(*first))]
    sections += [section for one in added for section in one.findings]
    sections += [section for one in reversed(added) for section in one.support]
    if results.runs:
        sections += [left_out_section(results)] if results.left_out else []
        sections.append(_methods(results, added))
    count, runs = len(results.runs), len(results.all_runs)
    size = f"{counted(count, 'participant')}, {counted(runs, 'run')}"
    group = results.analysis.group
    level = f"{'FDR' if group.inference == 'fdr' else 'corrected'} p ≤ {group.alpha:g}"
    lead = f"Task {folder.task}: {size}. Findings have {level}."
    write_table(folder.group_file(output_names.PARTICIPANTS), _participants(results))
    write_table(folder.group_file(output_names.RUNS), runs_table(results.runs, results.left_out))
    page.write_page(folder.report, results.name, sections, lead)


def _cautions(results: Results, added: list[Contribution]) -> list[Note]:
    return [
        *left_out_cautions(results),
        *results.cautions,
        *(
            Note.caution("step_failed", f"Not done. {failure}", reason=failure)
            for failure in results.failures
        ),
        *(caution for one in added for caution in one.cautions),
        *[_ALONE] * (len(results.runs) == 1),
    ]


def _methods(results: Results, added: list[Contribution]) -> Section:
    paragraphs = methods_paragraphs(results, added)
    whole = joined(paragraphs, "\n\n")
    references, bibtex = reference_list(whole.keys), bibliography(whole.keys)
    write_text(
        results.folder.group_file(output_names.METHODS),
        "\n\n".join([whole.text, "References", *references]) + "\n",
    )
    write_text(results.folder.group_file(output_names.BIBLIOGRAPHY), bibtex)
    note = "Written from the settings that were used, for you to check and adapt."
    return Section(
        "Methods",
        page.join(
            page.aside(note),
            page.copyable(
                "Copy the methods",
                page.join(
                    *(page.paragraph(paragraph.text) for paragraph in paragraphs),
                    page.heading("References"),
                    *map(page.aside, references),
                ),
            ),
            page.source(results.folder.group_file(output_names.METHODS)),
            page.folded("BibTeX", page.copyable("Copy the BibTeX", page.verbatim(bibtex))),
            page.source(results.folder.group_file(output_names.BIBLIOGRAPHY)),
        ),
    )


def _participants(results: Results) -> pd.DataFrame:
    reasons = dict.fromkeys(results.runs) | results.missing
    rows = [(name, reason is None, reason) for name, reason in sorted(reasons.items())]
    return pd.DataFrame(rows, columns=pd.Index(["participant_id", "included", "reason"]))
