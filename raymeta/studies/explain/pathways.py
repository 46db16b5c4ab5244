"""Gene sets and miRNA targets from their files, and the panel's over-representation in them."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from raymeta.analysis.enrichment import DRAWS, SET_SIZES, gene_enrichment, target_enrichment
from raymeta.data import read_table, read_text
from raymeta.data.names import is_mirna, make_unique, name_key
from raymeta.errors import UserError, listing
from raymeta.seeds import derive_seed
from raymeta.studies.explain.analysis import Analysis
from raymeta.wording import counted

_NAME_PARTS = re.compile(r"\s*(?:\||///|:|;)\s*|\s+")  # "TP53|7157", "1007_s_at : DDR1 /// MIR4640"
_VERSION = re.compile(r"\.\d+$")  # of an Ensembl ID, or the number that keeps a repeated column apart
_LOCUS = re.compile(r"(?<=[\da-z])[-._][1-9]$")  # mir-9-1 and mir-9-2 give the same mature miRNAs


@dataclass(frozen=True)
class Pathways:
    sets: dict[str, set[str]]
    stands_for: dict[str, str]  # each feature that can be tested: its gene, or its key in `targets`
    targets: dict[str, set[str]] | None  # of each measured miRNA

    @classmethod
    def read(cls, gene_sets: Path, targets: Path | None, features: list[str]) -> "Pathways":
        sets = read_gene_sets(gene_sets)
        genes = set().union(*sets.values())
        if targets is None:
            return cls(sets, _genes_of(features, genes, gene_sets), None)
        known = read_targets(targets, genes)
        keys = {feature: name_key(feature) for feature in features}
        found = {feature: _targets_of(feature, known) for feature in features}
        reach = {keys[feature]: genes for feature, genes in found.items() if genes}
        if not reach:
            raise UserError(
                f"No feature is a miRNA with a target in {targets}. The features are named like "
                f"{listing(features, 3)}. If they are genes, leave out `--targets`."
            )
        return cls(sets, {feature: key for feature, key in keys.items() if key in reach}, reach)

    def test(self, panel: list[str], seed: int) -> Analysis:
        chosen = {self.stands_for[feature] for feature in panel if feature in self.stands_for}
        measured = set(self.stands_for.values())
        if self.targets is None:
            table = gene_enrichment(chosen, measured, self.sets)
            method = (
                f"Fisher's test of the panel's {counted(len(chosen), 'gene')} among the {len(measured):,} "
                "that were measured and are in some gene set."
            )
        else:
            table = target_enrichment(
                chosen, self.targets, self.sets, seed=derive_seed(seed, "random panels")
            )
            method = (
                f"The targets of the panel's {counted(len(chosen), 'miRNA')} are compared with those of "
                f"{DRAWS:,} random panels as large, from the {len(measured):,} measured miRNAs that have a "
                "known target."
            )
        notes = [
            method,
            "Pathways with {} to {} genes that a panel could reach are tested.".format(*SET_SIZES),
        ]
        unknown = [feature for feature in panel if feature not in self.stands_for]
        if unknown:
            notes.append(f"Left out, as they lead to no gene set: {listing(unknown)}.")
        return Analysis({"notes": notes}, {"pathways": table})


def read_gene_sets(path: Path) -> dict[str, set[str]]:
    """A GMT file: on each line a name, a description and the genes, which go to upper case."""
    lines = csv.reader(io.StringIO(read_text(path), newline=None), delimiter="\t", strict=True)
    try:
        # Enrichr's files put a weight after each gene: "TP53,1.0".
        rows = [
            (row[0].strip(), _symbols(gene.partition(",")[0] for gene in row[2:])) for row in lines if row
        ]
    except csv.Error as error:
        raise UserError(
            f"Line {lines.line_num} of {path} is not valid GMT: {error}. Mend its quotes."
        ) from error
    rows = [(name, genes) for name, genes in rows if genes]
    if not rows:
        raise UserError(
            f"{path} holds no gene set. Each line of a GMT file has a name, a description and the genes, "
            "parted by tabs."
        )
    return dict(zip(make_unique([name for name, _ in rows]), (genes for _, genes in rows), strict=True))


def _symbols(names: Iterable[str]) -> set[str]:
    return {name.strip().upper() for name in names} - {""}


def read_targets(path: Path, genes: Collection[str]) -> dict[str, set[str]]:
    """Each miRNA's key and its targets among `genes`. The two columns are found by what they hold."""
    table = read_table(path).select_dtypes(exclude="datetime").astype("string").fillna("")
    table = table.apply(lambda column: column.str.strip().str.upper().str.removesuffix("."))
    mirnas = _richest(table, is_mirna)
    if mirnas is None:
        raise UserError(
            f"No column of {path} holds miRNA names such as hsa-miR-21-5p. `--targets` needs one."
        )
    targets = _richest(table.drop(columns=mirnas), genes.__contains__)
    if targets is None:
        raise UserError(
            f"No column of {path} holds genes of the GMT file, which has {listing(sorted(genes), 3)}. "
            "Both files must name genes in the same way."
        )
    # miRTarBase also lists experiments that refuted an interaction, and targets in other species.
    refuted = table.apply(lambda column: column.str.match(r"NON.?FUNCTIONAL")).any(axis=1)
    species = table[[name for name in table if "species" in str(name).casefold()]]
    foreign = species.ne(species.iloc[:, 0], axis=0).any(axis=1) if species.shape[1] == 2 else False
    pairs = table[~(refuted | foreign) & table[targets].isin(list(genes))]
    known: dict[str, set[str]] = {}
    for mirna, found in pairs.groupby(mirnas)[targets]:
        known.setdefault(name_key(str(mirna)), set()).update(found)
    return known


def _richest(table: pd.DataFrame, wanted: Callable[[str], bool]) -> str | None:
    """The column with the most distinct wanted values, if any has one."""
    counts = {name: sum(map(wanted, column.unique().tolist())) for name, column in table.items()}
    return max(counts, key=counts.__getitem__) if any(counts.values()) else None


def _targets_of(feature: str, known: dict[str, set[str]]) -> set[str]:
    """A precursor's name, such as hsa-mir-21, stands for both of its mature arms."""
    if not is_mirna(feature):
        return set()
    stems = [feature, *([_LOCUS.sub("", feature)] if is_mirna(_LOCUS.sub("", feature)) else [])]
    spellings = [[stem + arm for arm in arms] for stem in stems for arms in (("",), ("-5p", "-3p"))]
    found = (set().union(*(known.get(name_key(name), ()) for name in names)) for names in spellings)
    return next((each for each in found if each), set())


def _genes_of(features: list[str], genes: set[str], path: Path) -> dict[str, str]:
    stands_for = {}
    for feature in features:
        names = [feature.upper(), *_NAME_PARTS.split(feature.upper())]
        spellings = (
            each for name in names for each in (name, _VERSION.sub("", name), name.replace(".", "-"))
        )
        gene = next((each for each in spellings if each in genes), None)
        if gene:
            stands_for[feature] = gene
    if len(stands_for) < SET_SIZES[0]:
        cure = (
            "They are miRNAs: add `--targets`, a table of miRNAs and their target genes."
            if any(map(is_mirna, features))
            else f"Its genes are named like {listing(sorted(genes), 3)}. Both files must name them alike."
        )
        raise UserError(f"Too few of the features ({listing(features, 3)}) are genes in {path}. {cure}")
    return stands_for
