"""GRMR under the readers' contract."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import nnx
from jax.typing import DTypeLike

from grmr_jax import limits
from grmr_jax.data.conversations import Answer, Dataset, Predictions, Turn, own_answers
from grmr_jax.data.layouts import LAYOUTS
from grmr_jax.layers.birnn import Loop, has_kernel
from grmr_jax.layers.shortlist import Decoding
from grmr_jax.readers.contract import BundleNotes, Features, InputSize, ReaderType, Role
from grmr_jax.readers.dialog import Compile
from grmr_jax.readers.examples import Example, input_bytes
from grmr_jax.readers.figures import Figures
from grmr_jax.readers.graphs import Graphs
from grmr_jax.readers.grmr import bundle
from grmr_jax.readers.grmr.config import FeatureSpec, GrmrConfig
from grmr_jax.readers.grmr.context import Aligner
from grmr_jax.readers.grmr.dialog import GrmrResponder
from grmr_jax.readers.grmr.features import open_features, prepare
from grmr_jax.readers.grmr.featuriser import Featuriser, GrmrExample
from grmr_jax.readers.grmr.graphs import grmr_graphs
from grmr_jax.readers.grmr.model import Grmr
from grmr_jax.readers.grmr.stand_in import stand_in_examples
from grmr_jax.readers.registry import register
from grmr_jax.readers.traces import trace_figures, traces_of
from grmr_jax.text import pipelines, vectors
from grmr_jax.text.config import FeatureConfig
from grmr_jax.text.coverage import Coverage

MAX_UNROLL = 128  # More would only take longer to compile.
ACCELERATOR_UNROLL = 8  # There, each pass of a loop costs a launch.


@register
class GrmrType(ReaderType):
    CONFIG, SPEC = GrmrConfig, FeatureSpec
    config: GrmrConfig

    def featurise(self, dataset: Dataset) -> Features:
        examples = self._featuriser.examples(dataset.with_turns())
        return self._features(dataset, self._featuriser.spec, examples)

    def open(self, source: Dataset | Path) -> Features:
        folder = prepare(source, self.features) if isinstance(source, Dataset) else source
        return self._features(*open_features(folder))._replace(folder=folder)

    def stand_in(self, dataset: Dataset) -> Features:
        return self._features(dataset, *stand_in_examples(dataset.with_turns(), self.features))

    def examples(self, features: Sequence[Features]) -> list[Example]:
        return self._examples(features, hears_gold=self.config.feedback == "gold")

    def rounds(
        self, features: Sequence[Features], answer_to: Callable[[Turn], Answer], decoding: Decoding
    ) -> Iterator[list[Example]]:
        """One will do, since the scan hears its own answers."""
        yield self._examples(features, hears_gold=False)

    def build(
        self, spec: Any, *, dialog_acts: bool, dtype: DTypeLike, platform: str, rngs: nnx.Rngs
    ) -> Grmr:
        memory = None if platform == "cpu" else _device_memory()
        return Grmr(
            self.config,
            spec,
            dialog_acts=dialog_acts,
            dtype=dtype,
            loop=self._loop(platform, dtype),
            accelerator_bytes=memory,
            rngs=rngs,
        )

    def responder(self, compile: Compile, decoding: Decoding) -> GrmrResponder:
        parts = self._featuriser, self._aligner, compile, decoding.max_tokens
        return GrmrResponder(*parts, hears=self.config.feedback != "none")

    def graphs(self, model: Grmr, features: Features, decoding: Decoding) -> Graphs:
        return grmr_graphs(model, self._examples([features], hears_gold=False))

    def check_sources(self) -> None:
        pipelines.fingerprint(self.features.spacy)
        vectors.fingerprint(self.features.vectors)

    def check_passage(self, passage: str, what: str) -> None:
        limits.GRMR_PASSAGE.check(len(passage), what)
        # spaCy's time grows with the square of the length of a run of punctuation.
        marks = re.findall(r"[^\w\s]+", passage.replace("_", "-"))
        limits.GRMR_MARKS.check(max(map(len, marks), default=0), what)
        if len(passage.encode()) > limits.GRMR_TOKENS.most // 2:  # No shorter one has too many.
            limits.GRMR_TOKENS.check(self._featuriser.tokenizer.count(passage), what)
            if self.encoder:
                limits.GRMR_TOKENS.check(len(self.encoder.tokenizer.phrase(passage)), what)

    def role(self, weight: str, spec: FeatureSpec) -> Role:
        if spec.encoder and weight.startswith("encoder."):
            role = super().role(weight, spec)
            rate = role.rate * self.config.encoder_rate
            return role._replace(rate=rate, origin=spec.encoder.weights)
        if tags := {"pos.embedding": spec.pos_tags, "ner.embedding": spec.ner_tags}.get(weight):
            return Role(rows={tag: row for row, tag in enumerate(tags)})
        if weight.startswith("rule."):
            is_gate = ".passage_gate." in weight or ".question_gate." in weight
            return Role(rate=self.config.gate_rate if is_gate else 1.0)
        return Role(is_large_kernel="_rnn.kernels." in weight)

    def write_bundle(self, folder: Path) -> BundleNotes:
        return bundle.write(self.config, self.features, folder)

    @classmethod
    def read_bundle(
        cls, features: FeatureConfig, pipeline: str | None, verified: Callable[[str], Path]
    ) -> dict[str, Any]:
        return bundle.read(features, pipeline, verified)

    def figures(self, model: Grmr, features: Features, predictions: Predictions) -> Figures:
        names = (each.id for each in features.dataset.with_turns())
        examples = self.examples([features])
        drawn = map(trace_figures, examples, traces_of(model, examples))
        return Figures(by_conversation=dict(zip(names, drawn, strict=True)))

    @classmethod
    def input_sizes(cls, dataset: Dataset, encoder: str) -> Iterator[InputSize]:
        featuriser = Featuriser(FeatureConfig(spacy="blank:en", vectors="random:300"))
        examples = featuriser.examples(dataset.with_turns())
        tokens = sum(len(each.offsets) + len(each.columns.question_words) for each in examples)
        yield InputSize("GRMR's memory", sum(map(input_bytes, examples)), tokens)

    @cached_property
    def _featuriser(self) -> Featuriser:
        return Featuriser(self.features)

    @cached_property
    def _aligner(self) -> Aligner | None:
        if not (encoder := self.encoder):
            return None
        return Aligner(encoder.tokenizer, self.config.known_positions(encoder.spec.architecture))

    def _loop(self, platform: str, dtype: DTypeLike) -> Loop:
        if isinstance(unroll := self.config.unroll, int):
            return min(unroll, MAX_UNROLL)
        if unroll == "kernel" and has_kernel(platform, dtype, self.config.hidden):
            return unroll
        return 1 if platform == "cpu" else ACCELERATOR_UNROLL

    def _features(
        self, dataset: Dataset, spec: FeatureSpec, examples: list[GrmrExample]
    ) -> Features:
        def coverage() -> Iterator[Coverage]:
            known = np.asarray(examples[0].table.any(axis=1))  # They all share the table.
            return (Coverage(each.offsets, known[each.columns.words]) for each in examples)

        # Words and marks are counted, of which spaCy seldom finds more.
        lengths = (len(re.findall(r"\w+|\S", text)) for text in own_answers(dataset))
        longest = max([LAYOUTS[dataset.layout].MAX_ANSWER_TOKENS, *lengths])
        # The cache's features serve any encoder, so their spec lacks it.
        spec = spec.model_copy(update={"encoder": self.encoder and self.encoder.spec})
        return Features(dataset, spec, examples, longest, coverage)

    def _examples(self, features: Sequence[Features], *, hears_gold: bool) -> list[Example]:
        chosen = partial(replace, hears_gold=hears_gold, aligner=self._aligner)
        return [chosen(example) for part in features for example in part.conversations]


def _device_memory() -> int:
    return (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", 0)
