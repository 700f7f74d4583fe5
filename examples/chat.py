"""Talk to a model from Python: python examples/chat.py MODEL"""

import sys
import tempfile
from pathlib import Path

import grmr_jax

passage = Path(__file__).with_name("passage.txt").read_text(encoding="utf-8")
reader = grmr_jax.load(sys.argv[1])

dialog = reader.start(passage)
answer = dialog.ask("Where does Ada live?", alternatives=2)
print(answer.text, answer.kind, answer.start, answer.end, f"{answer.score:.2f}")
print("Or else:", [other.text for other in answer.alternatives])

# A fork goes on by itself, so this question doesn't change who "they" are in the first dialog.
print(dialog.fork().ask("Where does Bo live?").text)

with tempfile.TemporaryDirectory() as folder:
    dialog.save(Path(folder, "ada.state"))
    later = reader.resume(Path(folder, "ada.state"))
print(later.ask("What pet do they keep?").text)

batch = [(passage, [f"Where does {name} live?", "What do they play?"]) for name in ("Bo", "Cleo")]
for answers in reader.predict(batch):
    print([answer.text for answer in answers])
