"""Estimates that are pooled over multiple imputations."""

from ..base import Columns
from .reported import Reported, attribute


class Pooled(Reported):
    """The result of MICE or MI, with statsmodels' z tests and each term's ``fmi``."""

    def __str__(self) -> str:
        return "MICE" if type(self.source).__name__ == "MICEResults" else "MI"

    def terms(self) -> list[str]:
        # The pooled result lacks the names of further parameters, such as a dispersion.
        fitted = attribute(self.source.model, "results_list")
        return list(fitted[0].model.data.param_names) if fitted else super().terms()

    def tidy(self, conf_int: bool, conf_level: float) -> Columns:
        share = self.source.frac_miss_info if str(self) == "MICE" else self.source.fmi
        return super().tidy(conf_int, conf_level) | {"fmi": share}

    def summary(self) -> Columns:
        model = self.source.model
        if str(self) == "MI":
            return {"n_imputations": self.source.mi.nrep, "nobs": len(model.endog)}
        return {
            "n_imputations": len(model.results_list),
            "nobs": len(model.results_list[0].model.endog),
        }
