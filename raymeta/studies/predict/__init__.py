"""A fit's final model on new samples."""

from raymeta.studies.predict.study import predict

__all__ = ["predict"]
