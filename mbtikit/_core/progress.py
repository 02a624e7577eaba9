"""Progress bars."""

from tqdm.auto import tqdm


def progress_bar(name: str | None, total: int, unit: str = "user") -> tqdm:
    """Return a bar that appears only if it has a name and the work takes a while."""
    return tqdm(desc=name, total=total, unit=unit, disable=not name, delay=2, mininterval=1)
