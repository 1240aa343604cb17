from tests.workflows.studies_on_disk import SmallStudy


def test_check_names_a_confound_of_the_graph_that_the_imported_table_lacks(boldtrace, tmp_path):
    study = SmallStudy(tmp_path, participants=1, runs=1)
    words = study.words("check", "--set", 'connectivity.confounds=["heartbeat"]')
    status, out, errors = boldtrace(*words)
    assert status == 2 and "heartbeat" in out + errors
    assert boldtrace(*study.words("check"))[0] == 0
