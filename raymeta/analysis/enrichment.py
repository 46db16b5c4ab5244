"""Which gene sets a panel over-represents, against the features that could have been chosen."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.stats import hypergeom

from raymeta.analysis.fdr import benjamini_hochberg
from raymeta.errors import UserError

SET_SIZES = (5, 500)  # counting the genes that a panel could reach
DRAWS = 50_000  # enough for one set in 2,500 to pass an FDR of 0.05 on its own
_DRAWS_AT_ONCE = 500

GeneSets = Mapping[str, Collection[str]]


def gene_enrichment(panel: Collection[str], measured: Collection[str], sets: GeneSets) -> pd.DataFrame:
    """Fisher's one-sided test of each set, among the `measured` genes that are in some set."""
    names, genes, membership = _membership(measured, sets)
    chosen = np.isin(genes, list(panel))
    sizes, overlap = membership.sum(axis=1), membership @ chosen
    p = hypergeom.sf(overlap - 1, len(genes), sizes.astype(int), chosen.sum())
    return _table(names, genes, membership, chosen, expected=sizes * chosen.mean(), p=p)


def target_enrichment(
    panel: Collection[str], targets: GeneSets, sets: GeneSets, *, seed: int, draws: int = DRAWS
) -> pd.DataFrame:
    """Test each set for the targets of the miRNAs in `panel`, against random panels of the same size.

    `targets` maps every measured miRNA that has targets to them. Known targets crowd into the same
    much-studied pathways whatever the miRNA, so Fisher's test on genes would call any panel enriched.
    """
    names, genes, membership = _membership(set().union(*targets.values()), sets)
    mirnas = sorted(targets)
    reach = np.packbits(
        _indicator([targets[mirna] for mirna in mirnas], genes).astype(bool).toarray(), axis=1
    )
    shares = (membership.sum(axis=1) / len(genes))[:, None]

    def excess(panels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each set's overlap with each of `panels` (count, size), in deviations; and the genes reached."""
        reached = np.unpackbits(np.bitwise_or.reduce(reach[panels], axis=1), axis=1, count=len(genes))
        counts = reached.sum(axis=1, dtype=float)
        overlap = membership @ reached.T.astype(np.float32, order="C")
        return (overlap - shares * counts) / np.sqrt(np.maximum(counts * (len(genes) - counts), 1)), reached

    chosen = np.flatnonzero(np.isin(mirnas, list(panel)))
    observed, reached = excess(chosen[None])
    generator = np.random.default_rng(seed)
    as_large, coverage = np.zeros(len(names)), np.zeros(len(genes))
    for start in range(0, draws, _DRAWS_AT_ONCE):
        keys = generator.random((min(_DRAWS_AT_ONCE, draws - start), len(mirnas)))
        random, random_reached = excess(keys.argpartition(len(chosen) - 1, axis=1)[:, : len(chosen)])
        as_large += np.count_nonzero(random >= observed - 1e-12, axis=1)
        coverage += random_reached.sum(axis=0)
    # What random panels put in each set, had they reached as many genes as this panel.
    expected = membership @ coverage * reached.sum() / max(coverage.sum(), 1)
    return _table(names, genes, membership, reached[0] > 0, expected=expected, p=(as_large + 1) / (draws + 1))


def _membership(reachable: Collection[str], sets: GeneSets) -> tuple[np.ndarray, np.ndarray, csr_array]:
    """The sets of a testable size, the genes that count, and which is in which (sets, genes)."""
    genes = np.array(sorted(set(reachable) & set().union(*sets.values())), dtype=str)
    names = np.array(sorted(sets), dtype=object)
    membership = _indicator([sets[name] for name in names], genes)
    sizes = membership.sum(axis=1)
    testable = np.flatnonzero((sizes >= SET_SIZES[0]) & (sizes <= SET_SIZES[1]))
    if not len(testable):
        raise UserError(
            f"No gene set holds {SET_SIZES[0]} to {SET_SIZES[1]} of the genes that a panel could reach. "
            "Give a GMT file that names genes as the features or their targets do, such as by symbol."
        )
    return names[testable], genes, membership[testable]


def _indicator(groups: Sequence[Collection[str]], genes: np.ndarray) -> csr_array:
    position = {gene: index for index, gene in enumerate(genes)}
    members = [sorted({position[gene] for gene in group if gene in position}) for group in groups]
    columns = np.array([index for each in members for index in each], dtype=int)
    starts = np.cumsum([0, *map(len, members)])
    return csr_array((np.ones(len(columns), np.float32), columns, starts), shape=(len(groups), len(genes)))


def _table(
    names: np.ndarray,
    genes: np.ndarray,
    membership: csr_array,
    chosen: np.ndarray,
    *,
    expected: np.ndarray,
    p: np.ndarray,
) -> pd.DataFrame:
    members = np.split(membership.indices, membership.indptr[1:-1])
    found = [genes[each[chosen[each]]] for each in members]
    table = pd.DataFrame(
        {
            "pathway": names,
            "size": [len(each) for each in members],
            "overlap": [len(each) for each in found],
            "expected": expected.astype(float),
            "p": p,
            "fdr": benjamini_hochberg(p),
            "genes": [" ".join(each) for each in found],
        }
    )
    return table.sort_values(["p", "overlap"], ascending=[True, False], kind="stable", ignore_index=True)
