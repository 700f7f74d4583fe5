"""Small model-written files in the official layouts."""

import json
from pathlib import Path

ENCODERS = Path(__file__).with_name("encoders")
STORED = Path(__file__).with_name("stored")
STORY = "Nora built a raft in May.  She didn't sail it until the well-known “Reed Fair”."
TINY_SCAN = {
    "model.encoder": ENCODERS / "bert",
    "model.kept_tokens": 24,
    "model.training_tokens": 24,
    "model.question_tokens": 32,
    "model.history_tokens": 32,
    "model.memory_width": 4,
}


def reply(number, text, rationale=None):
    start = STORY.index(rationale) if rationale else -1
    end = start + len(rationale) if rationale else -1
    return {"turn_id": number, "input_text": text, "span_start": start, "span_end": end}


def coqa_file():
    questions = "What did Nora build?", "Did she sail it at once?", "Who helped?"
    story = {
        "source": "mctest",
        "id": "raft",
        "story": STORY,
        "questions": [{"turn_id": n, "input_text": q} for n, q in enumerate(questions, 1)],
        "answers": [
            reply(1, "a raft", "Nora built a raft"),
            reply(2, "No.", "She didn't sail it"),
            reply(3, "unknown"),
        ],
        "additional_answers": {
            "0": [reply(1, "raft in May", "a raft in May"), reply(2, "no"), reply(3, "nobody")]
        },
    }
    return {"version": "1.0", "data": [story, {**story, "id": "fair", "source": "reddit"}]}


def span(text):
    return {"text": text, "answer_start": f"{STORY} CANNOTANSWER".index(text)}


def quac_file():
    def question(number, text, answers, yesno):
        return {
            "id": f"C_raft_q#{number}",
            "question": text,
            "orig_answer": span(answers[0]),
            "answers": [span(answer) for answer in answers],
            "yesno": yesno,
            "followup": "m",
        }

    questions = [
        question(0, "What did Nora build?", ["a raft", "built a raft"], "x"),
        question(1, "Did she sail it?", ["She didn't sail it"], "n"),
        question(2, "Who helped?", ["CANNOTANSWER", "Nora"], "x"),
    ]
    dialog = {"id": "C_raft", "context": f"{STORY} CANNOTANSWER", "qas": questions}
    return {"data": [{"title": "Nora", "paragraphs": [dialog]}]}


def own_file():
    """Conversations in the project's layout. The second is long enough for several windows."""
    questions = [turn["input_text"] for turn in coqa_file()["data"][0]["questions"]]
    answers = ["a raft", "raft in May"], "no", "unknown"
    turns = [{"question": q, "answer": a} for q, a in zip(questions, answers, strict=True)]
    more = [{"question": "When?", "answer": "May"}, {"question": "Where?", "answer": "Reed Fair"}]
    return [
        {"id": "raft", "passage": STORY, "turns": turns},
        {"id": 7, "passage": f"It rained 🌧️ in April. {STORY} {STORY}", "turns": more + turns},
    ]


def bert_type(encoder=ENCODERS / "bert", **settings):
    from grmr_jax.runs.config import defaults
    from grmr_jax.runs.reader_types import to_train

    changes = {f"model.{key}": value for key, value in settings.items()}
    return to_train(defaults("bert").updated({"model.encoder": encoder, **changes}))


def saved_lines(path, records):
    path.write_text("".join(json.dumps(each) + "\n" for each in records), encoding="utf-8")
    return str(path)


def saved(path, value):
    path.write_text(json.dumps(value), encoding="utf-8")
    return str(path)
