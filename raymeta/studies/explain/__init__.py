"""What a biologist does with a panel: importance, differential expression, survival and pathways."""

from raymeta.studies.explain.study import Explanation, explain

__all__ = ["Explanation", "explain"]
