"""The pretrained decoder, on a tiny random base and on the published one."""

import shutil

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from kerascap.critics import JointEmbedding, ValueNetwork
from kerascap.decoders import SmolVLMDecoder, TaggedSmolVLMDecoder
from kerascap.decoders.smolvlm_base import SmolVLM
from kerascap.encoders import load_encoder
from kerascap.errors import InputError
from kerascap.features.batches import TrainingSet
from kerascap.layers import Input
from kerascap.layers.layout import Padded
from kerascap.layers.llama import Llama
from kerascap.layers.prefix_tree import PrefixTree
from kerascap.rewards import REWARDS, BleuReward, make_reward
from kerascap.runs.stages import new_critic
from kerascap.search import greedy_search
from kerascap.training import METHODS, SCSTTrainer
from kerascap.training.methods import policy_trainer
from tests.small import scrambled, with_siglip
from tests.small_smolvlm import WIDTH, batch_of_texts, small_smolvlm

IMAGE = np.random.default_rng(0).integers(0, 256, (1, 16, 16, 3), "uint8")
# What `generate` of transformers 5.27.1 gives for that image: its tokens, and three logits a step.
GREEDY = [112, 34, 34, 34, 119, 115]
LOGITS = {
    3: [-2.3517, 0.1093, 0.1207, 0.6924, 1.0009, -3.2487],
    100: [-0.662, -2.3005, -1.7576, -1.7274, -2.3475, 1.1864],
    311: [2.9719, 3.3116, 2.8146, 2.9633, 2.6054, -0.4039],
}
CAPTIONS = [["a red dog", "a red cat and a dog", "Oh."], ["a cat"], ["a dog", "a blue square"]]


def test_logits_and_the_greedy_caption_equal_transformers(smolvlm_folder):
    decoder, _ = small_smolvlm(smolvlm_folder)
    features = load_encoder(smolvlm_folder, grid=2)(IMAGE)
    assert greedy_search(*decoder.start(features), 6).numpy().tolist() == [GREEDY]
    logits = decoder(features, tf.constant([[GREEDY]]))[0, 0].numpy()
    np.testing.assert_allclose(logits[:, list(LOGITS)].T, list(LOGITS.values()), atol=5e-4)


@pytest.mark.parametrize("adapt_prefix", [False, True])
def test_the_prefix_tree_equals_each_caption_alone_in_values_and_gradients(
    smolvlm_folder, adapt_prefix
):
    decoder, vocabulary = small_smolvlm(smolvlm_folder, adapt_prefix=adapt_prefix)
    features, tokens = batch_of_texts(CAPTIONS, vocabulary)[:2]
    scrambled(decoder, 0.2)

    def run(layout, *batch):
        decoder.layout = layout
        with tf.GradientTape() as tape:
            log_probs = tf.reshape(decoder.log_probs(*batch[:2]), [-1])
            loss = tf.reduce_sum(log_probs * tf.sin(tf.range(tf.size(log_probs), dtype="float32")))
        return [log_probs, *tape.gradient(loss, decoder.trainable_weights)]

    alone = tf.repeat(features, 3, axis=0), tf.reshape(tokens, [9, 1, -1])
    for fast, plain in zip(run(PrefixTree, features, tokens), run(Padded, *alone), strict=True):
        assert np.abs(plain).max() > 1e-3
        np.testing.assert_allclose(fast, plain, atol=2e-4, rtol=1e-4)


def test_the_cache_of_fixed_size_equals_the_one_that_grows(smolvlm_folder):
    decoder, vocabulary = small_smolvlm(smolvlm_folder)
    features = batch_of_texts(CAPTIONS, vocabulary).features
    context = scrambled(decoder, 0.2).encode(features)
    growing = decoder.initial_state(context)
    fixed = growing | decoder.static_memory(context, max_length=4)
    for token in [vocabulary.special.start, 40, 50, 60]:
        (expected, growing), (found, fixed) = (
            decoder.step(context, state, tf.fill([3], token)) for state in (growing, fixed)
        )
        np.testing.assert_allclose(found, expected, atol=1e-4)
        assert fixed["keys_0"].shape[2] == 3


class Prompt(Input):
    name, shape = "prompt", (12,)


class Prompted(SmolVLMDecoder):
    needs = (Prompt(),)


@pytest.mark.parametrize("adapt_prefix", [False, True])
def test_images_with_prompts_of_other_lengths_score_as_each_does_alone(
    smolvlm_folder, adapt_prefix
):
    prompts, options = ["a dog", "", "a red cat and a dog"], {"adapt_prefix": adapt_prefix}
    alone = [scrambled(small_smolvlm(smolvlm_folder, prompt=p, **options)[0], 0.2) for p in prompts]
    decoder = scrambled(Prompted.from_config(alone[0].get_config()), 0.2)
    vocabulary = SmolVLM(str(smolvlm_folder)).vocabulary
    features, tokens = batch_of_texts(CAPTIONS, vocabulary)[:2]
    ids = tf.ragged.constant([vocabulary.encode_verbatim(prompt) for prompt in prompts])
    together = {"image": features, "prompt": ids.to_tensor(vocabulary.special.pad, [3, 12])}
    forced, written = (
        decoder.log_probs(together, tokens),
        greedy_search(*decoder.start(together), 6),
    )
    for n, one in enumerate(alone):
        own = features[n : n + 1]
        np.testing.assert_allclose(forced[n], one.log_probs(own, tokens[n : n + 1])[0], atol=2e-4)
        np.testing.assert_array_equal(written[n], greedy_search(*one.start(own), 6)[0])
    assert np.abs(forced[2] - alone[0].log_probs(features, tokens)[2]).max() > 0.01


def test_tags_are_read_as_the_same_words_in_a_prompt_are(smolvlm_folder, small_nouns):
    vectors = small_nouns.vectors[[6, 2]]
    tags = [[small_nouns.words[n] for n in row] for row in small_nouns.nearest(vectors, 3)]
    vocabulary = SmolVLM(str(smolvlm_folder)).vocabulary
    asked = [vocabulary.decode(vocabulary.prompt("", words)) + "\na dog" for words in tags]
    assert asked[0].startswith("Tags: fire") and asked[1].startswith("Tags: cat,")
    alone = [scrambled(small_smolvlm(smolvlm_folder, prompt=p)[0], 0.2) for p in asked]
    config = alone[0].get_config() | {"prompt": "a dog"}
    decoder = scrambled(TaggedSmolVLMDecoder.from_config(config), 0.2)
    features, tokens = batch_of_texts(CAPTIONS[:2], vocabulary)[:2]
    together = {"image": features, "siglip": tf.constant(vectors)}
    for n, one in enumerate(alone):
        own = one.log_probs(features[n : n + 1], tokens[n : n + 1])[0]
        np.testing.assert_allclose(decoder.log_probs(together, tokens)[n], own, atol=2e-4)


@pytest.mark.slow
def test_an_anchored_scst_step_reads_each_prefix_once(smolvlm_folder, monkeypatch):
    decoder, vocabulary = small_smolvlm(smolvlm_folder, adapt_prefix=False)
    passes, transform = [], Llama.transform  # whether each has adapters, as only a caption's does
    monkeypatch.setattr(Llama, "transform", lambda *a: passes.append(bool(a[-1])) or transform(*a))
    trainer = SCSTTrainer(decoder, BleuReward(vocabulary), "greedy", max_length=3, kl_weight=0.1)
    trainer.compile("sgd")
    step = tf.function(trainer.train_step, autograph=False)
    step.get_concrete_function(batch_of_texts(CAPTIONS, vocabulary))
    assert passes.count(False) == 1 < passes.count(True)


def test_its_weights_are_the_adapter_and_copies_share_the_base(smolvlm_folder):
    decoder, _ = small_smolvlm(smolvlm_folder)
    a_block = (WIDTH + 32) + (16 + WIDTH) + (WIDTH + 20) + (10 + WIDTH)
    assert decoder.count_params() == 2 * 2 * a_block + 2 * WIDTH  # and the critics' statistics
    assert decoder.frozen_copy()._frozen.model is decoder._frozen.model


@given(text=st.text(st.characters(exclude_categories=["Cc", "Cs"])))
def test_any_caption_keeps_its_case_and_punctuation(smolvlm_folder, text):
    vocabulary = SmolVLM(str(smolvlm_folder)).vocabulary
    text = f"A Dog, {text}<image> <end_of_utterance> 犬!"
    assert vocabulary.decode(vocabulary.encode(text)) == " ".join(text.split())


def test_a_caption_is_one_line_of_whole_characters(smolvlm_folder):
    vocabulary = SmolVLM(str(smolvlm_folder)).vocabulary
    assert vocabulary.decode(vocabulary.encode_verbatim("a\ndog\x1b犬")[:-1]) == "a dog"


@pytest.mark.parametrize("file", ["model.safetensors", "tokenizer.json"])
def test_a_damaged_base_is_named(smolvlm_folder, tmp_path, file):
    folder = shutil.copytree(smolvlm_folder, tmp_path / "base")
    (folder / file).write_bytes((folder / file).read_bytes()[:900])
    with pytest.raises(InputError, match=str(folder)):
        small_smolvlm(folder)


def test_a_coarser_grid_is_refused(smolvlm_folder):
    with pytest.raises(InputError, match="--grid 2"):
        SmolVLMDecoder(312, (2, WIDTH), base=str(smolvlm_folder))


@pytest.mark.slow
def test_the_published_model_equals_transformers(real_data):
    from kerascap.data import load_image

    photo = load_image(real_data / "coco-sample" / "train2017" / "000000005802.jpg", 512)
    features = load_encoder("smolvlm", grid=8)(photo[None])
    vocabulary = SmolVLM("smolvlm").vocabulary
    decoder = SmolVLMDecoder.for_vocabulary(vocabulary, (65, 576), prompt="Write a short caption.")
    tokens = greedy_search(*decoder.start(features), 9)
    assert vocabulary.decode(tokens[0].numpy()) == "There is a stove in the kitchen."
    chosen = np.max(decoder(features, tokens[:, None])[0, 0], axis=1)
    expected = [14.145, 23.46, 20.461, 13.308, 21.911, 21.779, 20.359, 22.312, 20.9]
    np.testing.assert_allclose(chosen, expected, atol=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("method", [name for name in METHODS if name != "xe"])
@pytest.mark.usefixtures("small_nouns")
def test_every_method_and_reward_moves_the_adapter(smolvlm_folder, method):
    decoder, vocabulary = small_smolvlm(smolvlm_folder)
    batch = batch_of_texts(CAPTIONS, vocabulary)
    value, embedding = (new_critic(kind, decoder) for kind in (ValueNetwork, JointEmbedding))
    data = TrainingSet(batch.features.numpy(), CAPTIONS, vocabulary)
    reward = make_reward(dict.fromkeys(REWARDS, 1), data, decoder, embedding)
    trainer = policy_trainer(method, decoder, value, reward, max_length=3)
    trainer.compile("sgd")
    assert np.isfinite(trainer.train_step(with_siglip(batch))["loss"])
    assert 0 < np.abs(decoder.adapters[0]["mlp_out"].up.numpy()).max() < np.inf


def test_mixed_precision_multiplies_in_16_bits(smolvlm_folder):
    keras.mixed_precision.set_global_policy("mixed_float16")
    try:
        decoder, vocabulary = small_smolvlm(smolvlm_folder)
    finally:
        keras.mixed_precision.set_global_policy("float32")
    batch = batch_of_texts(CAPTIONS, vocabulary)
    assert (
        0
        < np.abs(decoder.log_probs(*batch[:2]) - decoder.in_float32().log_probs(*batch[:2])).max()
        < 0.2
    )
