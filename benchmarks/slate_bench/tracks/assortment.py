"""The online track for customers who buy one item or none, which the MNL bandits assume."""

from slate_bench.tracks.online import Online


class Assortment(Online):
    name = family = suite = "assortment"
