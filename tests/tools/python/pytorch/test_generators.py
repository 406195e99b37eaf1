"""`qcc.generator` on small seeded models of transformers, against transformers itself."""

import itertools

import numpy as np
import pytest
import torch
import transformers
from transformers import generation

import qcc
from qcc._generation import audio, sampling

VOCABULARY = 120
TOKENS = np.random.default_rng(0).integers(3, VOCABULARY, 24).tolist()
SMALL = {
    "vocab_size": VOCABULARY,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "max_position_embeddings": 64,
    "initializer_range": 0.1,
}
GROUPED = {**SMALL, "num_key_value_heads": 2, "head_dim": 16}
WINDOW = {"sliding_window": 5}
MIXED = {**WINDOW, "layer_types": ["sliding_attention", "full_attention"]}
DECODERS = {
    "llama": {**GROUPED, "tie_word_embeddings": True},
    "gpt2": {**SMALL, "bos_token_id": 1, "eos_token_id": 2},
    "qwen3": GROUPED,
    "mistral": GROUPED | WINDOW,
    "gemma2": {**GROUPED, **MIXED, "attn_logit_softcapping": 0.5, "query_pre_attn_scalar": 16},
    "gemma3_text": {**GROUPED, **MIXED, "query_pre_attn_scalar": 16},
    "gpt_neox": SMALL,
    "xglm": {**SMALL, "ffn_dim": 96, "init_std": 0.1},
}
T5 = {"vocab_size": VOCABULARY, "d_model": 64, "d_kv": 16, "d_ff": 96, "num_layers": 2}
WHISPER = {
    "vocab_size": VOCABULARY,
    "d_model": 64,
    "max_source_positions": 50,
    "max_target_positions": 32,
    "init_std": 0.2,
    **{f"{side}_layers": 1 for side in ("encoder", "decoder")},
    **{f"{side}_attention_heads": 4 for side in ("encoder", "decoder")},
    **{f"{side}_ffn_dim": 96 for side in ("encoder", "decoder")},
    **{f"{name}_token_id": 2 for name in ("pad", "bos", "eos")},
    "decoder_start_token_id": 1,
    "begin_suppress_tokens": None,
}


def seeded(loader, kind, settings):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **settings)
    return loader.from_config(config, attn_implementation="eager").eval().requires_grad_(False)


def sqnr(found, expected):
    expected = np.asarray(expected)
    return 10 * np.log10(np.sum(expected**2) / np.sum((found - expected) ** 2))


def logits_in_pieces(sequence):
    """After tokens 1, 2, 20, 21 and 24."""
    cuts = [0, 1, 2, 20, 21, 24]
    pieces = (TOKENS[start:end] for start, end in itertools.pairwise(cuts))
    return np.stack(list(map(sequence.feed, pieces))), np.array(cuts[1:]) - 1


@pytest.mark.parametrize("kind", DECODERS)
def test_a_decoder_gives_its_logits(kind):
    model = seeded(transformers.AutoModelForCausalLM, kind, DECODERS[kind])
    lm = qcc.generator(model, weights="float")
    found, places = logits_in_pieces(lm.sequence())
    assert sqnr(found, model(torch.tensor([TOKENS])).logits[0, places]) > 40
    short, long = lm.sequence(), lm.sequence()
    short.feed(TOKENS[:1]), long.feed(TOKENS[:20])
    assert lm.feed([short, long], [TOKENS[1:2], TOKENS[20:21]]).tobytes() == found[[1, 3]].tobytes()


def test_a_16_bit_checkpoint_is_computed_in_f32_and_left_alone(tmp_path):
    settings = {**DECODERS["llama"], "vocab_size": 2000, "num_hidden_layers": 1}
    model = seeded(transformers.AutoModelForCausalLM, "llama", settings).bfloat16()
    model.save_pretrained(tmp_path)
    stages = set()
    lm = qcc.generator(tmp_path, progress=lambda stage, done, total: stages.add(stage))
    assert stages == {"trace the decoder", "write weights", "quantize to int8"}
    with pytest.raises(qcc.UsageError, match="no tokenizer"):
        lm.generate("text")
    found = qcc.generator(model.train()).sequence().feed(TOKENS)
    assert model.training and model.dtype == torch.bfloat16
    expected = model.float().eval()(torch.tensor([TOKENS])).logits[0, -1]
    assert sqnr(found, expected) > 28 and sqnr(lm.sequence().feed(TOKENS), expected) > 28


def test_t5():
    settings = {**T5, "num_heads": 4, "decoder_start_token_id": 0, "initializer_factor": 1.5}
    model = seeded(transformers.AutoModelForSeq2SeqLM, "t5", settings)
    lm, source = qcc.generator(model, weights="float"), torch.tensor([TOKENS[5:16]])
    found, places = logits_in_pieces(lm.sequence(source))
    expected = model(source, decoder_input_ids=torch.tensor([TOKENS])).logits[0, places]
    assert sqnr(found, expected) > 35
    sources = [TOKENS[:1], TOKENS[5:16]]
    settings = {"max_new_tokens": 5, "repetition_penalty": 5.0}
    greedy = [model.generate(torch.tensor([ids]), **settings)[0, 1:].tolist() for ids in sources]
    assert lm.generate(sources, **settings) == greedy


def test_whisper():
    model = seeded(transformers.AutoModelForSpeechSeq2Seq, "whisper", WHISPER)
    languages = {"<|en|>": 10, "<|fr|>": 11}
    tasks = {"transcribe": 12, "translate": 13}
    model.generation_config = transformers.GenerationConfig(
        decoder_start_token_id=1,
        eos_token_id=2,
        pad_token_id=2,
        is_multilingual=True,
        lang_to_id=languages,
        task_to_id=tasks,
        no_timestamps_token_id=VOCABULARY - 1,
        suppress_tokens=[2, 20],
        begin_suppress_tokens=[21],
    )
    sound = np.random.default_rng(0).normal(0, 0.1, 12000).astype("f4")
    extractor = transformers.WhisperFeatureExtractor(chunk_length=1)
    features = extractor(sound, sampling_rate=16000, return_tensors="pt").input_features
    lm = qcc.generator(model, weights="float")
    found, places = logits_in_pieces(lm.sequence(sound))
    expected = model(features, decoder_input_ids=torch.tensor([TOKENS])).logits[0, places]
    assert sqnr(found, expected) > 35
    for given in [{"task": "transcribe"}, {"language": "fr", "task": "translate"}]:
        greedy = model.generate(features, max_new_tokens=4, **given)[0].tolist()
        assert lm.generate(sound, max_new_tokens=4, **given) == greedy
    assert len(lm.generate(np.tile(sound, 2), max_new_tokens=4)) == 8  # Two clips.
    with pytest.raises(qcc.UsageError, match="a language among en, fr"):
        lm.generate(sound, language="xx")


def test_a_model_that_keeps_other_state_is_refused():
    settings = {"vocab_size": VOCABULARY, "hidden_size": 16, "num_hidden_layers": 1}
    with pytest.raises(qcc.UnsupportedError, match="MambaForCausalLM"):
        qcc.generator(seeded(transformers.AutoModelForCausalLM, "mamba", settings))


@pytest.mark.parametrize("mels, seconds", [(80, 0.3), (128, 30)])
def test_spectrograms(mels, seconds):
    sound = np.random.default_rng(0).normal(0, 0.1, int(16000 * seconds)).astype("f4")
    extractor = transformers.WhisperFeatureExtractor(feature_size=mels)
    expected = extractor(sound, sampling_rate=16000).input_features
    assert audio.Spectrograms(extractor.to_dict()).of(sound) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    "top_k, top_p, min_p", [(0, 1, 0), (7, 1, 0), (50, 0.8, 0), (0, 0, 0), (0, 0.95, 0.2)]
)
def test_probabilities(top_k, top_p, min_p):
    history = [*TOKENS, *TOKENS[3:5]]
    logits = np.random.default_rng(0).normal(0, 2, VOCABULARY).astype("f4")
    steps = [
        generation.RepetitionPenaltyLogitsProcessor(1.3),
        generation.NoRepeatNGramLogitsProcessor(3),
        generation.TemperatureLogitsWarper(0.7),
        generation.TopKLogitsWarper(top_k or VOCABULARY),
        generation.TopPLogitsWarper(top_p),
        generation.MinPLogitsWarper(min_p),
    ]
    expected = generation.LogitsProcessorList(steps)(
        torch.tensor([history]), torch.tensor(logits)[None]
    )
    given = {"repetition_penalty": 1.3, "no_repeat_ngram_size": 3, "temperature": 0.7}
    settings = sampling.settle(given, {"top_k": top_k, "top_p": top_p, "min_p": min_p})
    ids, chances = sampling.candidates(
        sampling.Sampler(settings, history, 99).scores(logits), settings
    )
    assert ids.tolist() == expected[0].isfinite().nonzero().ravel().tolist()
    assert chances == pytest.approx(expected[0].softmax(0)[ids].numpy(), rel=1e-4)
