"""The progress bar of long runs."""

from tqdm import tqdm

QUIET_SECONDS = 1.5


def progress(description: str, unit: str, total: int | None = None) -> tqdm:
    """A bar that appears only once a run has lasted a while, and clears itself."""
    return tqdm(
        desc=description,
        unit=f" {unit}",
        total=total,
        unit_scale=True,
        delay=QUIET_SECONDS,
        leave=False,
    )
