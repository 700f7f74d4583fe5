"""The methods that `model.history` can name."""

from grmr_jax.readers.bert.config import BertConfig, MethodName
from grmr_jax.readers.bert.history.attended import AttPha, AttPhqa
from grmr_jax.readers.bert.history.hae import Hae, PosHae
from grmr_jax.readers.bert.history.impfeat import ImpFeat
from grmr_jax.readers.bert.history.markers import Markers
from grmr_jax.readers.bert.history.method import HistoryMethod
from grmr_jax.readers.bert.history.prepended import Pha, Phqa
from grmr_jax.text.pieces import PieceTokenizer

METHODS: dict[MethodName, type[HistoryMethod]] = {
    "none": HistoryMethod,
    "phqa": Phqa,
    "pha": Pha,
    "hae": Hae,
    "poshae": PosHae,
    "att_phqa": AttPhqa,
    "att_pha": AttPha,
    "impfeat": ImpFeat,
    "markers": Markers,
}


def chosen_methods(config: BertConfig, tokenizer: PieceTokenizer) -> dict[str, HistoryMethod]:
    return {name: METHODS[name](config, tokenizer) for name in config.history}
