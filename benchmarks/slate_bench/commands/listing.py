import textwrap
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class List:
    """List the tasks, agents and suites."""

    def __call__(self) -> int:
        from slate_agents.registry import AGENTS
        from slate_bench.entries.entry import installed_agents
        from slate_bench.tasks.finding import installed_tasks, reference_definitions
        from slate_bench.tasks.named import describe
        from slate_bench.tasks.suites import SUITES
        from slate_bench.terminal import text_table

        tasks = [(name, d.track, describe(d)) for name, d in reference_definitions().items()]
        tasks += [(name, "installed", target) for name, target in installed_tasks().items()]
        tasks.append(("FILE.safetensors", "offline", "SlateResponse-v0 on a model that fit wrote"))
        tasks.append(("FILE.py:NAME", "any", "a Task or a World class of your own"))
        agents = [(name, ", ".join(agent.tracks), agent.summary) for name, agent in AGENTS.items()]
        agents += [(name, "installed", target) for name, target in installed_agents().items()]
        suites = ["suites"]
        for name, parts in SUITES.items():
            for part in parts:
                text = f"{', '.join(part.agents)}; on {', '.join(map(str, part.tasks))}"
                indents: dict[str, Any] = {
                    "initial_indent": f"{name:21}",
                    "subsequent_indent": " " * 21,
                }
                text = f"{part.seeds} seeds of {text}"
                suites.append(textwrap.fill(text, 100, break_on_hyphens=False, **indents))
                name = ""
        print(
            text_table(("task", "track", "world and budget"), tasks),
            text_table(("agent", "tracks", "what it shows"), agents),
            "\n".join(suites),
            sep="\n\n",
        )
        return 0
