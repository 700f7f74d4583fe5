"""The `train` section of the config. The defaults are GRMR's recipe."""

from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from grmr_jax.settings import Rate, Settings


class TrainConfig(Settings):
    epochs: PositiveInt | None = 30
    max_steps: PositiveInt | None = None  # Training ends at whichever limit comes first.
    init_from: str | None = None  # A run or a bundle whose weights are the first ones.
    seed: int = Field(default=0, ge=0, lt=2**31)
    batch_size: PositiveInt = 8  # Over all devices.
    accumulate: PositiveInt = 1  # A batch is run in this many parts, one after another.
    shard_state: bool = False  # Split the weights and the optimiser's state over the devices.
    shapes: PositiveInt = 8  # More shapes pad less and compile longer.
    optimizer: Literal["adamax", "adamw"] = "adamax"
    learning_rate: PositiveFloat = 0.004
    warmup: Rate = 0.0  # The share of all steps over which the rate rises.
    schedule: Literal["halving", "linear"] = "halving"
    halve_after: tuple[PositiveInt, ...] = (10,)  # Epochs.
    weight_decay: NonNegativeFloat = 0.0
    clip_norm: PositiveFloat = 10.0
    average_decay: Rate = 0.0  # Above 0, a moving average of weights is used.
    log_every: PositiveInt = 20  # Steps.
    save_every: PositiveInt = 500  # Steps. The end of an epoch saves too.
    save_minutes: PositiveFloat = 15  # So does this much time without a save.
    profile_step: PositiveInt | None = None  # The step that the profiler traces.

    @model_validator(mode="after")
    def check(self) -> Self:
        if self.epochs is None and self.max_steps is None:
            raise ValueError("set epochs or max_steps, or training would never end")
        return self

    @property
    def rows_at_once(self) -> int:
        return -(-self.batch_size // self.accumulate)

    def total_steps(self, steps_per_epoch: int) -> int:
        by_epochs = self.epochs and self.epochs * steps_per_epoch
        return min(filter(None, (by_epochs, self.max_steps)))


BERT_RECIPE = TrainConfig(
    epochs=None,
    max_steps=58_000,
    batch_size=12,
    shapes=4,
    optimizer="adamw",
    learning_rate=3e-5,
    warmup=0.1,
    schedule="linear",
    weight_decay=0.01,
    clip_norm=1.0,
)
