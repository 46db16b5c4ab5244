"""What the name of a column says about it."""

import re

import numpy as np
import pyarrow as pa

from raymeta.data.names import fold, name_words, phrase
from raymeta.reading.spelling import matching

_PATIENT = r"patient|subject|participant|individual|donor|person|mouse|animal|volunteer"
_SAMPLE = r"sample|specimen|case|record|row|serial|encounter|accession|study|seq|sr|sl|s|file|run|array"
_NUMBER = (
    r"((full|unique|study|record|bar|code) )*"
    r"(ids?|[ug]?uid|identifier|no|nr|nbr|num|number|code|name|key|barcode|#)"
)
_PATIENT_NAME = re.compile(
    rf"(.* )?(({_PATIENT}) ?{_NUMBER}|(pat|pt|subj) ?(id|no|nr)|mrn|usubjid)"
    rf"|{_PATIENT}|pid|rid|id ({_PATIENT})"
)
_SAMPLE_NAME = re.compile(
    rf"(.* )?(({_SAMPLE}) {_NUMBER}|(sample|case|record|row|study){_NUMBER}|barcode|uuid)"
    r"|ids?|identifier|samples?|specimen|name|rows?|row ?names|unnamed( \d+)?|"
)
_OTHER_NAME = re.compile(r".* (id|[ug]?uid|identifier)|id .*|case|index|idx|no|nr|#")
_FEATURE_ANNOTATION = re.compile(
    r"(gene|probe|probe ?set|transcript|feature|protein|mi ?rna|metabolite|entrez|ensembl|hgnc|otu|cpg)s?"
    r"( ?(gene|ids?|names?|symbol|description|title|accession|number|length|type|biotype))*"
    r"|id ref|symbol|description|chr|chrom|chromosome|start|end|strand|length|width|position"
)
_COVARIATES = "age|sex|gender|bmi|weight|height|stage|grade|years?|months?|days?|time|size|smoking|race|rin"
_COVARIATE = re.compile(rf"\b({_COVARIATES})\b")
_UNKNOWN = re.compile(
    r"not (available|applicable|reported|evaluated|done|known|specified|collected|provided|assessed)"
    r"|unknown|unk|unavailable|discrepancy|pending|n a|n d|--|\*"
)
_ENDPOINT = r"os|dss|css|dfs|dfi|pfs|pfi|rfs|efs|dmfs|mfs|drfs"
_EVENT = re.compile(
    rf"\b({_ENDPOINT}|events?|deaths?|dead|died|deceased|mortality|fail\w*|relaps\w*|recurr\w*|progress\w*)\b"
)
_NOT_EVENT = re.compile(r"\b(no|non|not|free|alive|living|surviv\w*|cens\w*|cnsr)\b")
_FATE = rf"{_ENDPOINT}|events?|deaths?|dead|died|deceased|mortality|relaps\w*|recurr\w*|progression|surv\w*"
_FOLLOW_UP = r"follow ?up|fu|fup|last (contact|known|seen)"
_SPAN = r"days?|weeks?|months?|mos?|years?|yrs?|duration"
_DURATION = rf"time|period|length|interval|{_SPAN}"
_WATCHED = r"(on|in) (study|trial)|study|observ\w*|at risk|person|monitor\w*"
_OUTCOME_KINDS = {
    "follow-up": re.compile(
        rf"^(?=.*\b({_FATE}|{_FOLLOW_UP})\b).*\b(time|t|length|{_SPAN})\b"
        rf"|^(time|{_SPAN}) to (?!birth|diagnosis)"
        rf"|^(({_ENDPOINT}|fu|surv|event|death|[rd])time|tt[edpr]|lenfol|follow ?up|(overall )?survival)$"
    ),
    "event": re.compile(rf"\b({_FATE}|vital status|alive|cens|censor\w*|cnsr|fu ?stat\w*|fstat)\b"),
    "time": re.compile(r"^time$"),
    "span": re.compile(
        rf"^((time )?(in )?({_SPAN})|t|{_ENDPOINT})$|^(?!.*\bage\b)(?=.*\b({_WATCHED})\b).*\b({_DURATION})\b"
    ),
    "status": re.compile(r"^(status|outcome)$"),
    "duration": re.compile(rf"^(?!.*\bage\b).*\b({_DURATION})\b"),
}
# Rules out nearly every gene name at once.
OUTCOME_HINT = (
    rf"{_ENDPOINT}|event|dea[dt]|died|deceas|mortal|relaps|recurr|progress|surv|fol|fu|last|time|day|week|mo"
    r"|year|yr|durat|period|length|interval|stat|outcome|alive|cens|cnsr|^tt?[edpr]?$"
)
_BEFOREHAND = re.compile(
    r"\b(prior|previous|past|history|hx|family|baseline|pre|before|cell|survey|survivin)\b"
)
_GENERIC = re.compile(r"class|label|target|status|group|type|column|value|mean|of|to|is|.")
# As pyradiomics 3 and 2 write them, after any prefix for the image, and with R's dots.
_DIAGNOSTICS = r"(^|[\W_])(diagnostics[\W_](versions|configuration|image|mask)|general[\W_]info[\W_])"
# Rules out nearly every gene name at once, which matters with 60,000 columns.
_ENDS_IN_NUMBER = re.compile(r"(?<!nnamed: )(?<!nnamed )\d$")


def named_like(names: list[str], pattern: str) -> list[int]:
    """The positions of the `names` in which `pattern` occurs, in any case."""
    return np.flatnonzero(matching(pa.array(names, pa.string()), pattern)).tolist()


def find_diagnostics(names: list[str]) -> list[int]:
    """The positions of pyradiomics' columns that describe the scanner's settings, and not the lesion."""
    return named_like(names, _DIAGNOSTICS)


def identifier_kind(name: str) -> str | None:
    """Whose identifier a column of this name would be: "patient", "sample", "other" or None."""
    if _ENDS_IN_NUMBER.search(name):
        return None
    words = phrase(name)
    if _PATIENT_NAME.fullmatch(words):
        return "patient"
    if _SAMPLE_NAME.fullmatch(words):
        return "sample"
    return "other" if _OTHER_NAME.fullmatch(words) else None


def describes_features(name: str) -> bool:
    """Whether this heads an annotation column in a table that has genes as rows."""
    return _FEATURE_ANNOTATION.fullmatch(phrase(name)) is not None


def is_covariate(name: str) -> bool:
    """Whether this is a usual clinical variable, and so in another unit than the assay beside it."""
    return not _ENDS_IN_NUMBER.search(name) and _COVARIATE.search(phrase(name)) is not None


def find_covariates(names: list[str]) -> list[int]:
    """The positions of the usual clinical variables."""
    return [position for position in named_like(names, _COVARIATES) if is_covariate(names[position])]


def is_date(name: str) -> bool:
    return not {"date", "dob", "timestamp"}.isdisjoint(name_words(name))


def is_unknown(cell: str) -> bool:
    """Whether a cell of an outcome says that there is none, as TCGA's `[Not Available]` and `'--` do."""
    return _UNKNOWN.fullmatch(phrase(cell) or fold(cell).strip("[]'")) is not None


def names_event(name: str) -> bool:
    """Whether 1 or yes in a column of this name can only mean that an event happened."""
    words = phrase(name)
    return _EVENT.search(words) is not None and _NOT_EVENT.search(words) is None


def outcome_kind(name: str) -> str | None:
    """What a column of this name may be: a "follow-up" time or an "event".

    A bare "time", "span" (days, months) or "status" is one only beside an outcome of that kind, and any
    other "duration" only if its values behave like one.
    """
    words = phrase(name)
    if _BEFOREHAND.search(words) or len(words) > 45:
        return None
    return next((kind for kind, pattern in _OUTCOME_KINDS.items() if pattern.search(words)), None)


def subject_words(name: str) -> set[str]:
    """The words that say what an outcome measures. A measurement from before it has none."""
    words = name_words(name)
    if _BEFOREHAND.search(" ".join(words)):
        return set()
    return {word for word in words if word.isalpha() and not _GENERIC.fullmatch(word)}
