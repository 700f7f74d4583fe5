"""How much room each way of giving a history takes: as stored text, and as a model's input."""

import json
from collections.abc import Iterable, Iterator

from grmr_jax.data.conversations import Conversation, Dataset, Turn
from grmr_jax.locations import is_url, on_disk
from grmr_jax.readers import registry
from grmr_jax.readers.contract import InputSize

CONTEXTS = 1, 2, 3


def stored_sizes(dataset: Dataset, source: str) -> list[InputSize]:
    """GRMR's Table 3. Its 0-ctx is the file as it came, with all its spaces and other fields."""
    conversations = dataset.conversations
    whole = (
        {"passage": each.passage, "turns": list(map(_pair, each.turns))} for each in conversations
    )
    is_file = not is_url(source) and on_disk(source).is_file()
    sizes = [InputSize("0-ctx, the file", on_disk(source).stat().st_size)] if is_file else []
    sizes.append(InputSize("0-ctx, bare text", _json_bytes(whole)))
    for count in CONTEXTS:
        records = (record for each in conversations for record in _by_question(each, count))
        sizes.append(InputSize(f"{count}-ctx", _json_bytes(records)))
    return sizes


def input_sizes(dataset: Dataset, encoder: str) -> list[InputSize]:
    """Without padding of the passage. GRMR's words are 300 floats each, and BERT's are numbers."""
    types = map(registry.find, registry.names())
    return [size for each in types for size in each.input_sizes(dataset, encoder)]


def _pair(turn: Turn) -> dict[str, str]:
    assert turn.answer
    return {"question": turn.question, "answer": turn.answer.text}


def _by_question(conversation: Conversation, count: int) -> Iterator[dict[str, object]]:
    for number, turn in enumerate(conversation.turns):
        earlier = conversation.turns[:number][-count:]
        yield {"passage": conversation.passage, "history": list(map(_pair, earlier)), **_pair(turn)}


def _json_bytes(records: Iterable[object]) -> int:
    return sum(len(json.dumps(each, ensure_ascii=False).encode()) + 1 for each in records)
