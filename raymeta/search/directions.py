"""Whether a metric should be low or high, where its name leaves no doubt."""

import re

LOWER_IS_BETTER = {"loss", "logloss", "error", "mse", "rmse", "mae", "mape", "nll", "perplexity", "wer"}
HIGHER_IS_BETTER = {
    *("acc", "accuracy", "auc", "aucpr", "auroc", "f1", "precision", "recall", "r2"),
    *("reward", "bleu", "rouge", "iou", "miou", "dice", "ndcg", "psnr", "ssim"),
}
REVERSING = {"neg", "negative", "minus", "inverse", "inv"}


def mode_by_name(metric: str) -> str | None:
    """Either "min" or "max", or None if the name does not tell."""
    words = re.split(r"[^a-z0-9]+", metric.lower())
    is_low = not LOWER_IS_BETTER.isdisjoint(words)
    is_high = not HIGHER_IS_BETTER.isdisjoint(words)
    is_reversed = words[0] == "1" or not REVERSING.isdisjoint(words)  # 1-auc, but not validation_1-auc
    if is_low == is_high or is_reversed:
        return None
    return "min" if is_low else "max"
