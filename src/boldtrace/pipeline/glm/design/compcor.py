"""CompCor components in a confounds table: the mask that each came from, and their cosines."""

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from ...bids.index import natural_order, read_sidecar
from ...notes import Note
from ...tables import read_table

_COMPONENTS = 5  # of the set 'acompcor'
_BEFORE_SIDECARS = 6  # fMRIPrep before 1.4 wrote this many, all of the combined mask
_COSINE = re.compile(r"cosine_?(\d+)")


class _Masks(dict[str, str]):
    """pandas copies a table's `attrs` at every look at a column. Nothing changes these."""

    def __deepcopy__(self, _: object) -> "_Masks":
        return self


def read_confounds(path: Path) -> pd.DataFrame:
    """A confounds table. `attrs["masks"]` has each aCompCor column's mask, from its sidecar."""
    table = read_table(path)
    sidecar = path.with_name(path.name.removesuffix(".gz")).with_suffix(".json")
    if (names := _anatomical(table)) and sidecar.is_file():
        entries = read_sidecar(sidecar)
        table.attrs["masks"] = _Masks(
            (name, str(entry["Mask"]))
            for name in names
            if isinstance(entry := entries.get(name), dict) and "Mask" in entry
        )
    return table


def combined_components(confounds: pd.DataFrame, notes: list[Note]) -> list[str]:
    """The leading components of white matter and fluid together (Behzadi et al. 2007).

    From fMRIPrep 1.4 to 20.2 one prefix serves three masks, and 20.2 puts the fluid's first.
    """
    names = _anatomical(confounds)
    if masks := confounds.attrs.get("masks"):
        names = [name for name in names if masks.get(name) == "combined"]
    elif len(names) > _BEFORE_SIDECARS and "c_comp_cor_00" not in confounds:
        notes.append(
            Note.notice(
                "compcor_masks_unknown",
                "No sidecar says which mask each a_comp_cor column is from, so the first are "
                "taken. In fMRIPrep 20.2 those are of the CSF mask: copy the table's .json file "
                "too.",
            )
        )
    chosen = names[:_COMPONENTS]
    notes.append(
        Note.info(
            "compcor_components",
            f"aCompCor components: {', '.join(chosen) or 'none of the combined mask'}.",
            columns=chosen,
        )
    )
    return chosen


def mask_notes(confounds: pd.DataFrame, chosen: Iterable[str]) -> list[Note]:
    """A note for columns that were asked for by name, and are not of the combined mask."""
    masks = confounds.attrs.get("masks", {})
    return [
        Note.notice(
            "compcor_other_mask",
            f"The chosen a_comp_cor columns include some of the {mask} mask; the set 'acompcor' "
            "takes those of the combined one.",
            mask=mask,
        )
        for mask in sorted({masks.get(name, "combined") for name in chosen} - {"combined"})
    ]


def filter_cosines(confounds: pd.DataFrame, chosen: Iterable[str]) -> dict[int, str]:
    """The table's cosines that the design needs, by their number of half cycles.

    Components are computed after these are removed, so they model the noise only beside them.
    """
    chosen = set(chosen)
    every = any("_comp_cor_" in name for name in chosen)
    return {
        int(match[1]) + 1: match[0]
        for name in confounds.columns
        if (match := _COSINE.fullmatch(str(name))) and (every or name in chosen)
    }


def _anatomical(confounds: pd.DataFrame) -> list[str]:
    names = (str(name) for name in confounds.columns)
    return sorted((name for name in names if name.startswith("a_comp_cor_")), key=natural_order)
