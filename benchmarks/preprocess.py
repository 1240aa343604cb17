"""Preprocessing beside niimath, AFNI, greedy, ANTs, scipy and nilearn.

sh benchmarks/peers/preprocess_peers.sh
python benchmarks/preprocess.py [PART ...] [--slow-peers]
"""

import argparse
import os
import tempfile
from pathlib import Path

for library in ("OPENBLAS", "OMP", "MKL"):
    os.environ[f"{library}_NUM_THREADS"] = "1"


def main() -> None:
    from scans import (
        bold_distortion,
        bold_steps,
        bold_subject,
        damaged_runs,
        handwritten,
        normalisation,
        other_scanners,
    )

    parts = {
        "motion": bold_steps.motion,
        "damage": damaged_runs.main,
        "coregistration": lambda folder: bold_steps.coregistration(folder, options.slow_peers),
        "normalisation": lambda _: normalisation.main(options.slow_peers),
        "hard-heads": lambda _: normalisation.hard_heads(),
        "heads": other_scanners.heads,
        "runs": other_scanners.runs,
        "resampling": bold_steps.resampling,
        "handwritten": handwritten.main,
        "distortion": bold_distortion.main,
        "steps": bold_subject.steps_together,
        "activation": bold_subject.activation,
        "subject": bold_subject.whole_command,
        "scale": bold_subject.scale,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--slow-peers", action="store_true", help="add ANTs: about ten minutes")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"unknown parts: {', '.join(sorted(unknown))}")
    for name in options.parts or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
