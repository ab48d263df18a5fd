"""`slate-bench`: read the command line, and turn errors into messages."""

import io
import itertools
import os
import re
import sys
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import redirect_stderr

from slate_bench.errors import AgentError, UsageError
from slate_bench.terminal import defused
from slate_env import __version__
from slate_env.lazy import MissingExtraError, naming_the_extra


def main() -> int:
    """Exit with 1 if an agent or a check failed, and with 2 for a mistake in the command."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        with naming_the_extra():
            status = _parse()()
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # the reader, such as head, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except AgentError as error:
        return _fail(f"your code could not be loaded: {error.cause}", 1, error.traceback)
    except (ValueError, OSError, MissingExtraError) as error:
        return _fail(str(error), 2)
    except CancelledError:
        return _fail("the cluster was lost: run the same command to go on", 2)
    except MemoryError as error:
        return _fail(f"out of memory. {error}", 2)
    except KeyboardInterrupt:
        return _fail("interrupted; finished runs are kept, and the same command goes on", 130)


def _parse() -> Callable[[], int]:
    if sys.argv[1:] == ["--version"]:
        print(f"slate-bench {__version__}")
        return int
    import tyro

    from slate_bench.commands import (
        check,
        embed,
        figures,
        fit,
        importing,
        listing,
        recommend,
        report,
        run,
        speed,
        study,
        tune,
    )

    commands: dict[str, Callable[..., Callable[[], int]]] = {
        "list": listing.List,
        "run": run.Run,
        "report": report.Report,
        "tune": tune.Tune,
        "import-slates": importing.ImportSlates,
        "import-sessions": importing.ImportSessions,
        "fit": fit.Fit,
        "embed": embed.Embed,
        "similar": embed.Similar,
        "recommend": recommend.Recommend,
        "check": check.Check,
        "figures": figures.Figures,
        "speed": speed.Speed,
        "study": study.Study,
    }
    try:
        with redirect_stderr(complaint := io.StringIO()):
            command: Callable[[], int] = tyro.extras.subcommand_cli_from_dict(
                commands,
                prog="slate-bench",
                description="Benchmark agents for slate recommendation.",
                args=sys.argv[1:] or ["--help"],
                config=(
                    tyro.conf.UseAppendAction,
                    tyro.conf.FlagCreatePairsOff,
                    tyro.conf.DisallowNone,
                ),
            )
    except SystemExit as stop:
        if not stop.code:
            raise
        asked = f" {sys.argv[1]}" * (sys.argv[1] in commands)
        raise UsageError(f"{_gist(complaint.getvalue())}; see slate-bench{asked} --help") from None
    return command


def _gist(box: str) -> str:
    """The first paragraph inside the box that tyro draws around its complaint."""
    lines = re.sub(r"\x1b\[[\d;]*m|[─-╿]|\(applied to .*?\)", "", box).splitlines()[1:]
    return " ".join(itertools.takewhile(bool, map(str.strip, lines))).removesuffix(".")


def _fail(message: str, status: int, traceback: str = "") -> int:
    print(defused(f"{traceback}slate-bench: {' '.join(message.split())}"), file=sys.stderr)
    return status


if __name__ == "__main__":
    sys.exit(main())
