"""Writes tiny random encoders, and what Hugging Face's PyTorch code computes with them.

It needs torch and transformers. The tests read what it wrote, and need neither.
"""

import string
from pathlib import Path

import torch
import transformers
from safetensors.torch import save_file
from tokenizers import Tokenizer, models, pre_tokenizers, processors

SIZES = {"vocab_size": 264, "max_position_embeddings": 66}
BERT = SIZES | {
    "hidden_size": 16,
    "intermediate_size": 24,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
}
MODELS = {
    "bert": transformers.BertForPreTraining(transformers.BertConfig(**BERT)),
    "roberta": transformers.RobertaForMaskedLM(
        transformers.RobertaConfig(**BERT, type_vocab_size=1, layer_norm_eps=1e-5)
    ),
    "distilbert": transformers.DistilBertForQuestionAnswering(
        transformers.DistilBertConfig(**SIZES, dim=16, hidden_dim=24, n_layers=2, n_heads=2)
    ),
}


def save_tokenizer(family, folder):
    """One that cuts words into single characters, or into bytes."""
    if family != "roberta":
        characters = [*string.ascii_lowercase, *string.digits]
        pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *string.punctuation, *characters]
        pieces += [f"##{character}" for character in characters]
        (folder / "vocab.txt").write_text("\n".join(pieces) + "\n")
        return
    special = ["<s>", "<pad>", "</s>"]
    pieces = [*special, *sorted(pre_tokenizers.ByteLevel.alphabet()), "Ġt"]
    tokenizer = Tokenizer(models.BPE({p: n for n, p in enumerate(pieces)}, [("Ġ", "t")]))
    tokenizer.add_special_tokens(special)
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.post_processor = processors.RobertaProcessing(
        ("</s>", 2), ("<s>", 0), add_prefix_space=False
    )
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)


torch.manual_seed(0)
torch.set_grad_enabled(False)
for family, model in MODELS.items():
    for name, weight in model.eval().named_parameters():
        weight.normal_(mean="norm.weight" in name.lower(), std=0.3)
    model.save_pretrained(folder := Path(__file__).with_name(family))
    save_tokenizer(family, folder)
    ids, segments = torch.randint(5, 264, (1, 12)), (torch.arange(12) > 4).long()[None]
    options = {"token_type_ids": segments} if family == "bert" else {}
    states = model.base_model(ids, **options).last_hidden_state
    expected = {"ids": ids[0], "segments": segments[0], "states": states[0]}
    if family == "distilbert":
        expected["start"] = model(ids).start_logits[0]
    save_file(expected, folder / "expected.safetensors")
