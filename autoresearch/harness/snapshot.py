"""The weights as they were submitted."""

import gc

import torch


class Snapshot:
    """A copy of every parameter in the process, since a submitted function need not say which it uses."""

    def __init__(self) -> None:
        gc.unfreeze()  # frozen objects are not listed
        parameters = [thing for thing in gc.get_objects() if type(thing) is torch.nn.Parameter]
        dense = [weights for weights in parameters if weights.layout == torch.strided and not weights.is_meta]
        try:
            self._copies = [(weights, weights.detach().clone()) for weights in dense]
        except torch.OutOfMemoryError:
            self._copies = []
            print("The weights are not held to those submitted, because a copy of them does not fit.")

    def restore(self) -> None:
        """Undo any change, and free the copy."""
        with torch.inference_mode():
            while self._copies:
                weights, submitted = self._copies.pop()
                if weights.shape == submitted.shape and not torch.equal(weights, submitted.to(weights)):
                    weights.copy_(submitted)
