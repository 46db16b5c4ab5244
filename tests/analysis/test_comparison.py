from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

from raymeta.analysis import trajectories
from raymeta.analysis.case import Case
from raymeta.analysis.comparison import compare_runs
from raymeta.analysis.pairwise import (
    against_reference,
    cliffs_delta,
    cohens_d,
    holm,
    over_problems,
    pairs_needed,
)
from raymeta.analysis.ranks import critical_difference, rank_over_problems
from raymeta.analysis.standings import cautions, finding
from raymeta.analysis.wilcoxon import rank_sum, signed_rank


def table_of(results):
    """results[problem][optimizer] -> the runs and the cases."""
    rows = [
        {"problem": problem, "dim": 2, "optimizer": name, "run": run, "seed": run, "error": value}
        for problem, by_name in results.items()
        for name, values in by_name.items()
        for run, value in enumerate(values)
    ]
    runs = pd.DataFrame(rows).assign(seconds=1.0, iterations=4, evaluations=10)
    return runs, [Case(problem, 2, "error", "error") for problem in results]


def test_pairwise_tests_match_scipy_and_statsmodels():
    rng = np.random.default_rng(0)
    reference = rng.normal(size=30)
    rivals = {name: rng.normal(shift, size=30) for name, shift in [("worse", 2), ("same", 0), ("better", -2)]}
    table = against_reference(reference, rivals)
    for test, function in [("signed_rank", stats.wilcoxon), ("rank_sum", stats.mannwhitneyu)]:
        expected = [function(reference, rival).pvalue for rival in rivals.values()]
        np.testing.assert_allclose(table[f"{test}_p"], expected)
        np.testing.assert_allclose(table[f"{test}_holm"], multipletests(expected, method="holm")[1])
        assert list(table[f"{test}_outcome"]) == ["win", "tie", "loss"]
    t = [stats.ttest_ind(rival, reference).statistic for rival in rivals.values()]
    np.testing.assert_allclose(table["cohens_d"], np.multiply(t, np.sqrt(2 / 30)))


def test_four_equal_wins_among_26_ties_are_no_win():
    row = against_reference(np.zeros(30), {"rival": np.repeat([1.0, 0], [4, 26])}).iloc[0]
    assert (row["signed_rank_p"], row["outcome"]) == (0.125, "tie")
    assert row["rank_sum_p"] == pytest.approx(stats.fisher_exact([[0, 30], [4, 26]]).pvalue)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=6))
def test_p_values_with_ties_count_every_rearrangement(pairs):
    ours, theirs = np.transpose(pairs).astype(float)
    lead = (theirs - ours)[theirs != ours]
    ranks = stats.rankdata(np.abs(lead))
    sums = np.array([ranks @ signs for signs in product([-1, 1], repeat=len(lead))])
    assert signed_rank(theirs - ours)[0] == pytest.approx(np.mean(abs(sums) >= abs(ranks @ np.sign(lead))))
    ranks = stats.rankdata([*ours, *theirs]) - (len(ours) + 0.5)
    sums = np.array([sum(each) for each in combinations(ranks, len(ours))])
    assert rank_sum(ours, theirs) == pytest.approx(np.mean(abs(sums) >= abs(ranks[: len(ours)].sum())))


def test_feasible_runs_rank_first():
    results = {"always": [9.0, 8, 7] * 4, "mostly": [1.0, 2, -5] * 4, "near": [0.0] * 12, "far": [-9.0] * 12}
    runs, (case,) = table_of({"p": results})
    runs["violation"] = [*[0] * 12, *[0, 0, 1e-9] * 4, *[0.1] * 12, *[5] * 12]
    runs["feasible"] = runs["violation"] == 0
    comparison = compare_runs(runs, [case := case._replace(constrained=True)], "always")
    assert list(comparison.summary["rank"]) == [1, 2, 3, 4]
    assert list(comparison.ranks["feasible"]) == pytest.approx([1, 2 / 3, 0, 0])
    assert list(comparison.means.iloc[0, 1:]) == [
        "8 (0.85), median 8",
        "1.5 (0.53) [67%], median 1.5 =",
        *["infeasible +"] * 2,
    ]
    assert "100% of runs feasible" in finding(comparison, [case], "always")


def test_holm_matches_statsmodels():
    p = np.array([0.04, 0.001, 0.9, 0.04, 0.011, 0.01, 0.6])
    np.testing.assert_allclose(holm(p), multipletests(p, method="holm")[1])


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=12))
def test_cliffs_delta_counts_pairs(pairs):
    ours, theirs = np.transpose(pairs)
    assert cliffs_delta(ours, theirs) == pytest.approx(np.sign(theirs[:, None] - ours).mean())


@pytest.mark.parametrize("value", [0.0, 3.1, np.inf])
def test_all_tied_samples_tie(value):
    row = against_reference(np.full(30, value), {"twin": np.full(30, value)}).iloc[0]
    assert (row["outcome"], row["signed_rank_p"], row["rank_sum_p"], row["cohens_d"]) == ("tie", 1, 1, 0)


def test_the_outcome_follows_the_ranks_and_not_one_outlier():
    reference = np.append(np.arange(29.0), 1e9)
    assert against_reference(reference, {"b": np.arange(30.0) + 1})["outcome"][0] == "win"


def test_runs_that_found_nothing_lose():
    assert against_reference(np.arange(10.0), {"b": np.full(10, np.inf)})["outcome"][0] == "win"


def test_tiny_errors_keep_their_effect_size_and_deviation():
    ours, theirs = np.array([1.0, 2, 3]), np.array([3.0, 4, 5])
    assert cohens_d(ours * 1e-200, theirs * 1e-200) == pytest.approx(2)
    summary = compare_runs(*table_of({"p": {"a": ours * 1e-200}}), "a").summary
    assert summary["std"][0] == pytest.approx(1e-200, abs=0)


@pytest.mark.parametrize("rivals", [1, 7])
def test_pairs_needed_is_the_least_that_can_win(rivals):
    for runs, outcome in [(pairs_needed(rivals), "win"), (pairs_needed(rivals) - 1, "tie")]:
        field = {str(number): np.arange(1.0, runs + 1) for number in range(rivals)}
        assert set(against_reference(np.zeros(runs), field)["outcome"]) == {outcome}


def test_resplits_of_one_data_set_do_not_inflate_false_positives():
    """Two equal methods, whose differences over resplits share the luck of their one data set."""
    rng, wilcoxon, corrected = np.random.default_rng(0), 0, 0
    for _ in range(60):
        differences = rng.choice([-1.0, 0, 1], 100)
        leads = np.array([rng.permutation(differences)[:20].mean() for _ in range(30)])
        wilcoxon += stats.wilcoxon(leads).pvalue < 0.05
        corrected += against_reference(np.zeros(30), {"b": leads}, 0.2)["outcome"][0] != "tie"
    assert corrected <= 8 and wilcoxon > 20


def test_friedman_and_nemenyi():
    losses = np.random.default_rng(0).normal([0, 0.5, 1, 3], size=(14, 4))
    ranking = rank_over_problems(losses)
    assert ranking.p == pytest.approx(stats.friedmanchisquare(*losses.T).pvalue)
    assert critical_difference(4, 14) == pytest.approx(1.25, abs=0.005)  # Demšar's worked example


def test_two_optimizers_one_problem_and_all_ties():
    assert rank_over_problems(np.tile([0.0, 1.0], (6, 1))).p == pytest.approx(2 / 2**6)
    assert rank_over_problems(np.array([[2.0, 1, 3]])).p is None
    tied = rank_over_problems(np.zeros((5, 3)))
    assert (tied.p, list(tied.mean_ranks)) == (1, [2, 2, 2])


def test_a_planted_order_is_found_and_holms_family_is_one_problem():
    rng = np.random.default_rng(0)
    shifts = {"good": 0, "best": -5, "bad": 5}
    results = {f"p{n}": {name: rng.normal(at, size=15) for name, at in shifts.items()} for n in range(12)}
    runs, cases = table_of(results)
    comparison = compare_runs(runs, cases, "good")
    ranks = comparison.ranks.set_index("optimizer")
    assert list(ranks["mean_rank"].items()) == [("best", 1), ("good", 2), ("bad", 3)]
    assert (ranks["reference_losses"]["best"], ranks["reference_wins"]["bad"]) == (12, 12)
    np.testing.assert_allclose(comparison.tests["signed_rank_holm"], 2 * 2 / 2**15)
    assert finding(comparison, cases, "good").endswith(
        "best has the best mean rank, 1.00 of 3. "
        "The reference, good, is clearly better than bad; clearly worse than best."
    )
    first, values = comparison.summary.iloc[0], results["p0"]["good"]
    expected = [values.mean(), values.std(ddof=1), np.median(values), values.min(), values.max()]
    np.testing.assert_allclose(list(first[["mean", "std", "median", "best", "worst"]]), expected)


def sweep(problems, gaps):
    """On each problem, each optimizer's runs lie its gap above the same noise."""
    noise = np.random.default_rng(0).random((problems, len(gaps), 10))
    return {
        f"p{n}": {
            name: noise[n, k] + np.broadcast_to(gap, problems)[n]
            for k, (name, gap) in enumerate(gaps.items())
        }
        for n in range(problems)
    }


def test_six_wins_of_six_are_a_lead_though_random_search_takes_part():
    runs, cases = table_of(sweep(6, {"ours": 0, "rival": 2, "random": 4}))
    comparison = compare_runs(runs, cases, "ours")
    assert finding(comparison, cases, "ours").endswith(
        "ours has the best mean rank, 1.00 of 3, a clear lead."
    )
    assert list(comparison.ranks["signed_rank_holm"][1:]) == [2 / 2**6] * 2


def test_a_pair_at_sixteen_wins_and_one_loss_is_told_apart_among_many():
    gaps = {"ours": 0, "rival": np.repeat([2, 0, -2], [16, 3, 1]), **{f"far{n}": 9 + n for n in range(6)}}
    runs, cases = table_of(sweep(20, gaps))
    comparison = compare_runs(runs, cases, "ours")
    ranks = comparison.ranks.set_index("optimizer")
    assert list(ranks.loc["rival", ["reference_wins", "reference_ties", "reference_losses"]]) == [16, 3, 1]
    assert ranks["mean_rank"]["rival"] - ranks["mean_rank"]["ours"] < comparison.ranking.critical_difference
    assert finding(comparison, cases, "ours").endswith("a clear lead.")


def test_the_test_over_problems_matches_scipy_and_ignores_each_problems_unit():
    rng = np.random.default_rng(1)
    shifts = {"ours": 0, "a": 0.3, "b": 0.1, "c": -0.2}
    results = {f"p{n}": {name: rng.normal(at, size=25) for name, at in shifts.items()} for n in range(9)}
    runs, cases = table_of(results)
    comparison = compare_runs(runs, cases, "ours")
    deltas = comparison.tests.groupby("optimizer")["cliffs_delta"]
    exact = stats.PermutationMethod()
    expected = [stats.wilcoxon(each.round(9), method=exact).pvalue for _, each in deltas]
    ranks = comparison.ranks.set_index("optimizer").loc[["a", "b", "c"]]
    np.testing.assert_allclose(ranks["signed_rank_holm"], multipletests(expected, method="holm")[1])
    runs["error"] *= np.where(runs["problem"] == "p3", 1e9, 1)
    pd.testing.assert_frame_equal(compare_runs(runs, cases, "ours").ranks, comparison.ranks)


def test_too_few_problems_for_so_many_rivals_is_said():
    runs, cases = table_of(sweep(6, {"ours": 0, "a": 2, "b": 4, "random": 6}))
    comparison = compare_runs(runs, cases, "ours")
    assert finding(comparison, cases, "ours").endswith("no clear lead over a and b.")
    assert "needs 7 problems" in cautions(comparison, cases, "ours", 10)[0]


def test_the_instances_of_a_function_count_once():
    """One rival wins on ten instances of one function, and loses on seven other functions."""
    runs, cases = table_of(sweep(17, {"ours": 0, "rival": np.repeat([-2, 2], [10, 7])}))
    cases = [case._replace(family="f") for case in cases[:10]] + cases[10:]
    comparison = compare_runs(runs, cases, "ours")
    ranks = comparison.ranks.set_index("optimizer")
    assert list(ranks["mean_rank"].items()) == [("ours", 9 / 8), ("rival", 15 / 8)]
    assert list(ranks.loc["rival", ["reference_wins", "reference_ties", "reference_losses"]]) == [7, 0, 1]
    assert finding(comparison, cases, "ours").startswith("Over 8 problems")
    assert "17 rows of results count as 8" in cautions(comparison, cases, "ours", 10)[0]


def test_equal_optimizers_are_seldom_told_apart_though_each_suits_some_problems():
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(200):
        deltas = np.tanh(rng.normal(scale=3, size=(12, 3)) + rng.normal(scale=3, size=(12, 1))).round(1)
        tests = pd.DataFrame(
            {"optimizer": list("abc") * 12, "cliffs_delta": deltas.ravel(), "outcome": "tie"}
        )
        alarms += (over_problems(tests)["outcome"] != "tie").any()
    assert alarms / 200 <= 0.07


def test_a_mark_that_goes_against_the_means_stands_beside_the_medians():
    runs, cases = table_of({"p": {"ours": [*range(19), 1e4], "rival": np.arange(20) + 2.0}})
    comparison = compare_runs(runs, cases, "ours")
    assert list(comparison.means.iloc[0, 1:]) == ["508.6 (2234), median 9.5", "11.5 (5.9), median 11.5 +"]
    assert "rival has the best mean error, 11.5, but ours has the best median, 9.5." in finding(
        comparison, cases, "ours"
    )


def test_higher_can_be_better():
    runs, (case,) = table_of({"p": {"low": np.arange(9.0), "high": np.arange(9.0) + 1}})
    comparison = compare_runs(runs, [case._replace(higher_is_better=True)], "high")
    assert list(comparison.summary["best"]) == [8, 9]
    assert (comparison.ranks["optimizer"][0], comparison.tests["outcome"][0]) == ("high", "win")


def test_targets_are_even_in_log_error():
    curves = np.array([[1e4, 1.0, 1e-4], [1e4, 2e4, np.inf]])
    np.testing.assert_allclose(trajectories.targets_reached(curves + 7, 7), [[0.02, 0.5, 1], [0.02, 0, 0]])


@given(*[st.lists(st.integers(0, 3), min_size=1, max_size=6)] * 2)
def test_the_rank_sum_test_takes_samples_of_two_sizes(ours, theirs):
    ranks = stats.rankdata([*ours, *theirs])
    sums = np.array([sum(each) for each in combinations(ranks, len(ours))])
    seen = ranks[: len(ours)].sum()
    tail = np.mean(sums <= seen) if seen <= sums.mean() + 1e-9 else np.mean(sums >= seen)
    assert rank_sum(np.array(ours), np.array(theirs)) == pytest.approx(min(1, 2 * tail))


def test_runs_with_other_seeds_are_not_paired():
    """Sorted, as papers list them, each of these runs would lose to its partner."""
    ours, theirs = np.arange(20.0), np.arange(20.0) + 0.5
    runs, cases = table_of({"p": {"ours": ours, "paired": theirs, "published": theirs}})
    runs["seed"] = runs["seed"].where(runs["optimizer"] != "published")
    tests = compare_runs(runs, cases, "ours").tests
    assert list(tests["outcome"]) == ["win", "tie"] and np.isnan(tests["signed_rank_p"][1])
    assert tests["outcome_holm"][1] == pytest.approx(stats.mannwhitneyu(ours, theirs).pvalue)


def test_unpaired_runs_are_pooled_over_a_functions_instances():
    rng = np.random.default_rng(0)
    shifts = {"ours": (0, 8), "worse": (2, 5), "same": (0, 11)}
    results = {f"p{n}": {name: rng.normal(at, size=k) for name, (at, k) in shifts.items()} for n in range(8)}
    runs, cases = table_of(results)
    ranks = compare_runs(runs, [case._replace(family="f") for case in cases], "ours").ranks
    assert dict(ranks.set_index("optimizer")["outcome"].dropna()) == {"worse": "win", "same": "tie"}
