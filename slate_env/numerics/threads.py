"""Computing on one thread, so that the numbers do not depend on how many cores there are."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """If PyTorch is loaded. With more, it also hangs in a process that was forked after its use."""
    with ExitStack() as undo:
        if torch := sys.modules.get("torch"):
            undo.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        yield
