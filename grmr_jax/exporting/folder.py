"""An export's folder: drafted beside its place, checked, and only then moved there."""

import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from hashlib import sha256
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from grmr_jax import cache, limits, outputs
from grmr_jax.errors import UserError
from grmr_jax.exporting import bundling
from grmr_jax.exporting.graphs import Runtime, write_graphs
from grmr_jax.exporting.weights import WeightForm
from grmr_jax.files import copy, read_bytes, read_text
from grmr_jax.locations import AnyPath, Name, is_url, resolved
from grmr_jax.modes import usual_modes
from grmr_jax.runs import bundle
from grmr_jax.runs.trained import Trained

_PLAIN = {"model.precision": "float32"}


@usual_modes()
def export(
    model: Name,
    out: AnyPath,
    form: str,
    changes: Mapping[str, Any],
    weights: WeightForm,
    card: "AnyPath | None" = None,
) -> str:
    """Write `model` to `out`, and say what was checked. The file `card` ends its model card."""
    out, runtime = resolved(out), None if form == "bundle" else _runtime(form)
    _require_replaceable(out)
    remarks = read_text(card, limits.CONFIG) if card else ""
    trained, findings = Trained(model, changes), []
    with _uploading(out) if is_url(out) else _replacing_folder(Path(out)) as draft:
        header = bundling.write(trained, draft, weights, remarks)
        if runtime:
            plain = Trained(model, {**changes, **_PLAIN})
            if plain.fingerprint != trained.fingerprint:
                raise UserError(f"{model} got new weights during the export. Repeat the command.")
            worst = write_graphs(plain, runtime, draft)
            findings.append(f"The graphs' logits are within {worst:.0e} of the model's in float32.")
        bundling.seal(header, draft)
        bundling.check(trained, draft, weights)
    return "\n".join(
        [f"Exported step {trained.step} to {out}. It answers as the model does.", *findings]
    )


def _runtime(form: str) -> Runtime:
    try:
        return import_module(f"grmr_jax.exporting.{form}")
    except ModuleNotFoundError as error:
        raise UserError(
            f"--format {form} needs {error.name}. In a clone, run: pip install '.[{form}]'"
        ) from error


def _require_replaceable(out: AnyPath) -> None:
    outputs.require_outside_run(out)
    if not out.exists():
        return
    if not out.is_dir():
        raise UserError(f"{out} is a file. Choose a new folder for --out.")
    own = set[str]()
    if (out / bundle.HEADER).is_file():
        sums = bundle.read_header(out).files
        own = {bundle.HEADER, *sums, *(name.rpartition("/")[0] for name in sums)}
        for file in out / bundle.CARD, out / bundle.CONFIG:
            if file.is_file() and sha256(read_bytes(file)).hexdigest() != sums.get(file.name):
                raise UserError(
                    f"{file} was edited. Move it away, or choose a new folder for --out."
                )
    if other := next((name for name in _names(out) if name not in own), None):
        raise UserError(
            f"{out} holds {other}, which is no part of an export. Choose a new folder for --out."
        )


def _names(folder: AnyPath) -> Iterator[str]:
    for path in folder.iterdir():
        yield path.name
        if path.is_dir():
            yield from (f"{path.name}/{name}" for name in _names(path))


@contextmanager
def _uploading(out: AnyPath) -> Iterator[Path]:
    """A bucket can't rename a folder, so an earlier export is never written over there."""
    if out.exists():
        raise UserError(f"{out} exists. In a bucket, choose a new folder for --out.")
    with TemporaryDirectory() as scratch:
        yield (draft := Path(scratch))
        # The header goes last, and until then the folder is no bundle.
        for name in *cache.checksums(draft).keys() - {bundle.HEADER}, bundle.HEADER:
            copy(draft / name, out / name)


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
