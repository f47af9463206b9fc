"""The columns of the bootstrap."""

from .entry import Entry

COLUMNS = {
    "replicate": Entry("count", "The bootstrap replicate, from 1."),
    "n_replicates": Entry("count", "The replicates with this status, or that give this value."),
    "n_infinite": Entry("count", "The replicates in which separation makes this value infinite."),
    "share": Entry("float", "The share of all replicates that have this status."),
}
