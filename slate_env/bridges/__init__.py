"""The environments in the forms that other libraries' algorithms need."""

from typing import TYPE_CHECKING

from slate_env.lazy import lazy_exports

if TYPE_CHECKING:
    from slate_env.bridges.picks import OnePickPerStep, VectorOnePickPerStep
    from slate_env.bridges.sb3 import SB3VecEnv
    from slate_env.bridges.vectors import BoxAction, BoxDecoder, VectorBoxAction

__all__ = [
    "BoxAction",
    "BoxDecoder",
    "OnePickPerStep",
    "SB3VecEnv",
    "VectorBoxAction",
    "VectorOnePickPerStep",
]
__getattr__ = lazy_exports(
    __name__,
    {
        "BoxAction": "vectors",
        "BoxDecoder": "vectors",
        "OnePickPerStep": "picks",
        "SB3VecEnv": "sb3",
        "VectorBoxAction": "vectors",
        "VectorOnePickPerStep": "picks",
    },
)
