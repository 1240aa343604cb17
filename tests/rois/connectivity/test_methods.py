import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from boldtrace.pipeline.errors import InputError
from boldtrace.rois.cleaning import RunSeries, clean_run
from boldtrace.rois.connectivity.export import to_dot
from boldtrace.rois.connectivity.methods import find_graph
from boldtrace.rois.connectivity.settings import ConnectivitySettings
from boldtrace.rois.connectivity.shapes import anderson_darling
from boldtrace.workflows.analyses.connectivity.graph_drawing import to_svg


def find(series, **changes):
    return find_graph(series, ConnectivitySettings(**{"resamples": 0} | changes))


def listed(graph):
    return set(zip(graph.edges.source, graph.edges.target, strict=True))


def arrows(graph):
    return {(edge.source, edge.target) for edge in graph.edges.itertuples() if edge.directed}


def stored(file, subjects=10):
    data = np.load(file)
    tables = [pd.DataFrame(x, columns=data["names"]) for x in data["timeseries"][:subjects]]
    series = {
        f"{k:02}": clean_run(RunSeries("", t, float(data["tr"]))).table
        for k, t in enumerate(tables)
    }
    truth = np.argwhere(data["truth"]) if "truth" in data else []
    return series, {tuple(data["names"][ends]) for ends in truth}


@pytest.mark.parametrize(
    "choice",
    [{"method": name} for name in ("images", "direct-lingam", "ica-lingam", "ges-lingam")]
    + [{"rule": name} for name in ("r1", "r2", "r3", "rskew")],
    ids=str,
)
def test_every_method_orients_a_known_graph(choice, linear_study, planted):
    graph = find(linear_study(), **choice)
    assert arrows(graph) == listed(graph) == planted


def test_ges_draws_only_what_its_colliders_imply(linear_study, planted):
    graph = find(linear_study(), method="ges")
    assert arrows(graph) == planted - {("d", "b")}
    assert listed(graph) == planted


@settings(max_examples=25)
@given(st.integers(0, 1000), st.sampled_from([1, 6, 40, 1e6]), st.permutations("vwxyz"))
def test_renaming_regions_changes_no_probability(seed, shape, names):
    rng = np.random.default_rng(seed)
    weights = np.diag(rng.uniform(0.5, 0.8, 4) * rng.choice([1, -1], 4), 1)
    inputs = rng.gamma(shape, size=(6, 150, 5)) * rng.choice([1, -1], 5)
    values = inputs @ np.linalg.inv(np.eye(5) - weights)
    first, second = (
        find({f"{k}": pd.DataFrame(x, columns=list(own)) for k, x in enumerate(values)}).edges
        for own in ("abcde", names)
    )
    second = second.replace(dict(zip(names, "abcde", strict=True)))
    first, second = (
        one.set_index(["source", "target"]).filter(like="p_") for one in (first, second)
    )
    pd.testing.assert_frame_equal(first.sort_index(), second.sort_index(), atol=1e-3)
    classes = first[["p_forward", "p_backward", "p_both", "p_no_edge"]].dropna()
    np.testing.assert_allclose(classes.sum(axis=1), 1)


@pytest.mark.parametrize("seed", range(10))
def test_negating_series_in_some_subjects_reverses_no_arrow(seed, linear_study, planted):
    rng = np.random.default_rng(seed)
    series = {name: table * rng.choice([1, -1], 5) for name, table in linear_study(seed).items()}
    assert arrows(find(series)) <= planted


def test_negative_skew_reverses_rskew_but_not_the_default(linear_study, planted):
    series = linear_study(inputs=lambda rng, n: -rng.exponential(size=n))
    assert arrows(find(series)) == planted
    rskew = find(series, rule="rskew")
    assert ("b", "d") in arrows(rskew)
    assert "assumes positively skewed" in rskew.cautions[0]


def test_symmetric_inputs_are_oriented(linear_study, planted):
    graph = find(linear_study(length=1000, inputs=lambda rng, n: rng.uniform(-1, 1, n)))
    assert arrows(graph) == planted


def test_gaussian_inputs_reverse_no_arrow_and_a_lone_pair_gets_none(linear_study, planted):
    for seed in range(15):
        series = linear_study(seed, inputs=lambda rng, n: rng.normal(size=n))
        assert arrows(find(series)) <= planted
        assert not arrows(find(series, regions=["d", "b"]))


def test_two_regions_that_drive_each_other_are_one_two_way_edge():
    rng = np.random.default_rng(0)
    loop = np.linalg.inv(np.eye(3) - [[0, 0.4, 0], [0.4, 0, 0.5], [0, 0, 0]])
    values = rng.exponential(size=(10, 600, 3)) @ loop
    series = {f"{k}": pd.DataFrame(x, columns=list("abc")) for k, x in enumerate(values)}
    graph = find(series, resamples=20, alpha=0.3)
    both = graph.edges[graph.edges.two_way]
    assert sorted(both[["source", "target"]].to_numpy().ravel()) == ["a", "b"]
    assert min(both.stability_arrow.item(), both.stability_reversed.item()) > 0.5
    assert set(graph.to_networkx(undirected=False).edges) == {("a", "b"), ("b", "a"), ("b", "c")}
    assert to_dot(graph).count("dir=both") == 1
    assert to_svg(graph).count('class="head"') == 3


def test_other_methods_show_the_same_probabilities_beside_their_own_arrows(linear_study):
    series = linear_study(inputs=lambda rng, n: -rng.exponential(size=n))
    default, rskew = (
        find(series, rule=rule).edges.set_index(["source", "target"]) for rule in ("safe", "rskew")
    )
    assert rskew.p_backward["b", "d"] == default.p_forward["d", "b"] > 0.9
    assert rskew.directed["b", "d"] and rskew.p_direction["b", "d"] > 0.9


@pytest.mark.parametrize(
    "inputs",
    [lambda rng, n: rng.standard_cauchy(n), lambda rng, n: 1.0 * (rng.random(n) < 0.02)],
    ids=["Cauchy", "rare events"],
)
def test_series_unlike_any_in_training_get_no_arrow_and_a_caution(inputs, linear_study):
    graph = find(linear_study(inputs=inputs))
    assert len(graph.edges) >= 4 and not arrows(graph)
    assert graph.edges.p_direction.isna().all()
    assert "unfamiliar_series" in [caution.code for caution in graph.cautions]


def test_a_weak_edge_that_every_subject_has_is_found_among_the_near_misses(linear_study, planted):
    weights = {("d", "b"): 0.6, ("b", "c"): 0.5, ("a", "c"): -0.5, ("c", "e"): 0.7}
    weights[("d", "f")] = 0.17
    series = linear_study(arrows=weights, subjects=30, length=100, order="dbacef")
    assert len(find(series, method="ges").edges) == 4
    assert listed(find(series)) == planted | {("d", "f")}
    assert listed(find(series, forbid=("d -- f",))) == planted
    assert listed(find(series, forbid=("d -> f",))) == planted


def test_slow_noise_in_the_middle_of_a_chain_does_not_join_its_ends():
    rng, response = np.random.default_rng(0), stats.gamma.pdf(np.arange(0, 24, 2), 6)

    def subject():
        bursts = rng.random((4, 300)) < 0.06
        a, b, c, own = stats.zscore([np.convolve(row, response, "valid") for row in bursts], axis=1)
        b = b + 0.7 * a
        values = np.c_[a, b + 0.9 * own, c + 0.7 * b]
        return pd.DataFrame(values + rng.normal(0, 0.15, values.shape), columns=list("abc"))

    for _ in range(3):
        graph = find({str(number): subject() for number in range(20)})
        assert set(map(frozenset, listed(graph))) == {frozenset("ab"), frozenset("bc")}


@pytest.mark.parametrize(
    "mimic", ["bumps in the sender", "dips in the sender", "a curved receiver"]
)
def test_skew_of_the_measurement_does_not_reverse_a_gaussian_pair(mimic):
    rng, response = np.random.default_rng(0), stats.gamma.pdf(np.arange(0, 24, 2), 6)

    def bold(activity):
        return stats.zscore([np.convolve(row, response, "valid") for row in activity], axis=1)

    def subject():
        sender, own = rng.normal(size=(2, 3, 300))
        sender, receiver = bold(sender), bold(0.6 * sender + own)
        if "sender" in mimic:
            sender += (0.6 if "bumps" in mimic else -0.6) * bold(rng.random((3, 300)) < 0.04)
        else:
            receiver += 0.2 * receiver**2
        values = np.vstack([sender, receiver]).T
        return pd.DataFrame(values + rng.normal(0, 0.3, values.shape), columns=list("abcxyz"))

    for _ in range(3):
        graph = find({str(number): subject() for number in range(15)})
        assert len(graph.edges) == 3
        assert arrows(graph) <= {("a", "x"), ("b", "y"), ("c", "z")}


def test_couplings_that_cancel_are_still_an_edge():
    rng = np.random.default_rng(0)
    loop = np.linalg.inv(np.eye(2) - [[0, 0.6], [-0.6, 0]])
    values = rng.exponential(size=(10, 400, 2)) @ loop
    series = {f"{k}": pd.DataFrame(x, columns=["a", "b"]) for k, x in enumerate(values)}
    graph = find(series)
    assert len(graph.edges) == 1
    assert "cancel" in " ".join(graph.cautions)
    assert find(series, method="ges").edges.empty


@pytest.mark.parametrize("sigma", [0.5, 1, 1.5])
def test_strong_skew_does_not_join_the_ends_of_a_chain(sigma, linear_study, planted):
    for seed in range(5):
        series = linear_study(seed, subjects=20, inputs=lambda rng, n: rng.lognormal(0, sigma, n))
        assert listed(find(series)) == planted


def test_coefficients_and_fit_are_those_of_least_squares(linear_study):
    import statsmodels.api as sm

    series = linear_study()
    graph = find(series)
    standard = [stats.zscore(table[["c", "b", "a"]].to_numpy()) for table in series.values()]
    expected = np.array([sm.OLS(z[:, 0], z[:, 1:]).fit().params[1] for z in standard])
    np.testing.assert_allclose(graph.coefficients.query("source == 'a'").coefficient, expected)
    edge, test = graph.edges.query("source == 'a'").iloc[0], stats.ttest_1samp(expected, 0)
    assert (edge.coefficient_low, edge.coefficient_high) == pytest.approx(
        test.confidence_interval()
    )
    assert edge.coefficient_sd == pytest.approx(expected.std(ddof=1))
    assert edge.sign == "negative"
    assert graph.fit["dof"] == 8 * 6
    assert graph.fit["p"] > 0.01
    assert find(series, forbid=["b -- d", "c -- d"]).fit["p"] < 1e-10


def test_an_undirected_edge_has_its_correlation(linear_study):
    series = linear_study(order="db", inputs=lambda rng, n: rng.normal(size=n))
    expected = [table.d.corr(table.b) for table in series.values()]
    np.testing.assert_allclose(find(series).coefficients.coefficient, expected)


def test_anderson_darling_is_statsmodels():
    from statsmodels.stats.diagnostic import anderson_statistic

    z = stats.zscore(np.random.default_rng(0).gamma(5, size=200))
    assert anderson_darling(z) == pytest.approx(anderson_statistic(z, stats.norm, fit=False))


def test_stability_tells_an_edge_of_all_subjects_from_one_of_two_subjects(linear_study):
    series = linear_study(arrows={("d", "b"): 0.6})
    for name in ("sub-00", "sub-01"):
        series[name]["e"] += 0.55 * series[name]["a"]
    graph = find(series, resamples=200)
    edges = graph.edges.set_index("source")
    assert edges.stability["d"] == 1 and edges.stability_arrow["d"] > 0.95
    # The chance that either of two in 8 subjects is drawn.
    assert edges.stability.drop("d").item() == pytest.approx(1 - (6 / 8) ** 8, abs=0.1)
    pd.testing.assert_frame_equal(graph.edges, find(series, resamples=200).edges)


def test_one_subject_is_tested_over_blocks_of_time(linear_study, planted):
    graph = find(linear_study(subjects=1, length=2000), resamples=20)
    assert arrows(graph) == planted
    assert graph.tested_over == "blocks of time"
    assert (graph.edges.stability == 1).all()
    assert graph.edges.coefficient_sd.isna().all()
    assert (graph.edges.coefficient_high - graph.edges.coefficient_low).between(0.04, 0.1).all()
    short = find(linear_study(subjects=1, length=50), resamples=20)
    assert len(short.edges) and not arrows(short) and short.tested_over == "nothing"


@pytest.mark.parametrize("method", ["images", "ges", "direct-lingam", "ica-lingam", "ges-lingam"])
def test_required_forbidden_and_exogenous_hold_in_every_method(method, linear_study):
    graph = find(
        linear_study(), method=method, require=["e -> d"], forbid=["a -- c"], exogenous=["b"]
    )
    assert {("e", "d"), ("b", "d"), ("b", "c")} <= arrows(graph)
    assert not listed(graph) & {("a", "c"), ("c", "a")}
    assert "b" not in set(graph.edges.target)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"require": ["a -> bb"]}, "Did you mean 'b'"),
        ({"forbid": ["a b"]}, "not an edge"),
        ({"require": ["a -> b"], "exogenous": ["b"]}, "rules out"),
        ({"require": ["a -> b", "b -> c", "c -> a"]}, "without a cycle"),
        ({"regions": ["a"]}, "two or more"),
    ],
)
def test_impossible_settings_are_named(changes, message, linear_study):
    with pytest.raises(InputError, match=message):
        find(linear_study(), **changes)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t, _: t.drop(columns="c"), "sub-01 has no column 'c'"),
        (lambda t, _: t.assign(c=1.0), "'c' does not vary in sub-01"),
        (lambda t, _: t.assign(c=2 * t.a), "'a' and 'c' are the same series"),
        (lambda t, _: t.assign(c=t.c.where(t.index != 6)), "'c' has no number at volume 7"),
        (lambda t, _: t.assign(c="x"), "not all numbers"),
        (lambda t, _: t[:5], "5 values"),
        (lambda _, other: other, "count twice"),
    ],
)
def test_unusable_series_are_named(spoil, message, linear_study):
    series = linear_study()
    series["sub-01"] = spoil(series["sub-01"], series["sub-00"])
    with pytest.raises(InputError, match=message):
        find(series)


def test_subjects_offsets_scales_lengths_and_column_orders_do_not_matter(linear_study, planted):
    series = {
        name: (table * (k + 1) + 100 * k).sample(frac=1, axis=1, random_state=k)[: 200 + 10 * k]
        for k, (name, table) in enumerate(linear_study().items())
    }
    assert arrows(find(series)) == arrows(find(series, method="direct-lingam")) == planted


@pytest.mark.parametrize("name", ["netsim/sim02.npz", "feedback/Network7_amp.npz"])
def test_simulated_bold_is_recovered(name, shared_data):
    series, truth = stored(shared_data(name))
    graph = find(series)
    assert arrows(graph) <= truth
    assert len(arrows(graph)) >= 0.8 * len(truth)


@pytest.mark.parametrize("name", ["netsim/sim22.npz", "hrf-offset/offset-0.4s.npz"])
def test_time_varying_coupling_reverses_no_arrow(name, shared_data):
    series, truth = stored(shared_data(name))
    graph = find(series)
    assert set(map(frozenset, listed(graph))) == set(map(frozenset, truth))
    assert arrows(graph) <= truth


def test_regions_that_saturate_reverse_no_arrow(shared_data):
    series, truth = stored(shared_data("feedback/Network4_amp.npz"))
    drawn = arrows(find(series))
    assert len(drawn & truth) >= 5
    assert not {(y, x) for x, y in drawn - truth} & truth


def test_nothing_causes_the_task_in_the_rhyme_study(shared_data):
    graph = find(stored(shared_data("rhyme") / "rhyme.npz")[0])
    assert [edge for edge in listed(graph) if "I" in edge] == [("I", "LOCC")]


def test_medial_temporal_edges_join_anatomical_neighbours(shared_data):
    graph = find(stored(shared_data("mtl-rest") / "mtl-rest.npz", 23)[0])
    joined = set(map(frozenset, listed(graph)))
    for side in "LR":
        for pair in ("CA1 DG", "CA3 DG", "SUB ERC", "ERC BA35", "BA35 BA36"):
            assert {f"{side}_{name}" for name in pair.split()} in joined
