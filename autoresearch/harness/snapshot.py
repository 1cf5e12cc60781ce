"""A snapshot of the weights as they were submitted, which undoes or detects any change during the scoring."""

import gc

import torch
from torch import Tensor

LARGEST_COPY_BYTES = 2**28


class Snapshot:
    """The values of all parameters in the process, since a submitted function need not say which ones it uses.

    Small ones are copied, and can be put back. A table may fill half the card, so only the sums of its rows are kept.
    """

    def __init__(self) -> None:
        gc.unfreeze()  # frozen objects are not listed
        self._copies: list[tuple[Tensor, Tensor]] = []
        self._sums: list[tuple[Tensor, Tensor]] = []
        for weights in gc.get_objects():
            if type(weights) is torch.nn.Parameter and weights.layout == torch.strided and not weights.is_meta:
                if (copy := _copy_that_fits(weights)) is not None:
                    self._copies.append((weights, copy))
                else:
                    self._sums.append((weights, _sums_of_rows(weights)))

    def restore(self) -> None:
        """Undo any change to the copied parameters, and free the copies. Raise if a larger parameter has changed."""
        with torch.inference_mode():
            while self._copies:
                weights, submitted = self._copies.pop()
                if weights.shape == submitted.shape and not torch.equal(weights, submitted.to(weights)):
                    weights.copy_(submitted)
        for weights, sums in self._sums:
            if not torch.equal(_sums_of_rows(weights), sums):
                raise RuntimeError(
                    f"A parameter of shape {tuple(weights.shape)} changed while the model was scored, "
                    "and it is too large to be put back. Change weights only inside the loop over task.steps()."
                )


def _copy_that_fits(weights: Tensor) -> Tensor | None:
    try:
        return weights.detach().clone() if weights.nbytes <= LARGEST_COPY_BYTES else None
    except torch.OutOfMemoryError:
        return None


def _sums_of_rows(weights: Tensor) -> Tensor:
    return weights.detach().sum(dim=-1).cpu().nan_to_num()
