"""An export's folder: drafted beside its place, checked, and only then moved there."""

import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from grmr_jax import cache
from grmr_jax.errors import UserError
from grmr_jax.export import bundling
from grmr_jax.export.graphs import Runtime, write_graphs
from grmr_jax.runs import bundle
from grmr_jax.runs.trained import Trained

_PLAIN = {"model.precision": "float32"}


def export(model: str, out: Path, form: str, changes: Mapping[str, Any]) -> str:
    """Write `model` to `out`, and say what was checked."""
    out, runtime = out.resolve(), None if form == "bundle" else _runtime(form)
    _require_replaceable(out)
    trained, findings = Trained(model, changes), []
    with _replacing_folder(out) as draft:
        header = bundling.write(trained, draft)
        if runtime:
            rolled = {"model.unroll": 1} if trained.config.model.reader == "grmr" else {}
            plain = Trained(model, {**changes, **_PLAIN, **rolled})
            if plain.fingerprint != trained.fingerprint:
                raise UserError(f"{model} got new weights during the export. Repeat the command.")
            worst = write_graphs(plain, runtime, draft)
            findings.append(f"The graphs' logits are within {worst:.0e} of the model's in float32.")
        bundling.seal(header, draft)
        bundling.check(trained, draft)
    return "\n".join(
        [f"Exported step {trained.step} to {out}. It answers as the model does.", *findings]
    )


def _runtime(form: str) -> Runtime:
    try:
        return import_module(f"grmr_jax.export.{form}")
    except ModuleNotFoundError as error:
        raise UserError(
            f"--format {form} needs {error.name}. Install it with: pip install 'grmr-jax[{form}]'"
        ) from error


def _require_replaceable(out: Path) -> None:
    if not out.exists():
        return
    if not out.is_dir():
        raise UserError(f"{out} is a file. Choose a new folder for --out.")
    own = set[str]()
    if (out / bundle.HEADER).is_file():
        sums = bundle.Bundle(out).header.files
        own = {bundle.HEADER, bundle.VECTORS, *sums}
        for file in out / bundling.CARD, out / bundle.CONFIG:
            if file.is_file() and cache.sha256(file) != sums.get(file.name):
                raise UserError(
                    f"{file} was edited. Move it away, or choose a new folder for --out."
                )
    names = (path.relative_to(out).as_posix() for path in out.rglob("*"))
    if other := next((name for name in names if name not in own), None):
        raise UserError(
            f"{out} holds {other}, which is no part of an export. Choose a new folder for --out."
        )


@contextmanager
def _replacing_folder(out: Path) -> Iterator[Path]:
    draft, old = (out.with_name(f".{out.name}.{uuid.uuid4().hex}") for _ in range(2))
    draft.mkdir(parents=True)
    try:
        yield draft
        for file in filter(Path.is_file, draft.rglob("*")):
            with file.open("ab") as stream:  # The run may be deleted as soon as this returns.
                os.fsync(stream.fileno())
        _require_replaceable(out)
        if out.exists():
            out.rename(old)
        draft.rename(out)
    finally:
        if old.exists() and not out.exists():
            old.rename(out)
        for leftover in draft, old:
            shutil.rmtree(leftover, ignore_errors=True)
