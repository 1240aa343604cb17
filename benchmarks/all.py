"""Install the peers, run every benchmark in turn, and print the tables of docs/benchmarks."""

import subprocess
import sys

from timing import HERE

SCRIPTS = (
    "preprocess",
    "glm",
    "group",
    "functional_regions",
    "connectivity",
    "directions",
    "region_cleaning",
    "coupling",
    "response_times",
    "fitting",
    "posterior",
    "ratings",
    "learning",
    "link",
    "workflow",
    "commands",
)

if __name__ == "__main__":
    jobs = [["sh", script] for script in sorted(HERE.glob("peers/*.sh"))]
    jobs += [[sys.executable, HERE / f"{name}.py"] for name in SCRIPTS]
    failed = [job[1].name for job in jobs if subprocess.run(job, check=False).returncode]
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
