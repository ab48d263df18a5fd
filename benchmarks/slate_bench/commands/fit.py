from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from tyro.conf import Positional, arg

from slate_bench.commands.options import LimitOptions, OutFile, require_writable

ClickModelName = Literal["independent", "position", "cascade", "dcm", "dbn", "ubm", "choice"]


@dataclass(frozen=True, kw_only=True)
class Fit(LimitOptions):
    """Fit a world to logs, and say how far it can be trusted."""

    logs: Annotated[Positional[Path], arg(metavar="LOGS")]
    """What import-slates, import-sessions or Logs.save wrote."""
    out: OutFile = Path("model.safetensors")
    """The model to write, for SlateResponse-v0 and run --task. NAME.traffic.png goes beside it."""
    model: Literal["context", "paper"] = "context"
    """paper is the List-CVAE paper's softmax over all 2^k responses."""
    click_model: ClickModelName | None = None
    """How users go down a slate. By default, the one that explains held-out responses best."""
    test: Annotated[Path | None, arg(metavar="LOGS")] = None
    """Other logs to score the model on. They are matched by their own ids."""
    steps: Annotated[int | None, arg(metavar="N")] = None
    """Take just this many steps of gradient descent, and keep the best. By default, stop early."""
    skip_exploit_check: bool = False
    """It takes half of the time."""
    seed: Annotated[int, arg(metavar="N")] = 0
    """Fixes the held-out visits and the first weights."""
    device: str = "cpu"
    """Where the network trains, such as cuda."""
    format: Literal["table", "json"] = "table"
    """json gives the same figures to scripts."""

    def __call__(self) -> int:
        import json

        from slate_bench.evaluation.repeatable import repeatable
        from slate_bench.execution.machine import require_device
        from slate_bench.terminal import printable, progress_bar
        from slate_env import Logs

        require_writable(self.out, ".safetensors", self.logs, self.test)
        require_device(self.device)
        logs = Logs.load(self.logs)
        test = None if self.test is None else Logs.load(self.test)
        from slate_bench.reporting.fit_report import fit_report
        from slate_bench.reporting.traffic import save_traffic_picture
        from slate_env.fitting.world import fit_world

        with progress_bar("Fitting") as advance, repeatable(0):
            fit = fit_world(
                logs,
                self.model,
                click_model=self.click_model,
                test=test,
                steps=self.steps,
                **self.limits(),
                exploit_check=not self.skip_exploit_check,
                seed=self.seed,
                device=self.device,
                advance=advance,
            )
        fit.model.save(self.out)
        picture = self.out.with_suffix(".traffic.png")
        save_traffic_picture(fit.real, fit.simulated, picture)
        if self.format == "json":
            print(json.dumps(fit.figures(), indent=2))
        else:
            text = fit_report(fit, self.repeats_rule(fit.model.repeats), logs.times is not None)
            print(
                text,
                printable(f"The model is in {self.out}, and a picture of its traffic in {picture}"),
                sep="\n\n",
            )
        return 0
