import numpy as np
import pytest
from scipy import stats

from raymeta.analysis.enrichment import gene_enrichment, target_enrichment
from raymeta.errors import UserError

GENES = np.array([f"G{number}" for number in range(600)])


def test_genes_are_tested_among_those_measured_and_annotated():
    sets = {"planted": GENES[:30], "rest": GENES[20:400], "unmeasured": GENES[500:], "tiny": GENES[:3]}
    table = gene_enrichment([*GENES[:8], *GENES[100:104], "G450"], GENES[:500], sets)
    assert table["pathway"].tolist() == ["planted", "rest"]
    assert table["p"][0] == pytest.approx(
        stats.fisher_exact([[8, 4], [22, 366]], alternative="greater").pvalue
    )
    assert table["genes"][0].split() == sorted(GENES[:8])


def test_sets_that_share_no_genes_with_the_data_are_refused():
    with pytest.raises(UserError, match="No gene set"):
        gene_enrichment(["a"], ["a", "b"], {"set": GENES})


@pytest.fixture
def biased():
    """Every miRNA prefers the same 60 much-studied genes, which some pathways are made of."""
    rng = np.random.default_rng(0)
    fame = np.where(np.arange(600) < 60, 20, 1) / 1740
    targets = {f"mir-{number}": set(rng.choice(GENES, 15, p=fame)) for number in range(150)}
    sets = {f"famous {number}": set(rng.choice(GENES[:60], 30, replace=False)) for number in range(5)}
    return targets, sets | {
        f"plain {number}": set(rng.choice(GENES, 40, replace=False)) for number in range(35)
    }


def test_random_panels_are_not_enriched_where_fishers_test_says_they_are(biased):
    targets, sets = biased
    rng, naive, ours = np.random.default_rng(1), [], []
    for seed in range(30):
        panel = rng.choice(sorted(targets), 10, replace=False)
        reached = set().union(*(targets[mirna] for mirna in panel))
        naive.append(gene_enrichment(reached, set().union(*targets.values()), sets)["fdr"].min() < 0.05)
        ours.append(target_enrichment(panel, targets, sets, seed=seed, draws=3000)["fdr"].min() < 0.05)
    assert sum(naive) == 30 and sum(ours) <= 3


def test_a_planted_pathway_is_found_and_the_seed_fixes_the_result(biased):
    targets, sets = biased
    panel, members = sorted(targets)[:10], sorted(sets["plain 7"])
    for index, mirna in enumerate(panel):
        targets[mirna] |= set(members[3 * index : 3 * index + 3])
    table = target_enrichment(panel, targets, sets, seed=0, draws=3000)
    assert table["pathway"][0] == "plain 7" and table["fdr"][0] < 0.05 < table["fdr"][1]
    assert table.equals(target_enrichment(panel[::-1], targets, sets, seed=0, draws=3000))
