"""Output paths: checked before any work starts, and then written whole or not at all."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from gpuap.cli.wording import listing

TABLES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".xlsx")
PICTURES = (".png", ".svg", ".pdf")


def format_of(path: str, formats: Sequence[str]) -> str:
    for ending in formats:
        if path.lower().endswith(ending):
            return ending
    raise ValueError(
        f"Cannot tell how to write {path}. End its name in {listing(formats, or_=True)}."
    )


def check_outputs(outputs: Sequence[tuple[str, Sequence[str]]], inputs: Sequence[str]) -> None:
    """Refuse any (path, formats) that cannot be written, or that names an input or another."""
    seen = set()
    for path, formats in outputs:
        target = Path(path).resolve()
        if target.exists() and any(_is_input(target, source) for source in inputs):
            raise ValueError(f"The output {path} would replace an input. Choose another name.")
        format_of(path, formats)
        if target in seen:
            raise ValueError(f"{path} is named for two outputs. Give each a name of its own.")
        seen.add(target)
        if not target.parent.is_dir():
            raise ValueError(f"Cannot write {path}: there is no folder {Path(path).parent}.")
        if target.exists() and not target.is_file():
            raise ValueError(f"Cannot write {path}: it is a folder or a device. Name a file.")
        with _draft(target, path):
            if target.exists():
                target.open("r+b").close()  # fails if read-only, or held open by Excel


@contextmanager
def replacing(path: str) -> Iterator[Path]:
    """A temporary file that takes the place of `path` if the block succeeds."""
    target = Path(path).resolve()
    with _draft(target, path) as draft:
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        draft.replace(target)


@contextmanager
def _draft(target: Path, shown: str) -> Iterator[Path]:
    draft = target.with_name(f".gpuap-{secrets.token_hex(8)}.tmp")
    try:
        draft.touch(exist_ok=False)
        yield draft
    except OSError as error:
        raise ValueError(f"Cannot write {shown}: {error.strerror or error}.") from None
    finally:
        with suppress(OSError):
            draft.unlink()


def _is_input(target: Path, source: str) -> bool:
    try:
        return os.path.samestat(
            target.stat(), os.stat(sys.stdin.fileno() if source == "-" else source)
        )
    except OSError:  # a missing input is reported when it is read
        return False
