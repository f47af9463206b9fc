"""The limits on resampling, which are checked before the work starts."""

from ..errors import TooLargeError

#: Samples of each group: a bootstrap's replicates, or folds times repeats.
MOST_SAMPLES = 1_000_000
#: Rows in all the samples together. So many take hours even for the simplest model.
MOST_SAMPLED_ROWS = 100_000_000_000


def check_samples(what: str, count: int, rows: int) -> None:
    """Refuse `count` samples of `rows` rows if they are too many. `what` names the count."""
    if count > MOST_SAMPLES:
        raise TooLargeError(f"{what} may be {MOST_SAMPLES:,} at most; got {count:,}.")
    if count * rows > MOST_SAMPLED_ROWS:
        raise TooLargeError(
            f"All samples together may have {MOST_SAMPLED_ROWS:,} rows, so with {rows:,} rows "
            f"{what} may be {MOST_SAMPLED_ROWS // rows:,} at most; got {count:,}."
        )


def check_memory(what: str, numbers: int, remedy: str) -> None:
    """Refuse to keep more numbers, of eight bytes each, than the free memory holds."""
    if numbers < 2**12:  # asking the system would take longer than the work
        return
    import psutil

    needed, free = 8 * numbers / 2**30, psutil.virtual_memory().available / 2**30
    if needed > free:
        raise TooLargeError(
            f"{what} need about {needed:,.1f} GB of memory, and {free:,.1f} GB is free. {remedy}"
        )
