"""What Stirling's formula leaves of the log of the gamma function.

Differences of log-gammas at large arguments lose their digits, and these remainders do not.
"""

import numpy as np
from numpy.polynomial.polynomial import polyval

from ..arrays import Floats

# From here on, the series is right to about 1e-14.
_LARGE = 10.0
# The coefficients of 1 / x, 1 / x ** 3, ...: Bernoulli's numbers B(2k) over 2k (2k - 1).
_SERIES = np.array([1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360])
_POWERS = np.arange(1, 2 * len(_SERIES), 2)


def stirling_error(x: Floats) -> Floats:
    """Return ``lgamma(x) - ((x - 0.5) * log(x) - x + log(2 * pi) / 2)``, for an array x."""
    from scipy.special import gammaln

    inverse, small = 1 / x, x < _LARGE
    result, own = inverse * polyval(inverse**2, _SERIES), x[small]
    result[small] = gammaln(own) - (own - 0.5) * np.log(own) + own - np.log(2 * np.pi) / 2
    return result


def stirling_slopes(x: Floats) -> tuple[Floats, Floats]:
    """Return the first and second derivatives of `stirling_error`."""
    from scipy.special import digamma, zeta

    squared, small = 1 / (x * x), x < _LARGE
    first = -squared * polyval(squared, _SERIES * _POWERS)
    second = squared / x * polyval(squared, _SERIES * _POWERS * (_POWERS + 1))
    own = x[small]
    first[small] = digamma(own) - np.log(own) + 0.5 / own
    second[small] = zeta(2, own) - (1 + 0.5 / own) / own
    return first, second
