"""F tests of a mixed model's terms, on Satterthwaite's degrees of freedom, as in lmerTest."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Bools, Floats
from ..design.design import Design
from ..design.matrix import gather
from ..fitting.fitted import BatchFits, FormulaFits
from ..solvers.least_squares import TOLERANCE
from ..solvers.triangles import orthonormalise
from ..stats.combinations import joint_df
from ..stats.distributions import f_p
from ..stats.joint import chi_squared
from ..tables.columns import Labels
from .column_spans import coordinates, own_coordinates, regressions
from .statuses import Statuses
from .term_tests import Tests
from .wald import whitening_of


def has_f_tests(fitted: FormulaFits) -> bool:
    """Return whether each combination of a fit's coefficients has its own degrees of freedom."""
    return fitted.fits.df_coef is not None


def f_tests(
    model: BatchFits,
    fitted: FormulaFits,
    terms: Sequence[int],
    aside: Sequence[Bools | None] | None = None,
    coded: Design | None = None,
) -> Tests:
    """Test what each term adds to all others, but for any terms that its test sets `aside`.

    The hypotheses are those that least squares would test, and the variances stay as fitted.
    `coded` is the same model in the columns to test, if those are not the fit's own.
    """
    fits, design = fitted.fits, fitted.design
    if coded is None or coded is design:
        coded, shares = design, own_coordinates(fitted, model.n_jobs)
    else:
        values = gather(coded.columns, slice(None), design.sample.groups.codes.shape)
        shares = coordinates(design, list(values), model.n_jobs).shares
    (plain,) = regressions(design, [design.outcome.values], model.n_jobs)
    whitening = np.nan_to_num(whitening_of(plain))
    columns, owner = whitening @ shares, coded.term_of_column
    active = np.broadcast_to(coded.slots >= 0, fits.coef.shape)
    effects, root = (whitening @ np.nan_to_num(own) for own in (fits.coef[..., None], fits.root))

    def test(term: int, apart: Bools | None) -> tuple[Floats, Floats, Floats]:
        others = owner != term if apart is None else (owner != term) & ~apart[owner]
        order = np.append(np.flatnonzero(others), np.flatnonzero(owner == term))
        own = slice(int(others.sum()), None)
        basis = orthonormalise(columns, order[None], active[:, None, order], TOLERANCE)
        added, df = basis.q[:, 0, own], 1.0 * basis.kept[:, 0, own].sum(axis=1)
        statistic = chi_squared((added @ effects)[..., 0], added @ root, df) / df
        # The pooled degrees of freedom depend on how a hypothesis is written. lmerTest writes it
        # as the term's coefficients, or else as each of them after those before it.
        written = basis.inverse[:, 0, own, own]
        written = written if apart is None else written * np.eye(added.shape[1])
        return df, statistic, joint_df(fits, written @ added @ root, df)

    each = list(map(test, terms, aside or [None] * len(terms)))
    df, statistic, df_residual = np.stack(each, axis=-1)
    found = {
        "df": df,
        "statistic": statistic,
        "p_value": f_p(statistic, df, df_residual),
        "df_residual": np.where(df > 0, df_residual, np.nan),
        "test": Labels(np.zeros(1, dtype=np.intp), ["F, Satterthwaite"]),
    }
    blank = dict.fromkeys(["deviance_change", "deviance"], np.full(df.shape, np.nan))
    return Tests(found | blank, Statuses.side_by_side([Statuses.of(fits)] * len(terms)))
