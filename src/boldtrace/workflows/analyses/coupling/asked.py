"""The gPPIs and seed maps of an analysis."""

from ....rois.connectivity.settings import ConnectivitySettings
from ....rois.coupling.seeds import Couplings
from ....rois.coupling.settings import CLEANING
from ...analysis import Analysis


def couplings_of(analysis: Analysis) -> Couplings:
    """With only the settings that they read, so that a change to the graph redoes no map."""
    if not (asked := {**analysis.ppi, **analysis.seed_maps}):
        return Couplings()
    cleaning = analysis.connectivity.model_dump(include=set(CLEANING))
    return Couplings(asked, ConnectivitySettings(**cleaning), analysis.glm)
