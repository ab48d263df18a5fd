"""Fitting the default response model: a click model by id, and then whatever the slate adds."""

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from slate_env.click_models.independent import Independent
from slate_env.click_models.registry import CLICK_MODELS
from slate_env.core.world import Repeats
from slate_env.logs.logs import Logs
from slate_env.numerics.arrays import Array
from slate_env.response.context import ContextModel
from slate_env.response.families import FAMILIES
from slate_env.response.id_model import IdModel
from slate_env.response.terms import MAX_CELLS, Terms
from slate_env.training.generator import TensorGenerator
from slate_env.training.id_fitting import fit_id_model
from slate_env.training.id_objective import Design
from slate_env.training.network import add_network, initial_weights, standardised
from slate_env.training.terms import Split, TermFitter


def fit_context_model(
    training: Logs,
    validation: Logs,
    *,
    click_model: str = "independent",
    repeats: Repeats = "allow",
    start: IdModel | None = None,
    steps: int = 1500,
    stop_early: bool = True,
    seed: int = 0,
    device: str = "cpu",
    advance: Callable[[float], object] = float,
) -> ContextModel:
    """Fit stagewise: effects by id, a network on the residual, then pairwise terms.

    Each later stage is kept only if it significantly raises the likelihood of `validation`. The
    network takes at most `steps` steps. `advance` is called with each fraction of the work done.
    """
    began, designs = time.perf_counter(), [Design(logs, repeats) for logs in (training, validation)]
    by_id = fit_id_model(designs[0], CLICK_MODELS[click_model], start)
    splits = Split.under(by_id, designs[0]), Split.under(by_id, designs[1])
    fitter = TermFitter(*splits, by_id.effects)
    fitter.fit(name for name, family in FAMILIES.items() if not family.others)
    advance(0.15)
    features = None if training.item_features is None else standardised(training.item_features)
    generator = TensorGenerator(seed, device)
    network = add_network(
        splits, steps, stop_early, generator, lambda: advance(0.45 / steps), features
    )
    fitter.has_grown |= bool(network["out"].any())
    # Per-user pairwise terms are left out: their table would be full before most users had any.
    fitter.fit(name for name, family in FAMILIES.items() if not (family.others and family.personal))
    advance(0.4)
    model = as_context_model(by_id, training, network, fitter.terms)
    return replace(model, seconds=time.perf_counter() - began)


def as_context_model(
    by_id: IdModel,
    logs: Logs,
    network: dict[str, Array] | None = None,
    further: dict[str, Terms] | None = None,
) -> ContextModel:
    """The model at the end of its logs, with any network and further terms added to its scores."""
    if network is None:
        unused = initial_weights(logs, TensorGenerator(0, "cpu"), None)
        network = {name: array.numpy() for name, array in unused.items()}
        network["out"] = np.zeros_like(network["out"])
    weights, clicking = network | {"n_originals": np.array(logs.n_items)}, by_id.click_model
    positions = np.full(logs.slate_size, by_id.intercept)
    if isinstance(clicking, Independent):
        positions += clicking.parameters
    else:
        weights["click model"] = clicking.parameters
    if by_id.satisfaction:
        weights["satisfaction"] = np.zeros(logs.n_items, np.float32)
        weights["satisfaction"][by_id.satisfaction.cells] = by_id.satisfaction.values

    parts = {"position": [(np.arange(logs.slate_size), positions)]}
    parts |= {name: [(effect.cells, effect.values)] for name, effect in by_id.effects.items()}
    if regression := (items := by_id.effects["item"]).regression:
        unseen = np.setdiff1d(np.arange(logs.n_items), items.cells)
        parts["item"].append((unseen, regression.means(unseen)))
    for name, terms in (further or {}).items():
        parts.setdefault(name, []).append(terms.stored())
    for name, own in parts.items():
        cells, values = map(np.concatenate, zip(*own, strict=True))
        cells, slots = np.unique(cells, return_inverse=True)
        values = np.bincount(slots, values, len(cells)).astype(np.float32)
        kept = (
            np.sort(np.argsort(-np.abs(values))[:MAX_CELLS])
            if len(cells) > MAX_CELLS
            else slice(None)
        )
        weights[f"{name}: cells"], weights[f"{name}: values"] = cells[kept], values[kept]
    return ContextModel(weights, logs.item_ids, click_model=clicking.name)
