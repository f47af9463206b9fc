"""Translate between statsmodels' families and links and ours."""

import re
from typing import Any

from ..errors import MISSPELT, ArgumentError, listing, suggestion
from . import families, links
from .families import FAMILIES, Family

_LINKS: dict[str, links.Link] = {
    "Logit": links.Logit(),
    "Probit": links.Probit(),
    "CLogLog": links.CLogLog(),
    "LogLog": links.LogLog(),
    "Cauchy": links.Cauchit(),
    "Log": links.Log(),
    "Identity": links.IDENTITY,
    "InversePower": links.Power(-1.0),
    "InverseSquared": links.Power(-2.0),
    "Sqrt": links.Power(0.5),
}
# statsmodels also has each of these under a lower-case name.
_FOLDED = {name.lower(): link for name, link in _LINKS.items()}
#: The links by R's names.
LINKS: dict[str, links.Link] = {str(link): link for link in _LINKS.values()}
FAMILY_NAMES = [*FAMILIES, "negative_binomial"]
#: What to pass for families that have no name here.
OTHER_FAMILIES = {
    **dict.fromkeys(["negbin", "negbinomial", "nbinom", "nb"], "family='negative_binomial'"),
    "tweedie": "family=sm.families.Tweedie(var_power=...)",
    "multinomial": "model='mnlogit'",
    "ordinal": "model='ordinal'",
    "normal": "family='gaussian'",
    "logistic": "family='binomial'",
    "logit": "family='binomial'",
    "probit": "family='binomial', link='probit'",
}
#: The families that both packages have, by the name of their class.
_FAMILIES = {type(f).__name__ for f in FAMILIES.values()} | {"NegativeBinomial", "Tweedie"}


def _read_link(link: Any) -> links.Link:
    kind = type(link)
    if kind.__module__.startswith("statsmodels."):
        if kind.__name__ == "Power":
            return links.Power(float(link.power)) if link.power else links.Log()
        if known := _FOLDED.get(kind.__name__.replace("_", "").lower()):
            return known
    return links.Borrowed(link)


def read_link(link: Any) -> links.Link:
    """Return the link for a name or a statsmodels link."""
    if isinstance(link, str) and link.lower() in LINKS:
        return LINKS[link.lower()]
    if isinstance(link, type) or not hasattr(link, "inverse_deriv"):
        raise ArgumentError(
            f"link must be one of {listing(LINKS, 12)}, or a statsmodels link such as "
            f"sm.families.links.Power(2); got {link!r}."
        )
    return _read_link(link)


def _family_hint(name: str) -> str:
    if name in OTHER_FAMILIES:
        return f"Pass {OTHER_FAMILIES[name]}."
    if any(name.endswith(known) for known in FAMILIES):  # betabinomial is no kind of binomial
        return f"The choices are {listing(FAMILY_NAMES)}."
    return suggestion(name, FAMILY_NAMES, MISSPELT)


def _plain_name(family: str) -> str:
    return re.sub("[. -]", "_", family.lower())


def is_negative_binomial(family: Any) -> bool:
    """Return whether a family is the one with a model of its own, which estimates its theta."""
    return isinstance(family, str) and _plain_name(family) == "negative_binomial"


def read_family(family: Any) -> Family:
    """Return the family for a name or a statsmodels family."""
    if isinstance(family, str):
        name = _plain_name(family)
        if is_negative_binomial(name):
            raise ArgumentError("family='negative_binomial' picks its own model; leave model out.")
        if name not in FAMILIES:
            raise ArgumentError(f"There is no family {family!r}. {_family_hint(name)}")
        return FAMILIES[name]
    kind = family if isinstance(family, type) else type(family)
    if not kind.__module__.startswith("statsmodels.") or kind.__name__ not in _FAMILIES:
        raise ArgumentError(
            f"family must be one of {listing(FAMILY_NAMES)}, or a statsmodels family such as "
            f"sm.families.Binomial(); got {family!r}."
        )
    family = family() if isinstance(family, type) else family
    link = _read_link(family.link)
    if kind.__name__ == "NegativeBinomial":
        return families.NegativeBinomial(link, alpha=float(family.alpha))
    if kind.__name__ == "Tweedie":
        return families.Tweedie(link, power=float(family.var_power))
    return getattr(families, kind.__name__)(link)


def statsmodels_family(family: Family) -> Any:
    """Return a new statsmodels family. One must not be shared: a binomial keeps its trials."""
    from statsmodels.genmod import families as theirs

    link = family.link
    names = [name for name, known in _LINKS.items() if known == link]
    if isinstance(link, links.Borrowed):
        their_link = link.source
    elif isinstance(link, links.Power) and not names:
        their_link = theirs.links.Power(link.power)
    else:
        their_link = getattr(theirs.links, names[0])()
    options = {}
    if isinstance(family, families.NegativeBinomial):
        options["alpha"] = family.alpha
    if isinstance(family, families.Tweedie):
        options["var_power"] = family.power
    return getattr(theirs, type(family).__name__)(their_link, **options)
