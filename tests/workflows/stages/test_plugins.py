"""The study as a Nipype workflow, under Nipype's own plugins."""

import os
import subprocess
import sys

import pytest

from boldtrace import build_workflow
from boldtrace.pipeline.errors import InputError
from boldtrace.pipeline.tables import read_table
from boldtrace.workflows.running import run_study
from boldtrace.workflows.stages.scheduling import Resources
from tests.workflows.studies_on_disk import EXAMPLE, SmallStudy, assert_same_numbers


def test_importing_the_workflow_changes_no_variable_or_logger():
    script = (
        "import logging, os, threadpoolctl; before = dict(os.environ); "
        "import boldtrace.workflows.stages.plugins.choice, boldtrace.workflows.stages.node; "
        "log = logging.getLogger('nipype.workflow'); "
        "print(dict(os.environ) == before, log.isEnabledFor(logging.INFO), "
        "__import__('nipype').interfaces.base.BaseInterface._etelemetry_version_data)"
    )
    plain = {name: value for name, value in os.environ.items() if "NO_ET" not in name}
    said = subprocess.check_output([sys.executable, "-c", script], env=plain, text=True)
    assert said == "True True None\n"


def test_nodes_are_named_by_participant_and_step(tmp_path):
    names = build_workflow(EXAMPLE, tmp_path, participant_labels=["01"]).list_node_names()
    assert {
        "sub_01_anatomy",
        "sub_01_task_samedifferent_preprocessing",
        "sub_01_glm",
        "group_map_of_lms",
        "report",
        "finish",
    } <= set(names)


def test_an_unknown_plugin_is_refused_before_anything_is_written(tmp_path):
    with pytest.raises(InputError, match="Did you mean 'MultiProc'"):
        run_study(EXAMPLE, tmp_path / "out", resources=Resources(plugin="multiprok"))
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
@pytest.mark.parametrize("plugin", ["Linear", "MultiProc"])
def test_a_failed_step_raises_after_the_others_have_finished(plugin, tmp_path):
    study = SmallStudy(tmp_path, participants=4, runs=1)
    workflow = build_workflow(study.request(), study.out)
    study.file(2, 1, "bold").write_bytes(b"spoilt after the checks")
    with pytest.raises(RuntimeError, match="Failed: sub-2_task-x_run-1"):
        workflow.run(plugin, {"n_procs": 2})
    included = read_table(study.out / "group/task-x_participants.tsv")["included"]
    assert list(included.astype(str)) == ["True", "False", "True", "True"]
    (crash,) = (study.out / "logs").glob("crash-*finish*")
    assert "sub-2_task-x_run-1" in crash.read_text()


@pytest.mark.slow
def test_the_example_gives_the_same_numbers_under_stock_plugins(tmp_path, boldtrace):
    assert not run_study(EXAMPLE, tmp_path / "local").failures
    build_workflow(EXAMPLE, tmp_path / "linear").run("Linear")
    options = ["--plugin", "MultiProc", "--plugin-args", "n_procs=2", "--write-graph"]
    status, output, errors = boldtrace("run", EXAMPLE, tmp_path / "multi", *options)
    assert (status, "40 steps computed" in output, "nipype" in output + errors) == (0, True, False)
    assert "sub_01_glm -> " in (tmp_path / "multi/logs/workflow.dot").read_text()
    for other in ("linear", "multi"):
        assert_same_numbers(tmp_path / other, tmp_path / "local")
    # The records are the cache, whichever plugin wrote them.
    assert run_study(EXAMPLE, tmp_path / "linear").computed == ()
