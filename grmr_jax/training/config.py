"""The `train` section of the config. The defaults are GRMR's recipe."""

from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from grmr_jax.settings import Count, Rate, Section


class TrainConfig(Section):
    """The defaults are each paper's recipe."""

    epochs: Count | None = 30
    """Training ends after this many epochs or after `max_steps`, whichever comes first."""
    max_steps: Count | None = None
    """The most steps."""
    init_from: str | None = None
    """A run or a bundle to [start from](own-data.md#fine-tuning)."""
    base: str | None = None
    """A config to [start from](tracks.md#the-base), trained on the same data and cached."""
    seed: int = Field(default=0, ge=0, lt=2**31)
    """Decides the first weights, the order of the data and dropout."""
    batch_size: Count = 8
    """The conversations or windows in a batch, over all devices together."""
    accumulate: Count = 1
    """The parts in which a batch is run, to [save memory](accelerators.md#memory)."""
    shard_state: bool = False
    """Splits the weights and the optimiser's state over the devices."""
    shapes: Count = 8
    """The most batch shapes. With more, there is less padding but more to compile."""
    optimizer: Literal["adamax", "adamw"] = "adamax"
    """The update rule."""
    learning_rate: PositiveFloat = 0.004
    """The highest learning rate."""
    warmup: Rate = 0.0
    """The share of the steps over which the rate rises to its peak."""
    schedule: Literal["halving", "linear"] = "halving"
    """Whether the rate then halves at given epochs, or falls evenly to 0."""
    halve_after: tuple[Count, ...] = (10,)
    """The epochs after which it halves."""
    weight_decay: NonNegativeFloat = 0.0
    """Decoupled weight decay, which applies only to matrices."""
    clip_norm: PositiveFloat = 10.0
    """A gradient with a larger norm is scaled down to this."""
    average_decay: Rate = 0.0
    """Above 0, a moving average of the weights is what is evaluated."""
    dialog_act_weight: NonNegativeFloat = 1.0
    """Multiplies the losses of QuAC's `yesno` and `followup`. At 0 the model predicts neither."""
    log_every: Count = 20
    """Steps between lines of `metrics.jsonl`."""
    save_minutes: PositiveFloat = 15
    """The time between checkpoints. The end of an epoch saves too."""
    save_every: Count | None = None
    """Saves after every so many steps as well."""
    profile_step: Count | None = None
    """A step for the profiler to trace."""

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
