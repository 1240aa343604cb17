from tests.workflows.studies_on_disk import SETTINGS, SmallStudy

REGIONS = """
[regions]
left = { sphere = [-9, -3, 12] }
right = { sphere = [6, -3, 12] }
"""


def test_check_names_a_confound_of_the_graph_that_the_imported_table_lacks(boldtrace, tmp_path):
    study = SmallStudy(tmp_path, participants=1, runs=1, settings=SETTINGS + REGIONS)
    words = study.words("check", "--set", 'connectivity.confounds=["heartbeat"]')
    status, out, errors = boldtrace(*words)
    assert status == 2 and "heartbeat" in out + errors
    assert boldtrace(*study.words("check"))[0] == 0
