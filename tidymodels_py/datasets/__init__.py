"""Small data sets for examples. Each call returns a fresh frame; CREDITS.md names the sources."""

from importlib.resources import files

import pandas as pd

__all__ = ["exposure", "insurance", "iris", "mtcars", "titanic", "titanic_test"]


def _read(name: str) -> pd.DataFrame:
    with files(__name__).joinpath(f"{name}.csv").open("rb") as file:
        return pd.read_csv(file)


def mtcars() -> pd.DataFrame:
    """Fuel use and design of 32 cars of 1973-74.

    From R's datasets package; Henderson and Velleman (1981).

    Examples
    --------
    >>> mtcars().shape
    (32, 12)
    """
    return _read("mtcars")


def iris() -> pd.DataFrame:
    """Four measurements of 150 irises of three species.

    From R's datasets package; Anderson (1935).

    Examples
    --------
    >>> iris().shape
    (150, 5)
    """
    return _read("iris")


def insurance() -> pd.DataFrame:
    """Which of three health insurance products each of 1,453 employees chose.

    Fictional data by Keith McNulty, from peopleanalyticsdata (MIT; see ``insurance.LICENSE``).

    Examples
    --------
    >>> insurance().shape
    (1453, 6)
    """
    return _read("insurance")


def titanic() -> pd.DataFrame:
    """Survival of 891 Titanic passengers; ``Age`` has gaps.

    From R's titanic package (CC0).

    Examples
    --------
    >>> titanic().shape
    (891, 7)
    """
    return _read("titanic")


def titanic_test() -> pd.DataFrame:
    """418 further Titanic passengers, without the outcome.

    From R's titanic package (CC0).

    Examples
    --------
    >>> titanic_test().shape
    (418, 6)
    """
    return _read("titanic_test")


def exposure() -> pd.DataFrame:
    """Six periods of 200 people with a confounded exposure ``A`` and a four-level outcome ``y``.

    Simulated.

    Examples
    --------
    >>> exposure().shape
    (1200, 5)
    """
    return _read("exposure")
