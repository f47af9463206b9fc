"""Beta regression."""

import re
from typing import Any

import numpy as np

from .predicting import Predicting


class Beta(Predicting):
    """BetaModel. The precision has its own link, which is the logarithm by default."""

    def terms(self) -> list[str]:
        # A formula's terms for the precision are only numbered, so those keep their prefix.
        return [re.sub(r"^precision-(?=\D)", "", name) for name in super().terms()]

    def components(self) -> list[str]:
        model = self.source.model
        sizes = model.exog.shape[1], model.exog_precision.shape[1]
        return np.repeat(["mean", "precision"], sizes).tolist()

    def link(self) -> Any:
        return self.source.model.link
