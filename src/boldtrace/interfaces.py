"""boldtrace's stages as Nipype interfaces, to wire into a workflow of your own.

Each takes files and writes into its node's folder. Nipype deletes the outputs that nothing is
connected to, so times travel as numbers and never in a sidecar beside another node's output.
"""

import logging
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .pipeline.errors import InputError, suggest
from .workflows.stages.offline import OfflineInterface, offline

with offline():
    from nipype.interfaces.base import (
        BaseInterfaceInputSpec,
        Directory,
        File,
        InputMultiObject,
        OutputMultiObject,
        TraitedSpec,
        traits,
    )

if TYPE_CHECKING:
    from .pipeline.bids.layout import Run
    from .workflows.analysis import Analysis

__all__ = [
    "AnalyseGroup",
    "ExtractSeries",
    "FindGraph",
    "FitBehaviour",
    "FitGlm",
    "PreprocessAnatomy",
    "PreprocessBold",
]


def _file(description: str, **more: Any) -> Any:
    return File(exists=True, resolve=True, desc=description, **more)


def _files(description: str, **more: Any) -> Any:
    return InputMultiObject(File(exists=True, resolve=True), desc=description, **more)


def _written(description: str) -> Any:
    return OutputMultiObject(File(exists=True), desc=description)


def _seconds(description: str, **more: Any) -> Any:
    return InputMultiObject(traits.Float(), desc=description, **more)


class _ThreadedInputs(BaseInterfaceInputSpec):
    num_threads = traits.Range(low=1, value=1, usedefault=True, nohash=True, desc="cores to use")


class _StageInputs(_ThreadedInputs):
    analysis = _file("an analysis.toml; without it, the default settings")
    changes = traits.Dict(traits.Str, desc="changes to the settings, as {'glm.smoothing': 8}")


class _Stage(OfflineInterface):
    #: Takes the folder and the inputs that are set, and gives the outputs by name.
    _make: Callable[..., dict[str, Any]]

    def _run_interface(self, runtime: Any) -> Any:
        from .workflows.api.calling import public

        given: Any = self.inputs.get_traitsfree()
        made = public(self._make)(Path(runtime.cwd), **given)
        self._results.update(
            (name, list(map(str, value)) if isinstance(value, list) else _plain(value))
            for name, value in made.items()
            if value not in (None, [])
        )
        return runtime


class _AnatomyInputs(_ThreadedInputs):
    t1w = _files("one participant's T1w images, which are averaged", mandatory=True)
    brain_mask = _file("your own brain mask, in place of the extraction")
    participant_id = traits.Str(desc="by default the sub- entity of the first image")


class _AnatomyOutputs(TraitedSpec):
    anatomy = _written("all the files, for PreprocessBold")
    t1w = _file("the bias-corrected head")
    brain_mask = _file("its brain mask")
    tissues = _written("the probabilities of CSF, grey matter and white matter")
    standard_t1w = _file("the head in the template's space")
    standard_csf = _file("the probability of CSF in the template's space, for ExtractSeries")
    quality = _file("the registration's scores and doubts")


class PreprocessAnatomy(_Stage):
    """Correct, extract and classify a participant's T1w, and register it to the template."""

    input_spec = _AnatomyInputs
    output_spec = _AnatomyOutputs

    def _make(
        self,
        folder: Path,
        t1w: list[str],
        num_threads: int,
        brain_mask: str | None = None,
        participant_id: str | None = None,
    ) -> dict[str, Any]:
        from .pipeline.preprocess.anatomy.names import quality_file, standard_file
        from .pipeline.preprocess.anatomy.result import write_anatomy
        from .pipeline.preprocess.anatomy.subject import preprocess_anatomy
        from .pipeline.space.template import TISSUES

        name, folder = _participant(participant_id, t1w[0]), folder / "anat"
        found = preprocess_anatomy(list(map(Path, t1w)), num_threads, _path(brain_mask))
        write_anatomy(found, folder, name, num_threads)
        _warn(name, found.doubts)
        return {
            "anatomy": sorted(folder.glob(f"{name}_*")),
            "t1w": folder / f"{name}_desc-preproc_T1w.nii.gz",
            "brain_mask": folder / f"{name}_desc-brain_mask.nii.gz",
            "tissues": [folder / f"{name}_label-{kind}_probseg.nii.gz" for kind in TISSUES],
            "standard_t1w": standard_file(folder, name, "desc-preproc_T1w"),
            "standard_csf": standard_file(folder, name, "label-CSF_probseg"),
            "quality": quality_file(folder, name),
        }


class _BoldInputs(_StageInputs):
    bold = _file("a raw BOLD run", mandatory=True)
    anatomy = _files("that output of PreprocessAnatomy", mandatory=True)
    bids_dir = Directory(
        exists=True,
        resolve=True,
        mandatory=True,
        xor=["metadata"],
        desc="the data set that holds the run, for its sidecars and field maps",
    )
    metadata = traits.Dict(
        mandatory=True,
        xor=["bids_dir"],
        desc="for a run outside BIDS: RepetitionTime, and any SliceTiming, in seconds",
    )


class _BoldOutputs(TraitedSpec):
    bold = _file("the run in the template's space, unsmoothed")
    mask = _file("its brain mask")
    reference = _file("its mean")
    confounds = _file("its confounds, under fMRIPrep's names")
    sidecar = _file("what was corrected, and any notes")
    quality = _file("its measures of quality")
    repetition_time = traits.Float(desc="seconds between volumes")
    start_time = traits.Float(desc="the second that the first volume stands for")


class PreprocessBold(_Stage):
    """Correct a run for slice timing, motion and distortion, and resample it to the template."""

    input_spec = _BoldInputs
    output_spec = _BoldOutputs

    def _make(
        self,
        folder: Path,
        bold: str,
        anatomy: list[str],
        num_threads: int,
        bids_dir: str | None = None,
        metadata: dict[str, Any] | None = None,
        **stated: Any,
    ) -> dict[str, Any]:
        from .pipeline.bids.layout import Run
        from .pipeline.preprocess.anatomy.result import read_anatomy
        from .pipeline.preprocess.bold.files import write_run
        from .pipeline.preprocess.bold.run import preprocess_run

        settings = _settings(self, ["preprocess"], **stated).preprocess
        name = _participant(None, anatomy[0])
        if (own := _entity("sub", bold)) and f"sub-{own}" != name:
            raise InputError(f"The anatomy is that of {name}.", f"Give that of sub-{own}.", bold)
        if bids_dir:
            run = _bids_run(Path(bids_dir), Path(bold), name)
        else:
            stem = _stem(bold) if own else f"{name}_{_stem(bold)}"
            run = Run(stem, name, None, "", Path(bold), None, dict(metadata or {}))
        head = read_anatomy(Path(anatomy[0]).parent, name, num_threads)
        found = preprocess_run(run, head, settings, num_threads)
        files = write_run(found, folder, num_threads)
        _warn(run.name, found.notes)
        return {
            "bold": files.bold,
            "mask": files.mask,
            "reference": files.template_reference,
            "confounds": files.confounds,
            "sidecar": files.sidecar,
            "quality": files.quality,
            "repetition_time": found.repetition_time,
            "start_time": found.start_time,
        }


class _GlmInputs(_StageInputs):
    bold = _files("one participant's preprocessed runs, unsmoothed", mandatory=True)
    mask = _files("a brain mask for each run, or one for all", mandatory=True)
    events = _files("BIDS events for each run, or one file for all", mandatory=True)
    confounds = _files("confounds for each run, under fMRIPrep's names")
    repetition_time = _seconds("seconds between volumes, for each run or for all", mandatory=True)
    start_time = _seconds(
        "the second that the first volume stands for, for each run or for all; it is about half "
        "the repetition time after slice-timing correction",
        mandatory=True,
    )
    tests = InputMultiObject(traits.Str(), desc="the contrasts and trends to give; by default all")
    participant_id = traits.Str(desc="by default the sub- entity of the first run")


class _GlmOutputs(TraitedSpec):
    tests = OutputMultiObject(traits.Str(), desc="the tests' names, with any F tests last")
    z = _written("each test's z map")
    effect = _written("each t test's effect, in percent signal change")
    variance = _written("its variance")
    design = _written("each run's design matrix")
    files = _written("all the files, with sidecars and the maps unadjusted for response time")


class FitGlm(_Stage):
    """Smooth and fit one participant's runs as one model."""

    input_spec = _GlmInputs
    output_spec = _GlmOutputs

    def _make(
        self,
        folder: Path,
        bold: list[str],
        mask: list[str],
        events: list[str],
        repetition_time: list[float],
        start_time: list[float],
        num_threads: int,
        confounds: list[str] | None = None,
        tests: list[str] | None = None,
        participant_id: str | None = None,
        **stated: Any,
    ) -> dict[str, Any]:
        from .pipeline.glm.maps import write_design, write_maps
        from .pipeline.glm.statmap import map_path, map_stem
        from .workflows.loose_runs import LooseRun, fit_loose_runs

        uses = ["events", "conditions", "contrasts", "factors", "trends", "glm"]
        uses += ["behaviour.correct"]
        analysis, name = _settings(self, uses, **stated), _participant(participant_id, bold[0])
        if confounds and len(confounds) != len(bold):
            raise InputError("`confounds` needs a file for each run.", "Give them in their order.")
        given = {
            "mask": list(map(Path, mask)),
            "events": list(map(Path, events)),
            "confounds": list(map(Path, confounds)) if confounds else [None],
            "repetition_time": repetition_time,
            "start_time": start_time,
        }
        runs = [
            LooseRun(Path(image), **{key: _nth(key, given[key], n, len(bold)) for key in given})
            for n, image in enumerate(bold)
        ]
        maps, designs, notes = fit_loose_runs(runs, name, analysis, num_threads)
        _warn(name, notes)
        # Nipype spares this folder, and `AnalyseGroup` needs the slopes beside the effects.
        folder, found = folder / "_nipype/maps", maps.effects.estimates
        for test in (test for test in tests or () if test not in found):
            raise InputError(f"There is no estimate of '{test}'.", suggest(test, found), bold[0])
        prefix = "_".join([name, *_shared_entities(bold, ("ses", "task", "space"))])
        write_maps(maps, folder, prefix)
        tables = [folder / f"{prefix}_run-{number + 1}_design.tsv" for number in range(len(runs))]
        for file, design in zip(tables, designs, strict=True):
            write_design(file, design)
        tests = sorted(tests or found, key=lambda test: found[test].is_f)

        def paths(stat: str) -> list[Path]:
            have = (test for test in tests if stat == "z" or not found[test].is_f)
            return [map_path(folder, map_stem(prefix, test), stat) for test in have]

        by_stat = {stat: paths(stat) for stat in ("z", "effect", "variance")}
        return by_stat | {"tests": tests, "design": tables, "files": sorted(folder.iterdir())}


class _GroupInputs(_StageInputs):
    effects = _files("each subject's effect map, with sub-LABEL in its name", mandatory=True)
    variances = _files("their variances, for mixed effects")
    participants = _file("a participants.tsv with groups or covariates")
    mask = _file("test and correct only within this image")
    space = traits.Str(desc="the maps' template, where their names do not give it")


class _GroupOutputs(TraitedSpec):
    z = _file("the z map")
    thresholded = _file("z where it is significant")
    effect = _file("the group's effect")
    p = _file("two-sided p, uncorrected")
    corrected_p = _file("p, corrected over the brain")
    clusters = _file("the significant clusters")
    peaks = _file("their peaks")
    report = _file("the report")
    files = _written("all the files")


class AnalyseGroup(_Stage):
    """Test subjects' maps of one contrast, as `boldtrace.group` does."""

    input_spec = _GroupInputs
    output_spec = _GroupOutputs

    def _make(
        self, folder: Path, effects: list[str], num_threads: int, **inputs: Any
    ) -> dict[str, Any]:
        from .workflows.api.group import group

        for file in (*effects, *inputs.get("variances", ())):
            _require_subject(file)
        group(effects, out=(out := folder / "group"), cores=num_threads, **inputs)
        names = {"thresholded": "z_thresholded", "corrected_p": "p_corrected"}
        names |= {name: name for name in ("z", "effect", "p")}
        maps = {key: out / f"{name}.nii.gz" for key, name in names.items()}
        return maps | _results(out, "clusters", "peaks")


class _SeriesInputs(_StageInputs):
    bold = _file("a preprocessed run, unsmoothed", mandatory=True)
    mask = _file("its brain mask", mandatory=True)
    confounds = _file("its confounds, which mark any damaged volumes")
    csf = _file("the person's probability of CSF in that space, which atlas regions leave out")
    z_maps = traits.Dict(
        traits.Str,
        File(exists=True, resolve=True),
        desc="for each contrast that a region's `within` names, the other subjects' z map",
    )
    space = traits.Str(desc="the run's template; by default the space- entity of its name")


class _SeriesOutputs(TraitedSpec):
    series = _file("a column for each region and a row for each volume, uncleaned")
    coverage = _file("each region's size and centre, and how much of it was scanned")


class ExtractSeries(_Stage):
    """Take a time series from each of the settings' `[regions]` in one run."""

    input_spec = _SeriesInputs
    output_spec = _SeriesOutputs

    def _make(
        self,
        folder: Path,
        bold: str,
        mask: str,
        num_threads: int,
        confounds: str | None = None,
        csf: str | None = None,
        z_maps: dict[str, str] | None = None,
        space: str | None = None,
        **stated: Any,
    ) -> dict[str, Any]:
        from .pipeline.output_names import REGION_COVERAGE, REGION_SERIES
        from .pipeline.tables import write_table
        from .workflows.loose_runs import extract_loose_run

        regions = _settings(self, ["regions"], **stated).regions
        if not (space := space or _entity("space", bold)):
            raise InputError("Its name has no space- entity.", "Set the input `space`.", bold)
        others = {name: Path(file) for name, file in (z_maps or {}).items()}
        files = Path(bold), Path(mask), _path(confounds), _path(csf)
        found = extract_loose_run(*files, regions, space, others)
        stem = re.sub(r"_(space|res|desc)-[^_]+", "", _stem(bold))
        _warn(stem, found.notes)
        series, coverage = (folder / f"{stem}_{end}" for end in (REGION_SERIES, REGION_COVERAGE))
        write_table(series, found.table)
        write_table(coverage, found.coverage)
        return {"series": series, "coverage": coverage}


class _BehaviourInputs(_StageInputs):
    trials = _files(
        "tables of trials, or BIDS events with sub-LABEL in their names", mandatory=True
    )
    model = InputMultiObject(traits.Str(), desc="one or more models; by default behaviour.model")
    parameters = InputMultiObject(traits.Str(), desc="formulas, such as 'drift ~ stimulus'")


class _BehaviourOutputs(TraitedSpec):
    fit = _file("fit.json, which `boldtrace.regressors` takes as `fit`")
    parameters = _file("each participant's estimates")
    group = _file("each term's mean and test over participants")
    fits = _file("each participant's likelihood and convergence")
    comparison = _file("with several models, their comparison")
    report = _file("the report")
    files = _written("all the files")


class FitBehaviour(_Stage):
    """Fit models of behaviour, as `boldtrace.fit` does."""

    input_spec = _BehaviourInputs
    output_spec = _BehaviourOutputs

    def _make(
        self,
        folder: Path,
        trials: list[str],
        num_threads: int,
        model: list[str] | None = None,
        parameters: Iterable[str] = (),
        **stated: Any,
    ) -> dict[str, Any]:
        from .workflows.api.fitting import fit

        fit(trials, model, *parameters, out=(out := folder / "fit"), cores=num_threads, **stated)
        tables = _results(out, "parameters", "group", "fits", "comparison")
        return tables | {"fit": out / "fit.json"}


class _GraphInputs(_StageInputs):
    series = _files("each run's region series, with sub-LABEL in its name", mandatory=True)
    repetition_time = _seconds("seconds between volumes, alike in all runs", mandatory=True)
    start_time = _seconds("the second that the first volume stands for, alike in all runs")
    events = _files("events to remove, paired with runs by their names", requires=["start_time"])
    confounds = _files("each run's confounds, paired with runs by their names")
    coordinates = _file("region, x, y and z in mm, such as a `coverage` of ExtractSeries")


class _GraphOutputs(TraitedSpec):
    graph = _file("graph.json, which holds every method's graph")
    edges = _file("the edges, with their directions and stability")
    edge_coefficients = _file("each participant's coefficients")
    drawing = _file("the graph as SVG")
    report = _file("the report")
    files = _written("all the files")


class FindGraph(_Stage):
    """Find a directed graph from participants' region series, as `boldtrace.connectivity` does."""

    input_spec = _GraphInputs
    output_spec = _GraphOutputs

    def _make(
        self,
        folder: Path,
        series: list[str],
        repetition_time: list[float],
        num_threads: int,
        start_time: list[float] | None = None,
        **inputs: Any,
    ) -> dict[str, Any]:
        from .workflows.api.connectivity import connectivity

        for name, times in {"repetition_time": repetition_time, "start_time": start_time}.items():
            if len(set(times or ())) > 1:
                remedy = "Use `boldtrace.connectivity`, with a sidecar beside each table."
                raise InputError(f"The runs differ in `{name}`.", remedy)
        inputs |= {"tr": repetition_time[0], "start_time": start_time[0] if start_time else None}
        connectivity(series, out=(out := folder / "graph"), cores=num_threads, **inputs)
        tables = _results(out, "edges", "edge_coefficients")
        return tables | {"graph": out / "graph.json", "drawing": out / "graph.svg"}


def _settings(stage: _Stage, uses: list[str], **stated: Any) -> "Analysis":
    from .workflows.inputs.stated_settings import state_settings

    return state_settings(**stated).resolve(type(stage).__name__, uses)


def _results(out: Path, *tables: str) -> dict[str, Any]:
    """Of a stand-alone command. A table that would be empty is not written."""
    found = {name: file for name in tables if (file := out / f"{name}.tsv").exists()}
    files = sorted(file for file in out.rglob("*") if file.is_file())
    return found | {"report": out / "report.html", "files": files}


def _bids_run(bids: Path, bold: Path, participant_id: str) -> "Run":
    from .pipeline.bids.discovery import find_study

    version = {key: label for key in ("echo", "rec") if (label := _entity(key, bold))}
    study = find_study(bids, _entity("task", bold), [participant_id], (), {"bold": version})
    for run in (run for run in study.runs if run.bold and run.bold.samefile(bold)):
        for problem in (problem for problem in study.problems if problem.run == run.name):
            raise problem.error
        return run
    for problem in study.problems:
        raise problem.error
    raise InputError(f"It is no run of {bids}.", "Set `metadata` in place of `bids_dir`.", bold)


def _participant(given: str | None, file: str) -> str:
    label = given.removeprefix("sub-") if given else _entity("sub", file)
    if not label or not re.fullmatch("[A-Za-z0-9+]+", label):
        remedy = "Set the input `participant_id`, in letters and digits."
        raise InputError("It is unclear whose it is.", remedy, file)
    return f"sub-{label}"


def _require_subject(file: str) -> None:
    """Otherwise a subject would be named for the number in a MapNode's folder."""
    if not re.search(r"(?:^|[_/])sub-[A-Za-z0-9]", Path(file).as_posix()):
        remedy = "Put sub-LABEL into its name, with Nipype's Rename for instance."
        raise InputError("It is unclear whose it is.", remedy, file)


def _entity(key: str, file: str | Path) -> str | None:
    from .pipeline.inference.external_maps import entity

    return entity([Path(file)], key)


def _shared_entities(files: list[str], keys: Iterable[str]) -> list[str]:
    first = {key: _entity(key, files[0]) for key in keys}
    alike = (key for key in first if all(_entity(key, file) == first[key] for file in files))
    return [f"{key}-{first[key]}" for key in alike if first[key]]


def _nth(name: str, values: list[Any], index: int, runs: int) -> Any:
    if len(values) not in (1, runs):
        cause = f"`{name}` has {len(values)} values for {runs} runs."
        raise InputError(cause, "Give one for each run, or one for all.")
    return values[index % len(values)]


def _stem(image: str) -> str:
    return Path(image).name.partition(".")[0].removesuffix("_bold")


def _path(file: str | None) -> Path | None:
    return Path(file) if file else None


def _plain(value: Any) -> Any:
    return str(value) if isinstance(value, Path) else value


def _warn(about: str, notes: Iterable[Any]) -> None:
    """There is no report here to show them."""
    for note in (note for note in notes if getattr(note, "level", "caution") != "info"):
        logging.getLogger("boldtrace").warning("%s: %s", about, note)
