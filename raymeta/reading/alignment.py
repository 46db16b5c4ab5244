"""`--align standardize`: which columns it applies to, and to which sites."""

from dataclasses import replace

import numpy as np

from raymeta.data.blocks import Assay
from raymeta.data.decisions import Decision
from raymeta.data.schema import Schema
from raymeta.errors import UserError, listing
from raymeta.moments import column_moments
from raymeta.preprocessing.align import standardize_sites
from raymeta.reading.features import Features
from raymeta.reading.inference.peers import Peers
from raymeta.reading.inference.transform import Transformed
from raymeta.reading.kinds import as_categories
from raymeta.reading.table import Column, Text
from raymeta.reading.vocabulary import find_covariates
from raymeta.wording import counted

FEWEST_IN_ALL, FEWEST_IN_SITE = 10, 5  # samples, for their spread to mean something


def sites_of(batch: Column) -> Text:
    """Rows without a batch form one of their own, which comes first."""
    text = as_categories(batch)
    present, codes = np.unique(text.codes, return_inverse=True)
    return Text(codes, Text(present, text.levels).strings())


def beside_assays(features: Features, transformed: Transformed) -> np.ndarray:
    """(p,): the clinical columns, whose values mean the same at every site.

    A transform has told its assay from the rest. In a table without one, flags, grades and the usual clinical
    variables are clinical, and so is a kept column that is not one of many like it.
    """
    beside = np.ones(len(features.names), dtype=bool)
    undecided = features.own_numbers()
    for name, assay in transformed.assays.items():
        if assay.columns.any():
            beside &= ~assay.columns
            undecided &= ~transformed.origins[name]
    if undecided.any():
        peers = Peers(features.values, features.names, features.categories, features.tables)
        is_clinical = peers.coded.copy()
        is_clinical[find_covariates(features.names)] = True
        is_clinical[[column for column in features.keep if not peers.in_assay(column)]] = True
        beside[undecided] = is_clinical[undecided]
    return beside


def align_training(
    values: np.ndarray, transformed: Transformed, columns: np.ndarray, sites: Text | None
) -> Transformed:
    """Standardise the `columns` (p,) of `values` in place, and have the folds and new samples follow."""
    if not columns.any():
        raise UserError("`--align standardize` finds no assay: every feature is clinical. Leave it out.")
    means = column_moments(values)[0]
    assays = dict(transformed.assays)
    for name, (transform, genes) in transformed.assays.items():
        if genes.any():
            usual = {"usual_log": float(np.median(means[genes]))}
            assays[name] = Assay(transform.model_copy(update=usual), genes)
    codes = np.zeros(len(values), int) if sites is None else sites.codes
    return transformed._replace(
        assays=assays,
        counts=[replace(each, sites=codes) for each in transformed.counts],
        decisions=[*transformed.decisions, align_sites(values, columns, sites)],
    )


def align_new_samples(values: np.ndarray, schema: Schema, sites: Text | None) -> Decision:
    """In place: at each site, each feature of an assay takes its training mean and spread."""
    columns = schema.measured
    decision = align_sites(values, columns, sites)
    if not schema.aligned:
        values[:, columns] = (values * schema.spread + schema.mean)[:, columns]
    return decision


def align_sites(values: np.ndarray, columns: np.ndarray, sites: Text | None) -> Decision:
    """In place: the `columns` (p,) as z-scores within each of the `sites`, or among all rows."""
    if len(values) < FEWEST_IN_ALL:
        raise UserError(
            f"`--align standardize` needs at least {FEWEST_IN_ALL} samples to measure their scale, "
            f"not {len(values)}. Predict the whole cohort at once."
        )
    if sites is not None and sites.counts().min() < FEWEST_IN_SITE:
        raise UserError(
            f"`--align standardize` needs at least {FEWEST_IN_SITE} samples of a site to measure its scale, "
            f"but there are fewer of {listing(sites.levels[sites.counts() < FEWEST_IN_SITE], 5)}. Merge such "
            "sites, or leave them out with `--where`."
        )
    standardize_sites(values, columns, np.zeros(len(values), int) if sites is None else sites.codes)
    count = 1 if sites is None else len(sites.levels)
    within = f"within each of {count:,} sites" if count > 1 else "among these samples"
    return Decision(
        topic="transform",
        choice="standardize",
        summary=f"The values of {counted(int(columns.sum()), 'assay feature')} were standardised {within}.",
        evidence="This assumes a similar mix of outcomes at every site.",
    )
