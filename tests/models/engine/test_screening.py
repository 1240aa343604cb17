"""People who did not do the task or are there twice, and what a group's mean rests on."""

import numpy as np
import pandas as pd
import pytest

from boldtrace.models.fitting import fit
from boldtrace.models.roc import find_rocs
from boldtrace.models.screening.participants import screen_participants
from boldtrace.pipeline.errors import InputError

SWAP = {"old": "new", "new": "old"}


def doubts(table):
    return {doubt.code: tuple(doubt.values["participants"]) for doubt in screen_participants(table)}


@pytest.fixture(scope="module")
def study(choices):
    trials = choices(subjects=8, size=100, deadline=2)
    return trials.assign(response_time=trials.response_time.round(3))


@pytest.mark.parametrize(
    ("code", "responses"),
    [
        ("one_key", lambda t: "old"),
        ("reversed", lambda t: t.response.map(SWAP)),
        ("no_errors", lambda t: t.stimulus),
        ("at_chance", lambda t: np.resize(["old", "old", "new", "new"], len(t))),
        ("mostly_missed", lambda t: t.response.where(t.index % 5 < 2)),
    ],
)
@pytest.mark.parametrize("scored", [False, True])
def test_one_person_is_named_for_what_they_did(study, code, responses, scored):
    trials = study.assign(
        response=study.response.mask(study.participant_id == "sub-3", responses(study))
    )
    trials["response_time"] = trials.response_time.where(trials.response.notna())
    if scored:
        trials["response"] = np.where(trials.response == trials.stimulus, "correct", "error")
        code = "at_chance" if code == "one_key" else code
    assert doubts(trials) == {code: ("sub-3",)}


def test_a_run_without_any_response_is_named_and_is_not_censored(study, plain):
    dead = study[:100].assign(response=np.nan, response_time=0, run=2)
    trials = pd.concat([study[:200].assign(run=1), dead])
    assert doubts(trials) == {"idle": ("sub-1",)}
    pd.testing.assert_frame_equal(*(fit(t, "ddm", *plain).fits for t in (trials, study[:200])))


def test_people_who_decline_most_gambles_have_not_swapped_their_keys(study):
    liking = np.repeat(np.linspace(0.15, 0.85, 8), 100)
    accepted = np.random.default_rng(0).random(800) < liking
    assert not doubts(study.assign(response=1 * accepted).drop(columns="stimulus"))


def test_a_mistyped_name_is_named_for_its_few_trials(study):
    mistyped = study.participant_id.mask(study.index == 5, "sub1")
    assert doubts(study.assign(participant_id=mistyped)) == {"few": ("sub1",)}


def test_swapped_keys_are_found_among_several_stimuli_without_right_answers(study):
    trials = study.assign(stimulus=study.stimulus + (study.index % 3).astype(str))
    swapped = trials.participant_id.isin(["sub-2", "sub-5", "sub-6"])
    trials["response"] = np.where((trials.response == "old") ^ swapped, "f", "j")
    assert doubts(trials) == {"reversed": ("sub-2", "sub-5", "sub-6")}
    # Learners may each have been taught other keys, but feedback alone makes nobody a learner.
    trials["outcome"] = trials.index % 2
    assert doubts(trials) == {"reversed": ("sub-2", "sub-5", "sub-6")}
    for model, is_doubted in (("logit", True), ("rescorla-wagner", False)):
        codes = [note.code for note in fit(trials, model, upper="j").notes]
        assert ("reversed" in codes) == is_doubted


def test_one_rating_throughout_is_named_in_fits_and_rocs(ratings):
    trials = ratings(subjects=4, size=100)
    trials.loc[trials.participant_id == "sub-2", "rating"] = 6
    for notes in fit(trials, "evsd").notes, find_rocs(trials).notes:
        assert "Participant sub-2 gave the same answer on nearly every trial." in notes


@pytest.mark.parametrize("order", [None, "response_time", "stimulus"])
def test_honest_people_are_left_alone_in_any_order(study, ratings, order):
    coarse = study.assign(response_time=study.response_time.round(1))
    rated = ratings(subjects=20, size=200)
    assert not doubts(coarse.sort_values(order) if order else coarse)
    assert not doubts(rated.sort_values("rating") if order else rated)


@pytest.mark.parametrize("timed", [True, False])
def test_a_person_who_is_there_twice_is_named(study, ratings, timed):
    trials = study if timed else ratings(subjects=4, size=100)
    again = trials[trials.participant_id == "sub-2"]
    assert doubts(pd.concat([trials, again[:70]])) == {"repeated": ("sub-2",)}
    renamed = pd.concat([trials, again.assign(participant_id="sub-9")])
    assert doubts(renamed) == {"repeated": ("sub-2", "sub-9")}


def test_doubled_rows_are_found_after_sorting(study):
    doubled = pd.concat([study, study[:100]]).sort_values("response_time")
    assert doubts(doubled) == {"repeated": ("sub-1",)}


def test_a_counter_called_count_is_no_weight(ratings):
    trials = ratings(subjects=2, size=100)
    counted = trials.assign(count=trials.index % 100 + 1)
    shuffled = counted.assign(response_time=0.5 + trials.index / 200).sample(frac=1, random_state=0)
    for table in counted, shuffled:
        assert fit(table, "evsd").fits.n_trials.sum() == 200
        assert set(find_rocs(table).areas.n_trials) == {100}
    dots = trials.assign(count=np.resize([3, 9, 20], 200))
    with pytest.raises(InputError, match="whether the column 'count' holds numbers of trials"):
        fit(dots, "evsd")
    assert fit(dots.assign(row_count=2), "evsd").fits.n_trials.sum() == 400


def test_a_group_mean_has_no_flagged_estimate_and_names_who_is_missing(ratings):
    fitted = fit(ratings(subjects=12, size=200, sigma=1.05), "dpsd")
    own = fitted.parameters.query("parameter == 'recollection'")
    group = fitted.group.set_index("parameter").loc["recollection"]
    at_zero = own[own.flag == "on a limit"]
    assert 0 < len(at_zero) < 6
    assert group["mean"] == pytest.approx(own.estimate[own.identified].mean())
    assert group.mean_with_limits == pytest.approx(own.estimate.mean())
    assert np.isnan(group.p)
    assert f"flagged: {', '.join(at_zero.participant_id)}." in " ".join(fitted.notes)


def test_there_is_no_group_mean_from_a_minority(ratings):
    trials = ratings(subjects=5, size=100)
    perfect = trials.participant_id > "sub-2"
    trials.loc[perfect, "rating"] = np.where(trials.stimulus == "old", 6, 1)[perfect]
    fitted = fit(trials, "evsd")
    assert fitted.group.set_index("parameter").loc["mu", ["mean", "p"]].isna().all()
    assert "--pool" in " ".join(fitted.notes)


def test_someone_who_answers_too_fast_to_have_chosen_is_named(study):
    hasty = study.response_time.mask(study.participant_id == "sub-3", study.response_time / 8)
    assert doubts(study.assign(response_time=hasty)) == {"too_fast": ("sub-3",)}
    assert doubts(study.assign(response_time=study.response_time / 8)) == {}


def test_numbers_that_start_again_in_each_group_are_named(study):
    number = pd.factorize(study.participant_id)[0]
    table = study.assign(participant_id=(number % 6).astype(str), Group=number // 6)
    assert doubts(table) == {"merged": ("0", "1")}
    assert doubts(study.assign(group=number // 4, sex=study.index % 2)) == {}
