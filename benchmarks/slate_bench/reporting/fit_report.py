"""What `fit` prints."""

from slate_bench.terminal import decimals_for, significant, text_table
from slate_env.fitting.evaluation import Evaluation
from slate_env.fitting.world import Fit

_SHOWN = 10  # columns of the traffic; the picture and the JSON have all


def fit_report(fit: Fit, repeats_rule: str, has_times: bool) -> str:
    model, (training, validation, test) = fit.model, fit.sizes
    which = ", the latest" * has_times
    lines = [
        f"Slates: {training:,} to train on, {validation:,} to stop early by, "
        f"{test:,} held out{which}.\n",
        _evaluation(fit, "held out"),
        "",
    ]
    if fit.click_models:
        rows = [
            (
                name,
                f"{own.log_likelihood:.4f}",
                f"{own.perplexity:.4f}",
                "used" * (name == model.click_model),
            )
            for name, own in fit.click_models.items()
        ]
        headings = "click model, by id alone", "log-likelihood", "perplexity", ""
        lines += [text_table(headings, rows, (1, 2)), ""]
    if model.parts:
        lines.append(f"The scores are made of: {'; '.join(model.parts)}.")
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
    if fit.exploit and model.can_rank:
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
    if other := fit.other_logs:
        lines += [
            f"\nThe test logs have {other.slates:,} slates. Items that are new to the model fill "
            f"{other.new_items:.1%} of their positions, "
            f"and {other.new_users:.1%} went to new users.\n",
            _evaluation(other, "test logs"),
        ]
    return "\n".join([*lines, f"\nVerdict: {model.verdict}"])


def _evaluation(found: Evaluation, title: str) -> str:
    lead, error = found.lead
    decimals = max(decimals_for(own.log_loss, 3) for own in found.measures.values()) + 1
    rows = [
        (
            name,
            f"{own.log_loss:.{decimals}f}",
            "–" if own.auc is None else f"{own.auc:.3f}",
            significant(own.calibration),
            significant(own.predicted),
            f"{own.perplexity:.4f}",
        )
        for name, own in found.measures.items()
    ]
    rows.append(("observed", "", "", "", significant(found.observed), ""))
    headings = title, "log-loss", "AUC", "calibration error", "responses a slate", "perplexity"
    standing = "ahead of" if lead > 2 * error else "behind" if lead < -2 * error else "level with"
    return (
        f"{text_table(headings, rows, range(1, 6))}\n\nThe model is {standing} the better table. "
        f"Its lead in log-loss is {lead:+z.{decimals}f} ± {2 * error:.{decimals}f}."
        f"\n\n{_traffic(found)}"
    )


def _traffic(found: Evaluation) -> str:
    """A column is a number of clicks, or a position."""
    width = min(len(found.real.clicks_a_slate), _SHOWN + 1)
    titles, rows = ("with this many clicks", "with a click here", "with the last click here"), []
    for title, real, simulated in zip(titles, found.real[:3], found.simulated[:3], strict=True):
        blank = [""] * (title != titles[0])
        for label, source, shares in ((title, "real", real), ("", "simulated", simulated)):
            rows.append([label, source, *[*blank, *(f"{100 * s:.1f}" for s in shares)][:width]])
    return text_table(["% of slates", "", *map(str, range(width))], rows, range(2, width + 2))
