"""Any text with bars, instruments, Surv, strata or slots gives a right fit or one of our errors."""

import random

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tidymodels_py as tm

ROWS = 80
rng = np.random.default_rng(0)
FRAME = pd.DataFrame(rng.normal(size=(ROWS, 4)), columns=["y", "x", "w", "z"]).assign(
    e=lambda frame: frame.z + frame.w + rng.normal(size=ROWS),
    gap=lambda frame: frame.w.abs().mask(frame.index % 9 == 0),
    firm=rng.integers(0, 9, ROWS),
    year=rng.integers(0, 3, ROWS),
    g=rng.choice(["u", "v"], ROWS),
    time=rng.exponential(size=ROWS),
    hit=rng.integers(0, 2, ROWS),
)

TERMS = ["x", "w", "gap", "g", "log(time)", "ns(x, 2)", "I(x > 0)", "C(year)", "{v}"]
ODD_TERMS = ["y", "z", "1", "0", ".", "offset(w)", "strata(g)", "strata(g, firm)", "Surv(time)"]
OUTCOMES = ["y", "y", "y", "hit", "{v}", "Surv(time, hit)", "Surv(w, time, hit)", "cbind(y, e)"]
OUTCOMES += ["Surv(time, factor(hit))", "Surv(time, *hit)"]
#: Absorbed factors, with the terms that they stand for.
FACTORS = {
    "firm": "C(firm)",
    "firm + year": "C(firm) + C(year)",
    "firm^g + year": "C(firm):g + C(year)",
    "year:g + I(firm > 3) + hit": "C(year):g + I(firm > 3) + hit",
}
OPTIONS = [{}, {}, {"by": "g"}, {"cluster": ["firm", "year"]}, {"cov_type": "HAC", "lags": 1}]


def terms(draw, among):
    text = draw.choice(among)
    while draw.random() < 0.3:
        text += draw.choice([" + ", " + ", ":", " * ", " / "]) + draw.choice(among)
    return text


def any_formula(draw):
    def side():
        return terms(draw, 2 * TERMS + ODD_TERMS)

    factor = draw.choice([*FACTORS, "g", "{v}", side()])
    random_term = f" + ({side()} {draw.choice(['|', '||'])} {factor})"
    first_stage = f" | {draw.choice(['e', side()])} ~ {draw.choice(['z', side()])}"
    tail = draw.choice(["", random_term, f" | {factor}", first_stage, f" | {factor}{first_stage}"])
    text = f"{draw.choice(OUTCOMES)} ~ {side()}{tail}"
    if draw.random() < 0.2:  # a slip of the finger
        at = draw.randrange(len(text))
        text = text[:at] + draw.choice(["", *"|~^(){},`"]) + text[at + draw.randrange(2) :]
    return text


@pytest.mark.filterwarnings("ignore::tidymodels_py.TidyModelsWarning")
@pytest.mark.parametrize("seed", range(4))
def test_any_text_gives_a_fit_or_one_of_our_errors(seed):
    draw, fitted = random.Random(seed), 0
    for _ in range(60):
        formula, options = any_formula(draw), draw.choice(OPTIONS)
        each = {"v": ["year", "w"]} if "{v}" in formula else None
        try:
            model = tm.fit(FRAME, formula, each=each, **options)
        except tm.TidyModelsError:
            continue
        groups = 2 if "by" in options else 1
        assert len(model.augment()) * groups == ROWS * len(model.glance()), formula
        assert "estimate" in model.tidy(), formula
        fitted += 1
    assert fitted > 5


@pytest.mark.filterwarnings("ignore::tidymodels_py.FitWarning")
@pytest.mark.parametrize("seed", range(20))
def test_absorbed_effects_fit_as_their_dummies_do(seed):
    draw = random.Random(seed)
    right, factor = terms(draw, TERMS[:-1]), draw.choice(list(FACTORS))
    first_stage = draw.choice(["", " | e ~ z"])
    absorbed = tm.fit(FRAME, f"y ~ {right} | {factor}{first_stage}").augment()[".fitted"]
    dummies = tm.fit(FRAME, f"y ~ {FACTORS[factor]} + {right}{first_stage}").augment()[".fitted"]
    # A singleton is dropped where a dummy would fit it exactly.
    assert_allclose(absorbed.fillna(FRAME.y.where(dummies.notna())), dummies, atol=1e-7)
