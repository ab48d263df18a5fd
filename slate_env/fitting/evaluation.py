"""How far a fitted model can be trusted, by logs that it has not seen."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from slate_env.fitting.baselines import baseline_probs
from slate_env.fitting.scoring import numbers_in, predict
from slate_env.logs.logs import Logs
from slate_env.logs.visits import clearly_positive, standard_error
from slate_env.response.metrics import Metrics, click_metrics, slate_losses
from slate_env.response.model import ResponseModel
from slate_env.response.traffic import Traffic

_CLOSE = 0.02  # in total variation


@dataclass(frozen=True)
class Evaluation:
    slates: int
    measures: dict[str, Metrics]  # the model's, then the two baselines'
    observed: float  # responses per slate
    lead: tuple[float, float]  # the log-loss gained on the better baseline, and its standard error
    beats_position: bool  # whether it is significantly better than rates by position alone
    real: Traffic
    simulated: Traffic
    new_items: float  # the share of the impressions whose item the model lacks
    new_users: float  # and of the slates whose user it lacks

    @classmethod
    def of(cls, model: ResponseModel, training: Logs, validation: Logs, test: Logs) -> Self:
        """The baselines are fitted to `training` and `validation`. `test` has its own numbering."""
        found = predict(model, test)
        probs = {f"{model.kind} model": found.probs}
        probs |= baseline_probs(training, validation, numbers_in(model, test)[0])
        ours, *others = (slate_losses(own, test.clicks) for own in probs.values())
        gains = min(others, key=np.mean) - ours
        # Following a trend beats the table too, but tells no items apart.
        blind = slate_losses(
            np.broadcast_to(found.probs.mean(axis=0), test.clicks.shape), test.clicks
        )
        return cls(
            len(test),
            {name: click_metrics(own, test.clicks) for name, own in probs.items()},
            float(test.clicks.sum() / len(test)),
            (float(gains.mean()), standard_error(gains, test)),
            all(clearly_positive(rival - ours, test) for rival in (others[-1], blind)),
            Traffic.of(test.clicks),
            Traffic.of(found.simulated),
            found.new_items,
            found.new_users,
        )

    @property
    def has_wrong_traffic(self) -> bool:
        return self.real.distance(self.simulated) > _CLOSE and self.real.clearly_differs(
            self.simulated
        )

    @property
    def verdict(self) -> str:
        if not self.beats_position:
            return (
                "It is not clearly ahead of position alone. These logs are too few to tell items "
                "apart, so do not rank agents in this world."
            )
        distance = f"{self.real.distance(self.simulated):.3f} in total variation"
        if self.has_wrong_traffic:
            return (
                f"It tells items apart, but its clicks a slate are clearly unlike the real ones "
                f"({distance}), so a lead in this world may not hold for real users."
            )
        return f"It tells items apart, and its clicks a slate are like the real ones ({distance})."

    def figures(self) -> dict[str, Any]:
        """As plain values, for JSON."""

        def plain(traffic: Traffic) -> dict[str, Any]:
            return {name: np.asarray(part).tolist() for name, part in traffic._asdict().items()}

        return {
            "held_out": {name: found._asdict() for name, found in self.measures.items()},
            "observed": self.observed,
            "lead": self.lead[0],
            "lead_standard_error": self.lead[1],
            "beats_position": self.beats_position,
            "traffic": {
                "real": plain(self.real),
                "simulated": plain(self.simulated),
                "total_variation": self.real.distance(self.simulated),
            },
            "new_items": self.new_items,
            "new_users": self.new_users,
        }
