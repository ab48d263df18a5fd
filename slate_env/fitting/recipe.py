"""The fits that one call of `fit_world` makes, all under the same options."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from slate_env.click_models.registry import CLICK_MODELS
from slate_env.core.candidates import Candidates
from slate_env.core.world import Repeats
from slate_env.fitting.scoring import predict
from slate_env.logs.logs import Logs
from slate_env.logs.splits import hold_out
from slate_env.response.context import ContextModel
from slate_env.response.model import ResponseModel
from slate_env.response.traffic import Traffic
from slate_env.training.click_selection import ClickSelection
from slate_env.training.context import as_context_model, fit_context_model
from slate_env.training.id_fitting import fit_id_model
from slate_env.training.id_objective import Design
from slate_env.training.paper import fit_paper_model

_LARGE = 2_000_000  # impressions, from which the quicker fit is tried first


@dataclass(frozen=True)
class Recipe:
    selection: ClickSelection | None  # None for the paper's model
    repeats: Repeats
    candidates: Candidates | None
    steps: int | None
    seed: int
    device: str
    advance: Callable[[float], object]

    def best(
        self, click_model: str | None, training: Logs, validation: Logs, share: float
    ) -> ResponseModel:
        """Under the named click model, or the best one. `share` is that of the whole work."""
        name = click_model or (self.selection and self.selection.plausible()[0]) or None
        if click_model or name in (None, "independent"):
            return self._fit(name, training, validation, share)
        # To a model by id, neighbours' effects look like clicks that depend on each other.
        independent = functools.cache(lambda: self._fit("independent", training, validation, 0))
        if training.slates.size > _LARGE and self._explains(independent(), validation):
            self.advance(share)
            return independent()
        if not _has_context(model := self._fit(name, training, validation, share)):
            return model
        return max(model, independent(), key=lambda rival: self._log_likelihood(rival, validation))

    def like(self, model: ResponseModel, logs: Logs, share: float) -> ResponseModel:
        """The same kind of model, on other logs."""
        if self.selection and model.click_model and not _has_context(model):
            start = self.selection.model(model.click_model)
            by_id = fit_id_model(Design(logs, self.repeats), CLICK_MODELS[model.click_model], start)
            self.advance(share)
            return self._limited(as_context_model(by_id, logs), logs)
        return self._fit(
            model.click_model, *hold_out(logs, self.seed, "check", latest=False), share
        )

    def brought_up_to_date(self, model: ResponseModel, logs: Logs) -> ResponseModel:
        """Refitted to all of the logs, if that is cheap, or if it has not seen the latest."""
        if logs.times is not None or (self.selection and not _has_context(model)):
            return self.like(model, logs, 0)
        return model

    def _fit(
        self, click_model: str | None, training: Logs, validation: Logs, share: float
    ) -> ResponseModel:
        options: dict[str, Any] = {
            "stop_early": self.steps is None,
            "seed": self.seed,
            "device": self.device,
        }
        options["advance"] = lambda done: self.advance(share * done)
        if self.selection and click_model:
            options |= {
                "click_model": click_model,
                "repeats": self.repeats,
                "start": self.selection.model(click_model),
            }
            return self._limited(
                fit_context_model(training, validation, steps=self.steps or 1500, **options),
                training,
            )
        # Real clicks are strongly correlated, so the joint softmax gets half of the steps.
        steps = self.steps or 8000
        options |= {"steps": steps - steps // 2, "joint_steps": steps // 2, "batch_size": 128}
        return self._limited(fit_paper_model(training, validation, **options), training)

    def _limited(self, model: ResponseModel, logs: Logs) -> ResponseModel:
        return replace(
            model, user_ids=logs.user_ids, repeats=self.repeats, candidates=self.candidates
        )

    def _explains(self, model: ResponseModel, logs: Logs) -> bool:
        """Whether it has the real traffic, and is ahead of every click model by id."""
        assert self.selection
        by_id = self.selection.model(self.selection.plausible()[0])
        rival = Design(logs, self.repeats).log_likelihoods(by_id).sum()
        wrong = Traffic.of(predict(model, logs).simulated).clearly_differs(Traffic.of(logs.clicks))
        return _has_context(model) and not wrong and self._log_likelihood(model, logs) > rival

    def _log_likelihood(self, model: ResponseModel, logs: Logs) -> float:
        assert isinstance(model, ContextModel)
        scores, satisfaction = model.scores_with_strangers(logs.slates, logs.users)
        return float(
            Design(logs, self.repeats)
            .log_likelihoods_of(model.as_click_model, scores, satisfaction)
            .sum()
        )


def _has_context(model: ResponseModel) -> bool:
    """Whether the network or the rest of the slate adds anything to effects by id."""
    return isinstance(model, ContextModel) and (
        model.has_network or any(t.family.others for t in model.terms.values())
    )
