"""Encode only some columns of a statsmodels result's design."""

from dataclasses import replace

import numpy as np

from .encoder import ResultEncoder
from .specs import Spec


def encoder_of(encoder: ResultEncoder, columns: list[int]) -> ResultEncoder | None:
    """Return an encoder of these columns that spares patsy all other terms; None without patsy."""
    if not columns or encoder.spec is None or not encoder.spec.is_patsy:
        return None
    source = encoder.spec.source
    wanted = encoder.positions[np.array(columns) - encoder.intercept].tolist()
    spans = {term: range(own.start, own.stop) for term, own in source.term_slices.items()}
    terms = [term for term, own in spans.items() if any(j in own for j in wanted)]
    place = {j: i for i, j in enumerate(j for term in terms for j in spans[term])}
    spec, positions = Spec(source.subset(terms), None), np.array([place[j] for j in wanted])
    return replace(encoder, spec=spec, positions=positions, intercept=False)
