"""An encoder's tokenizer, from any of the forms in which the Hugging Face Hub ships one.

As in the transformers library, the vocabulary comes from the files, while the way in which text
is prepared for it comes from the settings in tokenizer_config.json.
"""

from pathlib import Path
from typing import Any

from tokenizers import AddedToken, Tokenizer, models, normalizers, pre_tokenizers, processors

from grmr_jax.errors import UserError
from grmr_jax.files import read_bytes, read_json, read_text

WHOLE = "tokenizer.json"
_SETTINGS, _SPECIAL, _ADDED = (
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
)
_VOCABULARIES = {
    "bert": ("vocab.txt",),
    "roberta": ("vocab.json", "merges.txt"),
    "xlmroberta": ("sentencepiece.bpe.model",),
}
FILES = WHOLE, _SETTINGS, _SPECIAL, _ADDED, *(n for each in _VOCABULARIES.values() for n in each)

_SPECIAL_TOKENS = {
    "cls_token": ("[CLS]", "<s>"),
    "sep_token": ("[SEP]", "</s>"),
    "unk_token": ("[UNK]", "<unk>"),
    "pad_token": ("[PAD]", "<pad>"),
    "mask_token": ("[MASK]", "<mask>"),
}
_TOKEN_OPTIONS = "single_word", "lstrip", "rstrip", "normalized", "special"


def load(folder: Path, family: str) -> Tokenizer:
    """`family` is that of the model, whose tokenizer is meant unless the settings name another."""
    try:
        return _load(folder, family)
    except UserError:
        raise
    except Exception as error:  # The library raises nothing more specific.
        raise UserError(f"Cannot read the tokenizer in {folder}: {error}.") from error


def _load(folder: Path, family: str) -> Tokenizer:
    settings = _optional(folder / _SETTINGS)
    if "added_tokens_decoder" not in settings:  # The older form.
        settings |= _optional(folder / _SPECIAL)
    name = settings.get("tokenizer_class") or _optional(folder / "config.json").get(
        "tokenizer_class"
    )
    kind = (name or family).removesuffix("Fast").removesuffix("Tokenizer").lower().replace("-", "")
    kind = "bert" if kind in ("distilbert", "electra", "mobilebert") else kind
    whole = Tokenizer.from_str(read_text(folder / WHOLE)) if (folder / WHOLE).is_file() else None
    if kind not in _VOCABULARIES:
        if whole is None:
            raise UserError(f"{folder} has no {WHOLE}, without which its {name} can't be used.")
        return whole
    files = [folder / each for each in _VOCABULARIES[kind]]
    if not (whole or all(map(Path.is_file, files))):
        needed = " with ".join(_VOCABULARIES[kind])
        raise UserError(f"{folder} has neither {WHOLE} nor {needed}. Save the tokenizer there.")

    special = {
        key: _content(settings.get(key) or usual[kind != "bert"])
        for key, usual in _SPECIAL_TOKENS.items()
    }
    if kind == "bert":
        tokenizer = _word_piece(whole, *files, settings=settings, unknown=special["unk_token"])
    else:
        tokenizer = (_byte_pairs if kind == "roberta" else _unigram)(whole, files, settings)
    _add_tokens(tokenizer, folder, settings, list(special.values()))
    rows = tokenizer.get_vocab()
    cls, sep = ((special[key], rows[special[key]]) for key in ("cls_token", "sep_token"))
    if kind == "bert":
        tokenizer.post_processor = processors.BertProcessing(sep, cls)
    else:
        trims, has_space = kind == "roberta", bool(settings.get("add_prefix_space"))
        tokenizer.post_processor = processors.RobertaProcessing(sep, cls, trims, has_space)
    return tokenizer


def _word_piece(
    whole: Tokenizer | None, *files: Path, settings: dict[str, Any], unknown: str
) -> Tokenizer:
    tokenizer = whole or Tokenizer(models.WordPiece.from_file(str(files[0]), unk_token=unknown))
    tokenizer.normalizer = normalizers.BertNormalizer(
        handle_chinese_chars=settings.get("tokenize_chinese_chars", True),
        strip_accents=settings.get("strip_accents"),
        lowercase=settings.get("do_lower_case", True),
    )
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    return tokenizer


def _byte_pairs(whole: Tokenizer | None, files: list[Path], settings: dict[str, Any]) -> Tokenizer:
    tokenizer = whole or Tokenizer(models.BPE.from_file(*map(str, files)))
    has_space = bool(settings.get("add_prefix_space"))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=has_space)
    return tokenizer


def _unigram(whole: Tokenizer | None, files: list[Path], settings: dict[str, Any]) -> Tokenizer:
    tokenizer = whole or _from_sentencepiece(files[0])
    scheme = "always" if settings.get("add_prefix_space", True) else "never"
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace(prepend_scheme=scheme)]
    )
    return tokenizer


def _from_sentencepiece(file: Path) -> Tokenizer:
    from sentencepiece.sentencepiece_model_pb2 import ModelProto

    model = ModelProto.FromString(read_bytes(file))
    # XLM-R has four special tokens first, where SentencePiece has three.
    first = [(token, 0.0) for token in ("<s>", "<pad>", "</s>", "<unk>")]
    pieces = [(each.piece, each.score) for each in model.pieces[3:]]
    tokenizer = Tokenizer(models.Unigram([*first, *pieces, ("<mask>", 0.0)], unk_id=3))
    if table := model.normalizer_spec.precompiled_charsmap:
        tokenizer.normalizer = normalizers.Precompiled(table)
    return tokenizer


def _add_tokens(
    tokenizer: Tokenizer, folder: Path, settings: dict[str, Any], special: list[str]
) -> None:
    """Tokens that are added get the next free numbers, so they are added in order."""
    special += map(_content, settings.get("additional_special_tokens") or ())
    listed: dict[int, dict[str, Any]] = {
        number: {"content": text, "special": text in special, "normalized": text not in special}
        for text, number in _optional(folder / _ADDED).items()
    }
    listed |= {int(n): token for n, token in settings.get("added_tokens_decoder", {}).items()}
    for number, token in sorted(listed.items()):
        options = {key: token[key] for key in _TOKEN_OPTIONS if key in token}
        tokenizer.add_tokens([AddedToken(text := token["content"], **options)])
        if tokenizer.token_to_id(text) != number:
            raise UserError(f"{folder}: the added token {text!r} can't have the number {number}.")
    tokenizer.add_special_tokens(special[:2])


def _content(token: str | dict[str, Any]) -> str:
    return token if isinstance(token, str) else token["content"]


def _optional(file: Path) -> dict[str, Any]:
    return read_json(file) if file.is_file() else {}
