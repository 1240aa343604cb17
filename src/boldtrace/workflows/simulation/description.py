"""The simulated study's sidecars, README and `analysis.toml`."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ...pipeline.outputs import program_version, write_json, write_text
from ...pipeline.tables import write_table
from . import learning
from .scanner import REPETITION_TIME, Protocol
from .settings import SimulationSettings
from .task import TASK, TEST_DURATION

_BRIEF_CHAINS = "effective_samples = 100            # enough to try things; the default is 400"

ANALYSIS = f"""\
task = "{TASK}"

[events]
deadline = {TEST_DURATION}

[contrasts]                        # each is tested in both directions
differentVsSame = "different - same"

[trends]
lms = {{ condition = "different", column = "left_matching_sequence" }}

[glm]
errors = "apart"

[behaviour]
model = "dual-system"
regressors = ["serial_steps", "holistic_mismatch"]

[regions]                          # `within` keeps voxels active in the other subjects
hippocampus = {{ atlas = "anterior hippocampus" }}
caudate = {{ atlas = "caudate" }}
parahippocampal = {{ atlas = "anterior parahippocampal gyrus" }}
prefrontal = {{ atlas = "prefrontal cortex", within = "differentVsSame" }}
cingulate = {{ atlas = "anterior cingulate" }}
angular = {{ atlas = "angular gyrus" }}

[connectivity]
method = "images"
regions = ["hippocampus", "caudate", "parahippocampal", "prefrontal"]
"""

_SUMMARY = """\
A four-consonant string is studied, and a second is judged same or different. The heads are
reshaped copies of the MNI152NLin6Asym template. Behaviour comes from the dual-system model."""
_README = """\
A simulated {kind} study. No person was scanned.

{summary}

Made by: {command}
Analyse it with: boldtrace run THIS_FOLDER OUT

What was planted is recorded in sourcedata/truth, which the analysis never reads.
"""

_ANSWERS = {"same": "The strings are the same.", "different": "The letters were rearranged."}
_EVENTS = {
    "onset": {"Description": "When the test string appeared.", "Units": "s"},
    "trial_type": {"Description": "The condition.", "Levels": _ANSWERS},
    "stimulus": {"Description": "The right answer.", "Levels": _ANSWERS},
    "response": {
        "Description": "The answer given; n/a if there was no response.",
        "Levels": _ANSWERS,
    },
    "response_time": {"Description": "From the test string to the answer.", "Units": "s"},
    "study_string": {"Description": "Shown for 1.5 s, from 2.5 s before the test string."},
    "test_string": {"Description": "The string to be judged."},
    "left_matching_sequence": {"Description": "Letters that match from the left; 4 if all do."},
    "displacement": {"Description": "How far the letters moved, summed over the letters."},
}


def write_description(
    folder: Path,
    names: Sequence[str],
    protocol: Protocol,
    output_millimetres: float,
    settings: SimulationSettings,
) -> None:
    command = (
        f"boldtrace simulate OUT --size {settings.size} --subjects {len(names)} "
        f"--seed {settings.seed}{' --null' if settings.null else ''}"
    )
    kind, summary, events, analysis = "same/different", _SUMMARY, _EVENTS, ANALYSIS
    if learns := settings.task == learning.TASK:
        kind, summary, events = "learning", learning.SUMMARY, learning.EVENTS
        analysis, command = learning.ANALYSIS, f"{command} --task {settings.task}"
    write_text(folder / "README", _README.format(kind=kind, summary=summary, command=command))
    write_json(
        folder / "dataset_description.json",
        {
            "Name": f"Simulated {kind} study",
            "BIDSVersion": "1.10.0",
            "DatasetType": "raw",
            "Authors": ["boldtrace"],
            "GeneratedBy": [{"Name": "boldtrace", "Version": program_version()}],
        },
    )
    buttons = [("left", "right")[index % 2] for index in range(len(names))]
    participants = pd.DataFrame({"participant_id": names, "same_button": buttons})
    write_table(folder / "participants.tsv", participants.iloc[:, :1] if learns else participants)
    if not learns:
        meaning = {"Description": "The side of the button that means same."}
        write_json(folder / "participants.json", {"same_button": meaning})
    write_json(
        folder / f"task-{settings.task}_bold.json",
        {
            "TaskName": settings.task,
            "RepetitionTime": REPETITION_TIME,
            "EchoTime": 0.025,
            "SliceTiming": protocol.slice_times,
            "SliceEncodingDirection": "k",
        },
    )
    write_json(folder / f"task-{settings.task}_events.json", events)
    if settings.size == "tiny":
        analysis = analysis.replace("[behaviour]\n", f"[behaviour]\n{_BRIEF_CHAINS}\n")
    grid = f"\n[preprocess]\nresolution = {output_millimetres:g}\n"
    write_text(folder / "code" / "analysis.toml", analysis + grid)
