"""The model-written conversation on which an export checks itself."""

from grmr_jax.data.conversations import Answer, Conversation, Dataset, Turn

_PASSAGE = (
    "Ines keeps bees on a roof in Porto. She sold forty jars of honey in June, "
    "and gave the rest to her brother Rui, who bakes with it."
)
_ANSWERS = {
    "Where does Ines keep bees?": "on a roof in Porto",
    "How many jars did she sell?": "forty",
    "And who got the rest?": "her brother Rui",
}
_TURNS = (Turn(question, question, Answer(text), (text,)) for question, text in _ANSWERS.items())
CONVERSATION = Conversation("sample", _PASSAGE, tuple(_TURNS))
DATASET = Dataset("jsonl", (CONVERSATION,))
