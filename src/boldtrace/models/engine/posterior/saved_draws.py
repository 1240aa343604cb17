"""A pooled fit's draws on disk: packed into the saved fit, and as NetCDF for other programs."""

import base64
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ....pipeline.arrays import Array
from ....pipeline.outputs import atomic
from ...results import Fit, Part
from ..uncertainty import NOT_CONVERGED
from .draws import SAVED_DRAWS, Posterior


def pack(posterior: Posterior) -> dict[str, Any]:
    """The posterior as JSON. As text, its numbers would be several times as large."""
    own = posterior.own_draws(SAVED_DRAWS)[None]
    arrays = {"means": posterior.means, "spreads": posterior.spreads, "subjects": own}
    packed = {
        name: {"shape": a.shape, "float32": base64.b64encode(a.astype("<f4").tobytes()).decode()}
        for name, a in arrays.items()
    }
    return packed | {"groups": posterior.groups, "flags": posterior.flags}


def unpack(content: dict[str, Any]) -> Posterior:
    """The inverse of `pack`."""
    arrays = [content[name] for name in ("means", "spreads", "subjects")]
    means, spreads, subjects = (
        np.frombuffer(base64.b64decode(a["float32"]), "<f4").reshape(a["shape"]) for a in arrays
    )
    return Posterior(
        means, spreads, subjects, content["groups"], np.array(content["flags"], object)
    )


def draws_files(fits: Sequence[Fit]) -> Iterator[tuple[str, Fit, Part]]:
    """Each posterior's file name: `draws.nc`, or with several, one for each model and level."""
    sampled = [(fit, part) for fit in fits for part in fit.parts if part.posterior]
    for number, (fit, part) in enumerate(sampled, 1):
        words = re.sub(r"[^A-Za-z0-9]+", "-", " ".join([fit.label, *part.level.values()]))
        yield f"draws-{number}-{words[:60]}.nc" if len(sampled) > 1 else "draws.nc", fit, part


def write_draws(path: Path, fit: Fit, part: Part) -> None:
    """Write `mean`, `spread` and `own` by chain and draw, in a file that xarray and ArviZ open."""
    from scipy.io import netcdf_file

    posterior = part.posterior
    assert posterior is not None
    varying = posterior.spreads.any(axis=(0, 1, 2))
    names = np.array(part.specification.term_names)
    axes = {"term": names, "varying_term": names[varying], "group": list(posterior.groups)}
    variables: dict[str, tuple[Array, tuple[str, ...]]] = {"mean": (posterior.means, ("term",))}
    if varying.any():
        variables["spread"] = posterior.spreads[..., varying], ("group", "varying_term")
        if posterior.subjects.shape[:2] == posterior.means.shape[:2]:
            axes["participant"] = part.participants
            variables["own"] = posterior.subjects[..., varying], ("participant", "varying_term")
    with atomic(path) as temporary, netcdf_file(temporary, "w", version=2) as opened:
        file: Any = opened
        file.model = fit.label.encode()
        file.converged = b"no" if NOT_CONVERGED in posterior.flags else b"yes"
        for name, length in zip(("chain", "draw"), posterior.means.shape, strict=False):
            file.createDimension(name, length)
            file.createVariable(name, "i", (name,))[:] = np.arange(length)
        for name, labels in axes.items():
            if len(labels):
                _write_labels(file, name, labels)
        for name, (draws, dimensions) in variables.items():
            file.createVariable(name, "f", ("chain", "draw", *dimensions))[:] = draws


def _write_labels(file: Any, name: str, labels: Sequence[str] | Array) -> None:
    letters = np.array([label.encode() for label in labels])[:, None].view("S1")
    file.createDimension(name, len(letters))
    file.createDimension(f"{name}_letter", letters.shape[1])
    variable = file.createVariable(name, "c", (name, f"{name}_letter"))
    variable[:], variable._Encoding = letters, "utf-8"
