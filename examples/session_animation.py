"""Draws docs/figures/session.gif: one user under the myopic oracle, and under a far-sighted rule.

python examples/session_animation.py docs/figures/session.gif
"""

import sys

import gymnasium as gym
import numpy as np
from PIL import Image, ImageDraw

import slate_env  # noqa: F401


def episode(title: str, regard: float) -> list[Image.Image]:
    """A click on an item counts for 1 + regard × its quality."""
    env = gym.make("SlateSession-v0", slate_size=5, render_mode="rgb_array")
    world, (state, _), frames, clicks, over = env.unwrapped.world, env.reset(seed=0), [], 0, False
    while not over:
        slate = world.best_slates([state], 1 + regard * world.quality)[0]
        state, reward, terminated, truncated, _ = env.step(slate)
        clicks, over = clicks + int(reward), terminated or truncated
        frames.append(
            Image.fromarray(np.pad(env.render(), [(28, 0), (8, 8), (0, 0)], constant_values=255))
        )
        caption = f"{title}: step {len(frames)}, {clicks} clicks" + ", left" * terminated
        ImageDraw.Draw(frames[-1]).text((16, 6), caption, "black", font_size=16)
    return frames


if __name__ == "__main__":
    sides = episode("myopic", 0), episode("far-sighted", 1)
    first, *rest = (
        Image.fromarray(np.hstack([side[min(step, len(side) - 1)] for side in sides]))
        for step in range(max(map(len, sides)) + 5)
    )
    first.save(sys.argv[1], save_all=True, append_images=rest, duration=400, loop=0)
