"""The parts of a formula that only some models take, such as ``| firm`` and ``(1 | g)``."""

import enum


class Part(enum.Flag):
    """What a formula has besides an outcome, terms and offsets."""

    NONE = 0
    ABSORBED = enum.auto()
    INSTRUMENTS = enum.auto()
    RANDOM = enum.auto()
    SURVIVAL = enum.auto()
    STRATA = enum.auto()

    @property
    def described(self) -> str:
        """The parts in words, for a message."""
        return " and ".join(words for part, words in _WORDS.items() if part in self)


_WORDS = {
    Part.SURVIVAL: "a Surv() outcome",
    Part.STRATA: "strata()",
    Part.RANDOM: "random terms such as (1 | g)",
    Part.ABSORBED: "absorbed effects after '|'",
    Part.INSTRUMENTS: "instruments",
}
