from dataclasses import replace

import pandas as pd
import pytest

from boldtrace.models.fitting import fit
from boldtrace.workflows.analyses.brain_behaviour.answer import link_answers
from boldtrace.workflows.analyses.brain_behaviour.methods import link_methods
from boldtrace.workflows.analyses.brain_behaviour.section import link_section
from boldtrace.workflows.report.page import write_page
from boldtrace.workflows.settings_file import load_analysis
from boldtrace.workflows.studies.brain_behaviour_tables import (
    analyse_brain_behaviour,
    read_brain_behaviour,
    write_brain_behaviour,
)

HOSTILE = "<script>$x$ & co"


@pytest.fixture(scope="module")
def link(runs):
    runs = {
        name: [replace(run, table=run.table.rename(columns={"silent": HOSTILE})) for run in own]
        for name, own in runs.items()
    }
    changes = ["behaviour.model=dual-system", "events.deadline=3", "behaviour.starts=1"]
    analysis = load_analysis(changes=changes, parameters=["serial_drift ~ steps"])
    table = pd.concat([own[0].trials.table for own in runs.values()], ignore_index=True)
    fitted = fit(table, "dual-system", deadline=3, pool=True)
    planted = fitted.estimates()["match_drift"].rename("effect").reset_index()
    effects = pd.concat([planted.assign(adjusted=True), planted.assign(adjusted=False, effect=0)])
    effects = effects.assign(contrast="c", region="r").reset_index(drop=True)
    return analyse_brain_behaviour(
        runs, analysis, {"dual-system": ["serial_steps"]}, fit=fitted, region_effects=effects
    )


def test_parameters_meet_the_adjusted_effects_of_the_same_subject(link):
    best = link.subject_links.iloc[0]
    assert (best.parameter, best.measure, best.n) == ("match_drift", "c in r", 10)
    assert best.rho == pytest.approx(1)


def test_a_region_that_follows_the_model_carries_a_caution_in_a_formula(link):
    assert any("merely follows the decision" in note for note in link.notes)


def test_the_files_read_back_and_make_a_page(link, tmp_path, open_page):
    write_brain_behaviour(link, tmp_path, "task-x_")
    again = read_brain_behaviour(tmp_path, "task-x_")
    pd.testing.assert_frame_equal(again.accounts, link.accounts, check_dtype=False)
    assert len(again.single_trials) == 1680 and again.notes == link.notes
    assert "held-out" in link_methods(again).text
    write_page(tmp_path / "page.html", "Link", [link_section(again, tmp_path, tmp_path, "task-x_")])
    page = open_page(tmp_path / "page.html")
    row = page.locator("tr", has_text=HOSTILE).first.inner_text()
    assert row.split("\t") == [HOSTILE, *["no"] * 5]
    assert "dual-system, beside" in page.locator("tr").first.inner_text()
    assert page.locator("tr", has_text="steps").first.inner_text().endswith("yes\tyes")
    linked = page.eval_on_selector_all(".aside a", "all => all.map(a => a.getAttribute('href'))")
    assert len(set(linked)) == 5 and all((tmp_path / name).is_file() for name in linked)


def test_the_answer_names_what_adds_and_each_corrected_p_its_family(link):
    (answer,) = link_answers(link)
    assert "'dual-system' improves held-out prediction in" in answer.text
    assert "steps" in answer.text and HOSTILE not in answer.text
    assert "match_drift goes with c in r" in answer.text
    for tests in (link.accounts, link.account_coefficients, link.trial_links):
        for family, own in tests.groupby("holm_family"):
            best = own.loc[own.p.idxmin()]
            assert best.p_holm == pytest.approx(min(best.p * int(family.split()[0]), 1))
