from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from tyro.conf import Positional, arg

from slate_bench.commands.options import OutFile, require_writable
from slate_bench.commands.tables import Column, VisitOptions, print_account
from slate_env.embedding.settings import SkipGram
from slate_env.numerics.checks import one_of


@dataclass(frozen=True, kw_only=True)
class Embed(VisitOptions):
    """Learn a vector for each item from visits, by skip-gram."""

    out: OutFile = Path("items.safetensors")
    """The vectors to write, for similar and for run --features."""
    market: Column = None
    """The column of each item's market or category."""
    shown: Annotated[Path | None, arg(metavar="LOGS")] = None
    """Logs from import-slates. Items passed over above a click become its negatives."""
    map: Annotated[Path | None, arg(metavar="FILE.png")] = None
    """Also draw the most clicked items in two dimensions, as PNG, SVG or PDF."""
    skip_gram: Annotated[SkipGram, arg(name="")] = field(default_factory=SkipGram)

    def __call__(self) -> int:
        from slate_bench.terminal import printable, progress_bar
        from slate_env import Logs
        from slate_env.embedding.skip_gram import embed
        from slate_env.importing.table import Account
        from slate_env.importing.visits import read_visits

        require_writable(self.out, ".safetensors", self.clicks, self.buys, self.shown)
        if self.map:
            one_of("the suffix of --map", self.map.suffix.lower(), (".png", ".svg", ".pdf"))
            require_writable(self.map, ".png", self.out, self.clicks, self.buys, self.shown)
        shown, account = Logs.load(self.shown) if self.shown else None, Account()
        visits = read_visits(self.clicks, self.buys, self.reading(), account, markets=True)
        with progress_bar("Embedding") as advance:
            vectors = embed(visits, self.skip_gram, shown, advance)
        vectors.save(self.out)
        count, dimensions = vectors.vectors.shape
        account.add("dropped: items never clicked beside another", len(visits.item_ids) - count)
        print_account(account)
        print(printable(f"{self.out} holds {count:,} items in {dimensions} dimensions"))
        if self.map:
            from slate_bench.reporting.figures import save
            from slate_bench.reporting.item_map import item_map

            save(item_map(vectors, visits), self.map)
        return 0


@dataclass(frozen=True)
class Similar:
    """Print the items that are nearest to one, with their cosines."""

    file: Annotated[Positional[Path], arg(metavar="FILE")]
    """What embed wrote."""
    item: Annotated[Positional[str], arg(metavar="ITEM")]
    """Its id in the clicks."""
    top: Annotated[int, arg(metavar="N")] = 10
    """How many."""

    def __call__(self) -> int:
        from slate_bench.terminal import printable
        from slate_env.embedding.vectors import ItemVectors

        for item, cosine in ItemVectors.load(self.file).similar(self.item, self.top):
            print(f"{printable(item)}\t{cosine:.3f}")
        return 0
