"""How much room each way of giving a history takes: as stored text, and as a model's input."""

import json
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import jax

from grmr_jax.data.conversations import Conversation, Dataset, Turn
from grmr_jax.locations import is_url, on_disk
from grmr_jax.progress import progress
from grmr_jax.readers.bert.config import BertConfig
from grmr_jax.readers.bert.history.methods import METHODS, chosen_methods
from grmr_jax.readers.bert.windows import Transcript
from grmr_jax.readers.examples import Example
from grmr_jax.readers.grmr.featuriser import Featuriser
from grmr_jax.text import encoders
from grmr_jax.text.config import FeatureConfig

CONTEXTS = 1, 2, 3


class Size(NamedTuple):
    form: str
    bytes: int
    tokens: int | None = None  # Of the passage and the question, as often as they are encoded.


def stored_sizes(dataset: Dataset, source: str) -> list[Size]:
    """GRMR's Table 3. Its 0-ctx is the file as it came, with all its spaces and other fields."""
    conversations = dataset.conversations
    whole = (
        {"passage": each.passage, "turns": list(map(_pair, each.turns))} for each in conversations
    )
    is_file = not is_url(source) and on_disk(source).is_file()
    sizes = [Size("0-ctx, the file", on_disk(source).stat().st_size)] if is_file else []
    sizes.append(Size("0-ctx, bare text", _json_bytes(whole)))
    for count in CONTEXTS:
        records = (record for each in conversations for record in _by_question(each, count))
        sizes.append(Size(f"{count}-ctx", _json_bytes(records)))
    return sizes


def input_sizes(dataset: Dataset, encoder: str) -> list[Size]:
    """Without padding of the passage. GRMR's words are 300 floats each, and BERT's are numbers."""
    conversations = dataset.with_turns()
    examples = Featuriser(FeatureConfig(spacy="blank:en", vectors="random:300")).examples(
        conversations
    )
    tokens = sum(len(each.offsets) + len(each.columns.question_words) for each in examples)
    sizes = [Size("GRMR's memory", sum(map(_input_bytes, examples)), tokens)]

    tokenizer = encoders.read_tokenizer(encoders.locate(encoder, weights=False))
    passages = tokenizer.passages([each.passage for each in conversations])
    for name in progress(METHODS, "Measuring", "methods", leave=False):
        config, total, tokens = BertConfig(history=(name,)), 0, 0
        methods = chosen_methods(config, tokenizer)
        for conversation, passage in zip(conversations, passages, strict=True):
            for windows in Transcript(
                conversation, passage, config, tokenizer, methods
            ).with_gold_history():
                total += sum(map(_input_bytes, windows))
                tokens += sum(window.shape.tokens for window in windows)
        sizes.append(Size(f"BERT, {name}", total, tokens))
    return sizes


def _pair(turn: Turn) -> dict[str, str]:
    assert turn.answer
    return {"question": turn.question, "answer": turn.answer.text}


def _by_question(conversation: Conversation, count: int) -> Iterator[dict[str, object]]:
    for number, turn in enumerate(conversation.turns):
        earlier = conversation.turns[:number][-count:]
        yield {"passage": conversation.passage, "history": list(map(_pair, earlier)), **_pair(turn)}


def _json_bytes(records: Iterable[object]) -> int:
    return sum(len(json.dumps(each, ensure_ascii=False).encode()) + 1 for each in records)


def _input_bytes(example: Example) -> int:
    return sum(leaf.nbytes for leaf in jax.tree.leaves(example.inputs(example.shape)))
