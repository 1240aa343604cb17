import numpy as np
import pandas as pd
import pytest

from boldtrace.models.fitting import fit, fit_models
from boldtrace.models.predictions import simulate
from boldtrace.models.predictive_checks import with_checks
from boldtrace.models.rt.agreement import predict_conditions, summarise
from boldtrace.models.rt.dual_system import STUDY_VALUES
from boldtrace.models.settings import BehaviourSettings
from boldtrace.workflows.analyses.behaviour.answer import fit_answer
from boldtrace.workflows.analyses.behaviour.fit_section import fit_sections
from boldtrace.workflows.report.page import write_page

PLAIN = ("drift_sd = 0", "start_range = 0", "non_decision_range = 0")


def test_a_true_model_agrees_with_its_data_in_every_condition():
    random, n_trials = np.random.default_rng(0), 24_000
    design = pd.DataFrame(
        {
            "participant_id": np.repeat(["a", "b"], n_trials // 2),
            "stimulus": random.choice(["old", "new"], n_trials),
            "theta": random.normal(size=n_trials),
        }
    )
    drift = np.where(design.stimulus == "old", 1, -0.6) + 0.3 * design.theta
    given = {"drift": drift, "boundary": np.where(design.participant_id == "a", 1.2, 2)}
    given |= {statement.split()[0]: 0 for statement in PLAIN}
    trials = simulate(design, "ddm", given, deadline=2)
    fitted = fit(trials, "ddm", "drift ~ stimulus + theta", *PLAIN, deadline=2, starts=1)
    summary = summarise(predict_conditions(fitted, trials))
    assert summary.condition.unique().tolist() == ["new", "old"]
    data, model = (rows.loc[:, "share":].to_numpy() for _, rows in summary.groupby("source"))
    assert model[:, 0] == pytest.approx(data[:, 0], abs=0.02)
    assert model[:, 1:] == pytest.approx(data[:, 1:], rel=0.05)


def test_the_page_shows_figures_comparison_dropped_trials_and_lapses(tmp_path, open_page):
    design = pd.DataFrame(
        {
            "left_matching_sequence": [4, 4, 2, 0] * 60,
            "displacement": [0, 0, 2, 6] * 60,
        }
    )
    trials = simulate(design, "dual-system", STUDY_VALUES)
    trials["stimulus"] = np.where(trials.displacement > 0, "different", "<b>$same$")
    trials.loc[:2, "response_time"] = np.nan
    fits = fit_models(trials, ["dual-system", "ddm"], BehaviourSettings(parameters=PLAIN, starts=1))
    write_page(tmp_path / "report.html", "Fits", fit_sections(fits, trials))
    page = open_page(tmp_path / "report.html")
    widths = page.eval_on_selector_all("img", "images => images.map(image => image.naturalWidth)")
    assert len(widths) == 6 and all(widths)
    text = page.text_content("body")
    for words in ("Model comparison", "Dropped 3:", "2% of trials", "serial_step", "<b>$same$"):
        assert words in text


def test_the_answer_calls_out_a_model_that_gives_chance_for_people_who_are_right():
    design = pd.DataFrame({"stimulus": ["old", "new"] * 200})
    given = {"drift": [2, -2] * 200} | {statement.split()[0]: 0 for statement in PLAIN}
    trials = simulate(design, "ddm", given)
    right, blind = (
        fit(trials, "ddm", formula, *PLAIN, label=formula)
        for formula in ("drift ~ stimulus", "drift ~ 1")
    )
    assert "not checked" in fit_answer([blind]).text
    right, blind = with_checks(right, trials), with_checks(blind, trials)
    answer = fit_answer([blind, right])
    assert answer.text.startswith("'drift ~ 1' does not fit.") and "The share of" in answer.text
    assert answer.text.endswith("'drift ~ stimulus' fits.")
    assert answer.doubts[0].code == "fit_misses" and not fit_answer([right]).doubts


def test_the_answer_tells_lapses_of_attention_from_a_model_that_misses_the_responses():
    design = pd.DataFrame({"stimulus": ["old", "new"] * 500})
    given = {"drift": [2, -2] * 500} | {statement.split()[0]: 0 for statement in PLAIN}
    trials = simulate(design, "ddm", given)
    trials.loc[trials.index % 83 == 0, ["response", "response_time"]] = None
    fitted = fit(trials, "ddm", *PLAIN, deadline=5, lapse=0.01)
    answer = fit_answer([with_checks(fitted, trials)])
    assert "fits the responses and their times, but not" in answer.text
    assert "share of no response" in answer.text and not answer.doubts
