"""The verbs, by the names that ``output=`` gives them."""

from typing import Any

from . import collections  # noqa: F401  (registers its methods)
from .augment import augment
from .glance import glance
from .tidy import tidy

VERBS: dict[str, Any] = {"glance": glance, "tidy": tidy, "augment": augment}
