"""The models. To add one of a known family, add its record."""

from dataclasses import dataclass
from enum import Enum, auto

from stacks import STACKS, Stack

LENGTH = 128  # Of a text, in tokens, unless another is asked for.
RERANKED = 32  # The passages in a batch, likewise.


class Family(Enum):
    """Decides how a model is made, what it is fed and how it is quantized."""

    MLP = auto()  # Made here, with seeded weights.
    CNN = auto()  # Images to logits, from timm; quantized statically.
    OCR = auto()  # A page to a map of its text, from a wheel on PyPI; only in float.
    STACK = auto()  # A network of the sweep, made here; only in float.
    # The rest are transformers from Hugging Face. Of an encoder and decoder, the encoder is taken.
    BERT = auto()  # Tokens and their types to hidden states.
    ENCODER = auto()  # Tokens to hidden states.
    DECODER = auto()  # Tokens to logits.
    RERANKER = auto()  # A query and a passage to a score.
    VIT = auto()  # Images to logits.
    BACKBONE = auto()  # Images to hidden states.
    WHISPER = auto()  # A spectrogram of 30 seconds to hidden states.
    WAVEFORM = auto()  # Two seconds of sound to hidden states.


@dataclass(frozen=True)
class Model:
    name: str
    family: Family
    source: str = ""  # A repository on huggingface.co, or a pinned wheel.
    heads: int = 0  # ONNX Runtime's optimizer has to be told these two.
    width: int = 0
    fusions: str = "bert"  # That optimizer's model type.
    onnx_file: str = ""  # The source's own ONNX file, to use in place of an export.
    stack: Stack | None = None

    @property
    def reads_text(self) -> bool:
        return self.family in (Family.BERT, Family.ENCODER, Family.DECODER, Family.RERANKER)

    @property
    def reads_sound(self) -> bool:
        return self.family in (Family.WHISPER, Family.WAVEFORM)

    @property
    def is_transformer(self) -> bool:
        return self.family not in (Family.MLP, Family.CNN, Family.OCR, Family.STACK)

    @property
    def embeds_sentences(self) -> bool:
        return "/all-" in self.source  # The prefix of sentence-transformers' general models.


# Compared with every peer, and run by default.
HEADLINE = [
    Model("mlp", Family.MLP),
    Model("minilm", Family.BERT, "sentence-transformers/all-MiniLM-L6-v2", 12, 384),
    Model("bert", Family.BERT, "google-bert/bert-base-uncased", 12, 768),
    Model("vit", Family.VIT, "google/vit-base-patch16-224", 12, 768, "vit"),
    Model("resnet18", Family.CNN, "timm/resnet18.a1_in1k"),
    Model("resnet50", Family.CNN, "timm/resnet50.a1_in1k"),
    Model("mobilenetv2", Family.CNN, "timm/mobilenetv2_100.ra_in1k"),
]

# Compared with ONNX Runtime and OpenVINO.
FURTHER = [
    Model("distilbert", Family.ENCODER, "distilbert/distilbert-base-uncased", 12, 768),
    Model("mpnet", Family.ENCODER, "sentence-transformers/all-mpnet-base-v2", 12, 768),
    Model("t5", Family.ENCODER, "google-t5/t5-small", 8, 512, "t5"),
    Model("distilgpt2", Family.DECODER, "distilbert/distilgpt2", 12, 768, "gpt2"),
    Model("dinov2", Family.BACKBONE, "facebook/dinov2-small", 6, 384, "vit"),
    Model("whisper", Family.WHISPER, "openai/whisper-tiny", 6, 384, "bart"),
    Model("wav2vec2", Family.WAVEFORM, "facebook/wav2vec2-base-960h", 12, 768),
    Model("efficientnet", Family.CNN, "timm/efficientnet_b0.ra_in1k"),
    Model("densenet", Family.CNN, "timm/densenet121.ra_in1k"),
    Model("mobilenetv3", Family.CNN, "timm/mobilenetv3_small_100.lamb_in1k"),
]

# The same, but timed only if they are named.
CONVNEXT = Model("convnext", Family.CNN, "timm/convnext_atto.d2_in1k")
XENOVA = Model(
    "minilm-xenova", Family.BERT, "Xenova/all-MiniLM-L6-v2", 12, 384, "bert", "onnx/model.onnx"
)

# Compared with every peer, on padded batches.
RERANKER = Model("reranker", Family.RERANKER, "cross-encoder/ms-marco-MiniLM-L6-v2", 12, 384)

# Compared with ONNX Runtime alone, in float.
OCR = Model(
    "ocr", Family.OCR, "rapidocr==3.10.0", onnx_file="rapidocr/models/PP-OCRv6_det_small.onnx"
)
CONVOLUTIONS = [OCR, *(Model(stack.name, Family.STACK, stack=stack) for stack in STACKS)]

GENERAL = [*HEADLINE, *FURTHER, CONVNEXT, XENOVA]  # They take any batch and length, in int8.
PUBLISHED = [model for model in [*HEADLINE, *FURTHER, CONVNEXT, RERANKER] if model.source]
MODELS = {model.name: model for model in [*GENERAL, RERANKER, *CONVOLUTIONS]}
