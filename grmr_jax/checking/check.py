"""All of `grmr check`: its findings, and its forecast of the run."""

import logging
import math
import platform
import time
import uuid
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import jax

from grmr_jax.checking import kernels, stand_ins
from grmr_jax.checking.finding import Finding
from grmr_jax.checking.stand_ins import Size
from grmr_jax.checking.trial import Pace, Trial
from grmr_jax.errors import UserError
from grmr_jax.layers.birnn import has_kernel
from grmr_jax.layers.transformer import fused_kernel
from grmr_jax.locations import AnyPath
from grmr_jax.modes import usual_modes
from grmr_jax.runs.config import Config
from grmr_jax.runs.folder import versions
from grmr_jax.training import footprint, hosts
from grmr_jax.training.checkpoints import Checkpoints
from grmr_jax.training.devices import Devices
from grmr_jax.training.orbax_paths import for_orbax
from grmr_jax.training.step import State

log = logging.getLogger(__name__)

FORMAT = 1
ANSWERING = 0.3  # What answering costs, as a share of training on the same, and of its compiling.
DEV_SHAPES, TRIED_SHAPES = 4, 2
MOST_CHECKPOINTS = 4  # The latest two, the best, and one that is being written.
GPU_FILES = Path("/dev/nvidia0"), Path("/dev/kfd")


@usual_modes()
def check(config: Config, workdir: AnyPath) -> dict[str, Any]:
    notes = list[str]()
    train = _sizes(config.data.train or [stand_ins.ASSUMED], notes)
    dev, test = (_sizes(names, notes) for names in (config.data.dev, config.data.test))
    if not config.data.train:
        notes.append(f"data.train is empty, so the forecast is for {stand_ins.ASSUMED}.")
    trial = Trial(config, train)
    devices = trial.model.devices
    if trial.model.reader_type.reads_ahead:
        notes.append(
            "The run reads each question only once, or finds it in the cache. The check reads it "
            "at every step, so the run will be quicker than the forecast."
        )
    if devices.platform == "cpu" and any(map(Path.exists, GPU_FILES)):
        notes.append(
            "This machine has a GPU, but JAX isn't using it. Install JAX for it, as with "
            "pip install '.[cuda]', and see that JAX_PLATFORMS and CUDA_VISIBLE_DEVICES allow it."
        )

    log.info("Training on %s in %s.", devices, devices.dtype)
    with footprint.explained():
        state, pace, trained = trial.train()
    log.info("Saving and restoring a checkpoint.")
    restored, saving, peak = _round_trip(state, trial, workdir)
    del state

    log.info("Comparing with float32 on the CPU.")
    one = Devices(1, config.model.precision, jax.local_devices()[:1])
    cpu = Devices(1, "float32", [_cpu()])
    fused = fused_kernel(one.platform, one.dtype, kernels.HEAD_WIDTH)
    is_asked = config.flat().get("model.unroll") == "kernel"
    in_use = is_asked and has_kernel(one.platform, one.dtype, config.flat()["model.hidden"])
    if is_asked and not in_use:
        notes.append(
            "model.unroll=kernel needs an H100 or H200, bfloat16 and a model.hidden of 64 or 128, "
            "so the usual loop is used."
        )
    findings = [trained, restored, *kernels.check_kernels(one, cpu, fused, lstm_kernel=in_use)]
    if (one.platform, one.dtype) != (cpu.platform, cpu.dtype):
        findings += trial.agreement(one, cpu)
    else:
        notes.append(
            "The run itself is in float32 on a CPU, so its step has nothing to differ from."
        )
    return {
        "format": FORMAT,
        "passed": hosts.highest(not all(each.passed for each in findings)) == [0],
        "devices": str(devices),
        "precision": devices.dtype.name,
        "system": platform.platform(),
        "versions": versions(),
        "settings": {key: value for key, value in config.flat().items() if _is_shareable(key)},
        "findings": [each._asdict() for each in findings],
        "step": {"unit": trial.model.reader_type.UNIT, **pace._asdict()},
        "forecast": _forecast(config, trial, pace, saving, peak, dev, test),
        "notes": notes,
    }


def _sizes(names: Sequence[str], notes: list[str]) -> list[Size]:
    absent = [name for name in names if not stand_ins.is_present(name)]
    notes += (
        f"{name} isn't here, so it is taken to be like {stand_ins.ASSUMED}." for name in absent
    )
    found = (stand_ins.ASSUMED if name in absent else name for name in names)
    return [size for name in found for size in stand_ins.sizes_of(name)]


def _round_trip(state: State, trial: Trial, workdir: AnyPath) -> tuple[Finding, float, int]:
    """With the seconds that saving took, and the peak memory until then."""
    folder, peak = workdir / hosts.as_on_first(f"check-{uuid.uuid4().hex}"), 0
    began, seconds, fault = time.perf_counter(), 0.0, ""
    try:
        with closing(Checkpoints(folder)) as checkpoints:
            checkpoints.save(1, state)
            checkpoints.wait()
            seconds, peak = time.perf_counter() - began, footprint.peak_bytes(trial.model.devices)
            if not checkpoints.resume(trial.stepper.shapes):  # It compares checksums.
                fault = "it was not found again"
    except (UserError, OSError) as error:
        fault = str(error).partition("\n")[0]
    finally:
        hosts.on_first(lambda: folder.exists() and for_orbax(folder).rmtree())
    detail = fault or f"saved in {seconds:.1f} s, and restored"
    return Finding("a checkpoint", not fault, detail), seconds, peak


def _forecast(
    config: Config,
    trial: Trial,
    pace: Pace,
    saving: float,
    peak: int,
    dev: list[Size],
    test: list[Size],
) -> dict[str, float]:
    steps = config.train.total_steps(trial.steps_per_epoch)
    epochs = math.ceil(steps / trial.steps_per_epoch)
    questions = sum(len(each.questions) for each in [*dev * epochs, *test])
    answering = ANSWERING * questions * trial.units_for_a_question * pace.seconds / pace.units
    shapes = len(trial.plan.groups) + ANSWERING * DEV_SHAPES * (bool(dev) + bool(test))
    seconds = steps * pace.mean_seconds + answering + shapes * pace.compiling_seconds
    saves = epochs + int(seconds / epochs / 60 / config.train.save_minutes) * epochs
    size = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(trial.stepper.shapes))
    return {
        "steps": steps,
        "hours": (seconds + saves * saving) / 3600,
        "disk_bytes": min(saves, MOST_CHECKPOINTS) * size,
        "peak_memory_bytes": peak + int(max(shapes - TRIED_SHAPES, 0) * pace.program_bytes),
    }


def _cpu() -> Any:
    try:
        return jax.local_devices(backend="cpu")[0]
    except RuntimeError as error:
        raise UserError("The check needs the CPU too. Add cpu to JAX_PLATFORMS.") from error


def _is_shareable(key: str) -> bool:
    """A bug report needs no names of the user's files."""
    return key.startswith(("model.", "train.")) and key != "train.init_from"
