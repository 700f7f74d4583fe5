"""The model-written conversation on which an export checks itself."""

import json

from grmr_jax.data import jsonl

_RECORD = {
    "id": "probe",
    "passage": "Ines keeps bees on a roof in Porto. She sold forty jars of honey in June, "
    "and gave the rest to her brother Rui, who bakes with it.",
    "turns": [
        {"question": "Where does Ines keep bees?", "answer": "on a roof in Porto"},
        {"question": "How many jars did she sell?", "answer": "forty"},
        {"question": "And who got the rest?", "answer": "her brother Rui"},
    ],
}
DATASET = jsonl.parse(json.dumps(_RECORD), __name__)
[CONVERSATION] = DATASET.conversations
