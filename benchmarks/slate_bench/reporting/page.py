"""The leaderboard as one HTML file that needs nothing else."""

import base64
import io

import jinja2
import matplotlib
from matplotlib.figure import Figure

import slate_env
from slate_bench.reporting import cells, figures
from slate_bench.reporting.leaderboard import Leaderboard
from slate_bench.reporting.sweeps import sweeps_of
from slate_bench.tasks.named import describe


def page(leaderboard: Leaderboard) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("slate_bench.reporting", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"data_uri": _data_uri}
    rows = [row for board in leaderboard.boards for row in board.rows]
    return templates.get_template("page.html").render(
        leaderboard=leaderboard,
        cells=cells,
        meanings=cells.meanings(leaderboard),
        describe=describe,
        sweeps=sweeps_of(leaderboard),
        figures=figures,
        colours=figures.colours(leaderboard),
        own={row.agent for row in rows if not row.reference}
        if any(r.reference for r in rows)
        else (),
        processors=sorted({r.machine.get("cpu", "unknown") for row in rows for r in row.results}),
        version=slate_env.__version__,
    )


def _data_uri(figure: Figure) -> str:
    with matplotlib.rc_context({"svg.hashsalt": "slate"}):  # the same results give the same bytes
        figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
