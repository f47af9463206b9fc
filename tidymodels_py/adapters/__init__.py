"""Read statsmodels results into the record that the solvers fill. Nothing else reads them."""

from collections.abc import Callable
from typing import Any

from ..errors import UnsupportedModelError
from ..model import Model
from . import regression

#: For each statsmodels model class: the results classes that it may have, and its reader. Classes
#: match exactly, because a subclass (GLS, QuantReg, GEE) has other mathematics than its parent.
READERS: dict[str, tuple[tuple[str, ...], Callable[[Any], Model]]] = {
    "OLS": (("OLSResults", "RegressionResults"), regression.read_linear),
    "WLS": (("OLSResults", "RegressionResults"), regression.read_linear),
    "GLM": (("GLMResults",), regression.read_glm),
    "Logit": (("LogitResults",), regression.read_discrete),
    "Probit": (("ProbitResults",), regression.read_discrete),
    "Poisson": (("PoissonResults",), regression.read_discrete),
    "MNLogit": (("MultinomialResults",), regression.read_multinomial),
}


def _statsmodels_name(value: Any) -> str | None:
    kind = type(value)
    return kind.__name__ if kind.__module__.startswith("statsmodels.") else None


def as_model(value: Any, verb: str) -> Model:
    """Return what `fit` made as it is, and a statsmodels result as the same kind of object."""
    if isinstance(value, Model):
        return value
    what = type(value).__name__
    if _statsmodels_name(value):
        result = getattr(value, "_results", value)
        name = _statsmodels_name(getattr(result, "model", None))
        results, read = READERS.get(name or "", ((), None))
        altered = {"regularized", "constraints"}.intersection(vars(result))
        if read is not None and _statsmodels_name(result) in results and not altered:
            return read(result)
        if hasattr(result, "model"):
            what = f"{type(result.model).__name__} ({what})"
            what = f"a regularised or constrained {what}" if altered else what
        elif hasattr(result, "fit"):
            what = f"{what}, which is not fitted yet: call its .fit() first"
    how = ""
    if verb in ("tidy", "glance", "augment"):
        how = (
            f" To add a type:\n\n    @{verb}.register\n    def _(model: {type(value).__name__}, "
            "**options) -> pd.DataFrame: ..."
        )
    raise UnsupportedModelError(
        f"{verb}() does not support {what}. It supports what fit() returns, and the results of "
        f"statsmodels' {', '.join(READERS)}.{how}"
    )
