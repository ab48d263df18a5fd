from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from tyro.conf import Positional, arg

from slate_bench.commands.options import LimitOptions, OutFile, require_writable

if TYPE_CHECKING:
    from slate_env.fitting.world import Fit as Fitted


@dataclass(frozen=True, kw_only=True)
class Fit(LimitOptions):
    """Fit a world to logs, and say how far it can be trusted."""

    logs: Annotated[Positional[Path], arg(metavar="LOGS")]
    """What import-slates, import-sessions or Logs.save wrote."""
    out: OutFile = Path("model.safetensors")
    """The model to write, for SlateResponse-v0 and for run --task."""
    model: Literal["context", "paper"] = "context"
    """paper is the List-CVAE paper's softmax over all 2^k responses."""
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

        require_writable(self.out, ".safetensors", self.logs)
        require_device(self.device)
        logs = Logs.load(self.logs)
        from slate_env.fitting.world import fit_world

        with progress_bar("Fitting") as advance, repeatable(0):
            fit = fit_world(
                logs,
                self.model,
                steps=self.steps,
                **self.limits(),
                exploit_check=not self.skip_exploit_check,
                seed=self.seed,
                device=self.device,
                advance=advance,
            )
        fit.model.save(self.out)
        if self.format == "json":
            print(json.dumps(fit.figures(), indent=2))
        else:
            text = _text(fit, self.repeats_rule(fit.model.repeats))
            print(text, printable(f"The model is in {self.out}"), sep="\n\n")
        return 0


def _text(fit: "Fitted", repeats_rule: str) -> str:
    from slate_bench.terminal import decimals_for, significant, text_table

    model, (lead, error) = fit.model, fit.lead
    training, validation, test = fit.sizes
    decimals = max(decimals_for(found.log_loss, 3) for found in fit.measures.values()) + 1
    rows = [
        (
            name,
            f"{found.log_loss:.{decimals}f}",
            "–" if found.auc is None else f"{found.auc:.3f}",
            significant(found.calibration),
            significant(found.predicted),
        )
        for name, found in fit.measures.items()
    ]
    headings = "held out", "log-loss", "AUC", "calibration error", "responses a slate"
    standing = "ahead of" if lead > 2 * error else "behind" if lead < -2 * error else "level with"
    lines = [
        f"Slates: {training:,} to train on, {validation:,} to stop early by, {test:,} held out.\n",
        text_table(
            headings, [*rows, ("observed", "", "", "", significant(fit.observed))], range(1, 5)
        ),
        f"\nThe model is {standing} the better table. Its lead in log-loss is "
        f"{lead:+z.{decimals}f} ± {2 * error:.{decimals}f}.",
    ]
    if model.parts:
        lines.append(f"Held-out visits support: {'; '.join(model.parts)}.")
    lines.append(repeats_rule)
    if sets := model.candidates:
        lines.append(
            f"Each user responds only to the items that they were shown: {len(sets.items):,} of "
            f"{model.n_users * model.n_items:,} possible pairs."
        )
    elif model.n_users > 1 and (share := fit.pairs_shown / model.n_users / model.n_items) < 0.5:
        lines.append(
            f"Users saw {significant(100 * share, 0)}% of the items on average, and any item can "
            "be shown to them. To keep each to those that they saw, say --candidates yes."
        )
    if not fit.beats_position:
        lines.append(
            "It is not clearly ahead of position alone. These logs are too few to tell items "
            "apart, so do not rank agents in this world."
        )
    elif fit.exploit:
        claimed, confirmed, logged = map(significant, fit.exploit)
        lines.append(
            "\nExploit check, by two models fitted to disjoint halves of the visits. "
            "Responses a slate:\n"
            f"  {claimed}  for one model's best slate, by that model\n"
            f"  {confirmed}  for the same slate, by the other model\n"
            f"  {logged}  for the logged slates\n"
            "A gap between the first two is gain that agents can find in the model, and not in "
            "the data."
        )
    return "\n".join(lines)
