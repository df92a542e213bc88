"""Keeping a folder to one process, on any file system and from any node."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import filelock

from inversion.core.errors import InversionError

_FLOCK_FILE = ".lock"
_LEASE_FILE = ".lock-lease"
_LEASE_SECONDS = 15.0  # without renewal, after which the holder counts as dead


@contextmanager
def lock_folder(folder: Path) -> Iterator[Callable[[], None]]:
    """Make the folder and hold it, or refuse if a live process does. A folder that is left empty is removed.

    `flock` answers at once, but cluster file systems may lack it or keep it to one node. So the holder also renews a
    lease, which is taken over when it lapses. A holder that was only suspended can lose it that way: before writing,
    call the function that is yielded, which stops it if so.
    """
    lease = filelock.SoftFileLease(
        folder / _LEASE_FILE, lease_duration=_LEASE_SECONDS, heartbeat_interval=_LEASE_SECONDS / 8
    )
    with ExitStack() as held:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            _try_flock(folder / _FLOCK_FILE, held)
            lease.acquire(timeout=1.25 * _LEASE_SECONDS)
        except filelock.Timeout:
            raise InversionError(f"{folder}: another run is using this folder") from None
        except OSError as error:
            raise InversionError(f"{folder}: cannot be written: {error.strerror}") from None

        def require_held() -> None:
            # A renewal that failed says only that the file system was slow.
            if lease.compromise and lease.compromise.reason != "refresh-failed":
                raise InversionError(f"{folder}: was deleted, or taken over by another run while this one was paused")

        try:
            yield require_held
        finally:
            lease.release()
            with suppress(OSError):
                if all(path.name == _FLOCK_FILE for path in folder.iterdir()):
                    (folder / _FLOCK_FILE).unlink(missing_ok=True)
                    folder.rmdir()


def _try_flock(path: Path, held: ExitStack) -> None:
    try:
        held.enter_context(filelock.FileLock(path, fallback_to_soft=False).acquire(timeout=0))
    except filelock.Timeout:
        raise
    except OSError:
        pass  # the file system has no flock; any other fault stops the lease too
