"""Training as it is usually written: nn.Sequential, DataLoader and Adam, one fold after another.

With loop="sliced" it is tuned by hand: batches are sliced from shuffled tensors, Adam is fused and denormals
are flushed.
"""

import json
import sys
import time

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


def load_folds(path):
    arrays = [torch.from_numpy(array) for array in np.load(path).values()]
    return [arrays[start : start + 4] for start in range(0, len(arrays), 4)]


class Training:
    def __init__(self, fold, loop, hidden, dropout, learning_rate, batch_size, weight_decay):
        self.X, self.y, self.X_valid, self.y_valid = fold
        self.sliced, self.batch_size = loop == "sliced", batch_size
        torch.set_flush_denormal(self.sliced)
        layers, width = [], self.X.shape[1]
        for units, rate in zip(hidden, dropout, strict=True):
            layers += [nn.Linear(width, units), nn.ReLU(), *([nn.Dropout(rate)] if rate else [])]
            width = units
        self.model = nn.Sequential(*layers, nn.Linear(width, int(self.y.max()) + 1))
        self.solver = torch.optim.Adam(
            self.model.parameters(), learning_rate, weight_decay=weight_decay, fused=self.sliced or None
        )
        self.loader = DataLoader(TensorDataset(self.X, self.y), batch_size, shuffle=True)

    def batches(self):
        if not self.sliced:
            return self.loader
        order = torch.randperm(len(self.y))
        return zip(self.X[order].split(self.batch_size), self.y[order].split(self.batch_size), strict=True)

    def epoch(self):
        """Train once through the rows, and return the validation loss and accuracy."""
        self.model.train()
        for X, y in self.batches():
            self.solver.zero_grad()
            nn.functional.cross_entropy(self.model(X), y).backward()
            self.solver.step()
        self.model.eval()
        with torch.no_grad():
            logits = self.model(self.X_valid)
            loss = nn.functional.cross_entropy(logits, self.y_valid)
            return loss.item(), (logits.argmax(1) == self.y_valid).float().mean().item()


def main(folds, loop, networks, epochs):
    torch.manual_seed(0)
    folds = load_folds(folds)
    Training(folds[0], loop, **networks[0]).epoch()  # the first optimizer imports much of torch
    start, accuracies = time.process_time(), []
    for settings in networks:
        trainings = [Training(fold, loop, **settings) for fold in folds]
        curve = np.mean([[training.epoch() for _ in range(epochs)] for training in trainings], axis=0)
        accuracies.append(curve[curve[:, 0].argmin(), 1])
    return {"seconds": time.process_time() - start, "accuracy": np.mean(accuracies)}


if __name__ == "__main__":
    print(json.dumps(main(**json.loads(sys.argv[1]))))
