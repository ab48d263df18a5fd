"""The click models by name, the simplest first."""

from slate_env.click_models.base import ClickModel
from slate_env.click_models.cascade import Cascade
from slate_env.click_models.choice import Choice
from slate_env.click_models.dependent_click import DependentClick
from slate_env.click_models.dynamic_bayesian import DynamicBayesian
from slate_env.click_models.independent import Independent
from slate_env.click_models.position_based import PositionBased
from slate_env.click_models.user_browsing import UserBrowsing

_ALL = (Cascade, Choice, PositionBased, Independent, DependentClick, DynamicBayesian, UserBrowsing)
CLICK_MODELS: dict[str, type[ClickModel]] = {model.name: model for model in _ALL}
