"""The simulated data of tests/fixtures/models.R, with an outcome for each type of model."""

import numpy as np
import pandas as pd

from tests.support.files import r_answers

DATA = pd.DataFrame(r_answers("models")["data"])
DATA["grade"] = pd.Categorical(DATA.grade, ["poor", "fair", "good", "best"], ordered=True)
#: A correlation matrix of the rows, for generalised least squares.
AR1 = 0.4 ** np.abs(np.subtract.outer(np.arange(160), np.arange(160)))
