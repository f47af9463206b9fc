"""Write lists of formulas."""

import itertools
import re
from collections.abc import Iterable, Sequence
from typing import Any

from ..errors import ArgumentError, ArgumentTypeError, TooLargeError
from .environment import environment
from .functions import R_SPELLINGS, is_numpy_row_function
from .learned import SUMMARIES
from .program import KNOWN_NAMES, MODULES
from .tokens import CLOSERS, OPENERS, quote, split

MOST_SUBSET_TERMS = 17
MOST_NESTED_TERMS = 2000


def _is_known_function(word: str) -> bool:
    """Return whether a called name is one of ours, the caller's, a summary or a NumPy function."""
    module, _, name = word.rpartition(".")
    if word in KNOWN_NAMES or word in R_SPELLINGS or word in ("Q", "strata"):
        return True
    if not module:  # a column of the same spelling comes first, so the caller's are safe too
        return callable(environment([f"{name}()"], ()).get(name))
    if module == "np":
        return is_numpy_row_function(name)
    return name in SUMMARIES and module not in MODULES


def _is_plain_term(text: str) -> bool:
    """Return whether text is columns, brackets and known functions, joined by ``:`` or ``*``."""
    tokens, depth, outline = split(text), 0, ""
    for token, following in zip(tokens, [*tokens[1:], None], strict=False):
        called = following is not None and following.kind == "("
        if token.kind == "name" and called:
            if not _is_known_function(token.text):
                return False
        elif token.kind == "stray" or (called and token.kind in ")]"):
            return False
        if depth == 0:
            outline += {"name": "n", "column": "q"}.get(token.kind, token.kind)
        depth += (token.kind in OPENERS) - (token.kind in CLOSERS)
    plain = re.fullmatch(r"(n\(?|q|\()([:*](n\(?|q|\())*", outline)
    return bool(plain) and depth == 0 and text == text.strip()


def _written(term: Any) -> str:
    # A column named like a plain term is still safe: the parser prefers the column.
    text = str(term)
    return text if _is_plain_term(text) else quote(text)


def _right_side(terms: Sequence[str], absorb: list[str]) -> str:
    added = " + ".join(terms)
    return f"{added} | {' + '.join(absorb)}" if absorb else added


def _terms(argument: str, terms: Iterable[Any]) -> list[str]:
    if isinstance(terms, str):
        return [_written(terms)]
    if not isinstance(terms, Iterable):
        raise ArgumentTypeError(f"{argument} must be a list of terms; got {terms!r}.")
    return list(dict.fromkeys(map(_written, terms)))


def subset_formulas(
    outcome: str, terms: Iterable[str], keep: Iterable[str] = (), absorb: Iterable[str] = ()
) -> list[str]:
    """Write a formula for every non-empty subset of the terms, smallest first.

    Parameters
    ----------
    outcome : str
        The outcome's column, or a call such as ``"log(y)"``.
    terms : list of str
        At most 17 column names, calls such as ``"log(x)"``, conditions such as ``"(x > 0)"``, or
        interactions such as ``"a:b"``. Any other text is taken as a column's name and quoted.
    keep : list of str, optional
        Terms that every formula has, such as ``"age"``, ``"(1 | site)"`` or ``"strata(sex)"``.
        The formula with only these comes first.
    absorb : list of str, optional
        Factors whose effects every formula absorbs, such as ``"firm"`` or ``"state:year"``.

    Returns
    -------
    list of str

    Examples
    --------
    >>> subset_formulas("mpg", ["wt", "log(hp)"])
    ['mpg ~ wt', 'mpg ~ log(hp)', 'mpg ~ wt + log(hp)']
    """
    left, kept = _written(outcome), _terms("keep", keep)
    free = [term for term in _terms("terms", terms) if term not in kept]
    if len(free) > MOST_SUBSET_TERMS:
        raise TooLargeError(
            f"terms may have {MOST_SUBSET_TERMS} entries; got {len(free)}, which is 2 ** "
            f"{len(free)} formulas. Move some to keep, or use select_terms."
        )
    if not free and not kept:
        raise ArgumentError("terms is empty; name at least one.")
    sizes = range(0 if kept else 1, len(free) + 1)
    subsets = (subset for size in sizes for subset in itertools.combinations(free, size))
    absorbed = _terms("absorb", absorb)
    return [f"{left} ~ {_right_side([*kept, *subset], absorbed)}" for subset in subsets]


def nested_formulas(outcome: str, terms: Iterable[str], absorb: Iterable[str] = ()) -> list[str]:
    """Write formulas that add the terms one at a time.

    Parameters
    ----------
    outcome, terms, absorb
        As in `subset_formulas`, with up to 2,000 terms.

    Returns
    -------
    list of str

    Examples
    --------
    >>> nested_formulas("mpg", ["cyl", "weight (t)"])
    ['mpg ~ cyl', 'mpg ~ cyl + `weight (t)`']
    """
    left, written = _written(outcome), _terms("terms", terms)
    if not written:
        raise ArgumentError("terms is empty; name at least one.")
    if len(written) > MOST_NESTED_TERMS:
        raise TooLargeError(f"terms may have {MOST_NESTED_TERMS:,} entries; got {len(written):,}.")
    absorbed = _terms("absorb", absorb)
    return [f"{left} ~ {_right_side(written[:n], absorbed)}" for n in range(1, len(written) + 1)]
