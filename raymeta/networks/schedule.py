"""How a stack is trained, and when it stops."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

SOLVERS = ("adam", "sgd")
PRECISIONS = ("auto", "float32", "bfloat16")
BETA2, EPSILON = 0.999, 1e-8  # Adam's, as in torch.optim
MIN_GAIN = 1e-4  # a smaller fall of the validation loss does not renew patience
USUAL_EPOCHS = 25  # until patience ends

EpochHook = Callable[[int, float, float], bool | None]  # epoch, training loss, validation loss -> stop?


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """The trainer's settings, as in NetworkClassifier. `dropout` has one rate a hidden layer, or none."""

    solver: str = "adam"
    learning_rate: float = 0.003
    momentum: float = 0.9
    weight_decay: float = 0.0
    rate_decay: float = 0.0
    dropout: tuple[float, ...] = ()
    batch_size: int = 32
    epochs: int = 100
    patience: int | None = None
    precision: str = "auto"

    @property
    def usual_epochs(self) -> int:
        """About how many epochs will run."""
        return self.epochs if self.patience is None else min(self.epochs, USUAL_EPOCHS)

    def rate(self, epoch: int) -> float:
        """The learning rate of an epoch, counted from 0."""
        return self.learning_rate * (1 - self.rate_decay) ** epoch

    def out_of_patience(self, records: Sequence[float]) -> bool:
        """Whether `records`, the lowest validation loss up to each epoch, have stopped falling."""
        if self.patience is None or len(records) <= self.patience:
            return False
        return records[-1 - self.patience] - records[-1] < MIN_GAIN
