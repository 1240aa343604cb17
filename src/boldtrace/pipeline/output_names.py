"""How the names of a study's result files end. `OutputFolder` adds the folder and the entities.

Preprocessed images are named in `preprocess`, maps in `glm.statmap`, and the tables of a fit or a
graph by the one module that writes and reads them.
"""

# Of a run.
DESIGN = "design.tsv"
MODEL_DESIGN = "desc-model_design.tsv"
FIT = "fit.npz"
MODEL_FIT = "desc-model_fit.npz"
REGRESSOR_VALUES = "regressors.tsv"
REGION_SERIES = "desc-regions_timeseries.tsv"
REGION_SERIES_SIDECAR = "desc-regions_timeseries.json"
REGION_COVERAGE = "desc-regions_coverage.tsv"

# Of a participant.
ESTIMABILITY = "estimability.tsv"
MEASURES = "measures.json"
NOTES = "notes.json"
RUNS = "runs.tsv"  # of the group too

# Of the group.
PARTICIPANTS = "participants.tsv"
QUALITY = "quality.tsv"
REGRESSOR_CATALOGUE = "regressors.json"
REGRESSOR_DIAGNOSTICS = "diagnostics.tsv"
REGION_TESTS = "regions.tsv"
REGION_TESTS_SIDECAR = "regions.json"
REGION_CELLS = "region_cells.tsv"
REGION_MEANS = "region_means.tsv"
REGION_MEANS_SIDECAR = "region_means.json"
REGION_TIME_COURSES = "region_time_courses.tsv"
REGION_EFFECTS = "region_effects.tsv"
EDGE_TESTS = "edge_tests.tsv"
EDGE_TESTS_SIDECAR = "edge_tests.json"
MATRIX = "desc-{kind}_relmat.tsv"  # of a participant too
MATRIX_TESTS = "matrix_tests.tsv"
MATRIX_TESTS_SIDECAR = "matrix_tests.json"
ROBUSTNESS = "robustness.tsv"
METHODS = "methods.txt"
BIBLIOGRAPHY = "methods.bib"
SETTINGS = "analysis.toml"
