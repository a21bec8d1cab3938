"""Containers that leave the names of their parts as they are."""

from mxcy.gluon import nn
from mxcy.gluon.contrib.nn import HybridConcurrent
from mxcy.gluon.hybrid import HybridBlock


def in_a_row(*blocks: HybridBlock) -> nn.HybridSequential:
    row = nn.HybridSequential(prefix="")
    row.add(*blocks)
    return row


def side_by_side(*blocks: HybridBlock) -> HybridConcurrent:
    """Return the block that gives its input to each of `blocks`, and joins their channels."""
    branches = HybridConcurrent(axis=1, prefix="")
    branches.add(*blocks)
    return branches
