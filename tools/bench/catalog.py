"""The models. To add one of a known family, add its record."""

from dataclasses import dataclass
from enum import Enum, auto


class Family(Enum):
    """Decides how a model is made, what it is fed and how it is quantized."""

    MLP = auto()  # Made here, with seeded weights.
    ENCODER = auto()  # Tokens to hidden states, from Hugging Face.
    DECODER = auto()  # Tokens to logits, from Hugging Face.
    VIT = auto()  # Images to logits, from Hugging Face.
    CNN = auto()  # Images to logits, from timm; quantized statically.


@dataclass(frozen=True)
class Model:
    name: str
    family: Family
    source: str = ""  # A repository on huggingface.co.
    onnx_file: str = ""  # The repository's own ONNX file, to use in place of an export.
    heads: int = 0  # ONNX Runtime's optimizer has to be told these two.
    width: int = 0
    batches: tuple[int, ...] = (1,)
    embeds_sentences: bool = False
    timed_by_default: bool = True
    may_be_seeded: bool = False  # If its published weights cannot be had.

    @property
    def reads_text(self) -> bool:
        return self.family in (Family.ENCODER, Family.DECODER)


MODELS = {
    model.name: model
    for model in [
        Model("mlp", Family.MLP, batches=(1, 128)),
        Model(
            "minilm",
            Family.ENCODER,
            "sentence-transformers/all-MiniLM-L6-v2",
            heads=12,
            width=384,
            embeds_sentences=True,
        ),
        Model(
            "minilm-xenova",
            Family.ENCODER,
            "Xenova/all-MiniLM-L6-v2",
            onnx_file="onnx/model.onnx",
            heads=12,
            width=384,
            embeds_sentences=True,
            timed_by_default=False,
        ),
        Model("bert", Family.ENCODER, "google-bert/bert-base-uncased", heads=12, width=768),
        Model("vit", Family.VIT, "google/vit-base-patch16-224", heads=12, width=768),
        Model("distilgpt2", Family.DECODER, "distilbert/distilgpt2", heads=12, width=768),
        Model("resnet18", Family.CNN, "timm/resnet18.a1_in1k"),
        Model("resnet50", Family.CNN, "timm/resnet50.a1_in1k"),
        Model("mobilenetv2", Family.CNN, "timm/mobilenetv2_100.ra_in1k", may_be_seeded=True),
    ]
}
