"""The stages of a run, in order. Each starts from what the last one committed."""

from dataclasses import replace
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from kerascap.inference.captioner import Captioner
from kerascap._support.console import say, warn
from kerascap.critics import JointEmbedding, ValueNetwork
from kerascap.decoders import DECODERS
from kerascap.layers.weights import load_weights, save_weights, with_vocabulary_size
from kerascap.features.batches import TrainingSet
from kerascap.formats.model_folder import EncoderSpec
from kerascap.rewards import Reward, make_reward
from kerascap.training.callbacks import Validation
from kerascap.training.embedding import EmbeddingTrainer, retrieval_recall
from kerascap.runs.methods import policy_trainer, sampling_options
from kerascap.runs.settings import parse_reward
from kerascap.runs.stages import Stages
from kerascap.training.value import ValueTrainer
from kerascap.training.xe import XETrainer

CRITIC_RATE = 2e-3
LOOKAHEAD_WEIGHTS = (1.0, 0.8, 0.6, 0.4, 0.2)

Critic = TypeVar("Critic", ValueNetwork, JointEmbedding)


class Recipe:
    """XE; the joint embedding, if the reward needs it; then RL and the value network."""

    def __init__(self, stages: Stages, encoder: EncoderSpec) -> None:
        self.stages, self.encoder = stages, encoder
        self.settings, self.corpus, self.run = stages.settings, stages.corpus, stages.run
        self.scope = stages.cluster.strategy.scope

    def follow(self) -> None:
        settings = self.settings
        if settings.init or not settings.epochs:
            self._validate_start()
        if settings.epochs:
            self._cross_entropy()
        if not (settings.rl_epochs or settings.value_epochs):
            return
        self.stages.as_chief(self._keep_xe_model)
        if "embedding" in parse_reward(settings.reward):
            self._joint_embedding()
        # A critic is fitted before RL; a value network for lookahead alone, to the final policy.
        later = [(settings.value_epochs, self._value), (settings.rl_epochs, self._reinforcement)]
        for epochs, stage in later if settings.method == "actor-critic" else reversed(later):
            if epochs:
                stage()
        self.stages.as_chief(self._choose_lookahead)

    def _first_model(self) -> Captioner:
        settings, vocabulary, train = self.settings, self.corpus.vocabulary, self.corpus.train
        if settings.start:
            model = Captioner.load(settings.start)
            if not settings.epochs:
                return replace(model, search=settings.search)
            decoder = with_vocabulary_size(model.decoder, len(vocabulary))
        else:
            decoder = DECODERS[str(settings.decoder)](
                len(vocabulary),
                train.features.shape,
                str(settings.normalization),
                **settings.decoder_options,
            )
            decoder.adapt(train.features)
            # Starting from the words' frequencies spares the first few hundred updates.
            counts = train.word_counts(len(vocabulary)) + 1
            decoder.output_layer.bias.assign(np.log(counts / counts.sum()))
        return Captioner(decoder, vocabulary, self.encoder, settings.search)

    def _validation(self, model: Captioner) -> Validation:
        return Validation(model, self.corpus.val_features, self.corpus.val_scorer)

    def _validate_start(self) -> None:
        """The starting model is the first checkpoint, so a run never ends with a worse one."""
        if self.stages.begin("start") is None:
            return
        if not self.settings.init:
            warn("RL from untrained weights seldom gets anywhere. Give --epochs or --init.")

        def commit() -> None:
            validation = self._validation(self._first_model())
            record = {"stage": "start", "epoch": 0} | validation.scores()
            self.stages.commit_epoch(record, 0, validation, {})

        self.stages.as_chief(commit)

    def _cross_entropy(self) -> None:
        if (seed := self.stages.begin("xe")) is None:
            return
        with self.scope():
            model = self._first_model()
            trainer = XETrainer(model.decoder, self.settings.label_smoothing or 0.0)
        epochs, rate = self.settings.epochs or 0, self.settings.learning_rate or 0.0
        self.stages.fit("xe", trainer, seed, epochs, rate, self._validation(model))

    def _keep_xe_model(self) -> None:
        if "xe" not in self.run.state.files:
            self.run.state.files["xe"] = self.run.state.files["best"]
            self.run.commit()

    def _critic(self, kind: type[Critic], model: Captioner) -> Critic:
        """A new critic that sees features as the model's decoder does."""
        decoder = model.decoder
        critic = kind(decoder.vocabulary_size, decoder.feature_shape, decoder.normalization.kind)
        critic.normalization.set_weights(decoder.normalization.get_weights())
        return critic

    def _joint_embedding(self) -> None:
        if (seed := self.stages.begin("embedding")) is None:
            return
        corpus = self.corpus
        with self.scope():
            embedding = self._critic(JointEmbedding, Captioner.load(self.run.path("xe")))
            trainer = EmbeddingTrainer(embedding)
        captions = [example.captions for example in corpus.val_examples]
        val = TrainingSet(corpus.val_features, captions, corpus.vocabulary)
        self.stages.fit(
            "embedding",
            trainer,
            seed,
            self.settings.embedding_epochs,
            CRITIC_RATE,
            measure=lambda: {f"val_{k}": v for k, v in retrieval_recall(embedding, val).items()},
            results={"embedding": partial(save_weights, embedding)},
        )

    @cached_property
    def _reward(self) -> Reward:
        with self.scope():
            model, embedding = Captioner.load(self.run.path("xe")), None
            if "embedding" in self.run.state.files:
                embedding = self._critic(JointEmbedding, model)
                load_weights(embedding, self.run.path("embedding"))
            weights = parse_reward(self.settings.reward)
            return make_reward(weights, self.corpus.train, model.decoder, embedding)

    def _value(self) -> None:
        if "value" in self.run.state.stages_done:
            return
        reward = self._reward  # before seeding: a resumed run may be the first to need it
        seed = self.stages.begin("value") or 0
        with self.scope():
            model = Captioner.load(self.run.path("best"))
            value = self._critic(ValueNetwork, model)
            options = sampling_options(self.settings, seed)
            trainer = ValueTrainer(model.decoder, value, reward, **options)
        results = {"best": replace(model, value=value, lookahead_weight=None).save}
        epochs = self.settings.value_epochs or 0
        self.stages.fit("value", trainer, seed, epochs, CRITIC_RATE, results=results)

    def _reinforcement(self) -> None:
        if "rl" in self.run.state.stages_done:
            return
        settings, reward = self.settings, self._reward
        seed = self.stages.begin("rl") or 0
        with self.scope():
            model = Captioner.load(self.run.path("best"))
            # Only a critic that learns along with the policy stays true to it.
            value = model.value if settings.method == "actor-critic" else None
            model = replace(model, value=value, lookahead_weight=None)
            trainer = policy_trainer(settings, model, reward, seed)
        self.stages.fit(
            "rl",
            trainer,
            seed,
            settings.rl_epochs or 0,
            settings.rl_learning_rate,
            self._validation(model),
            results={"last": model.save},
        )

    def _choose_lookahead(self) -> None:
        model = Captioner.load(self.run.path("best"))
        if model.value is None or model.lookahead_weight is not None:
            return
        scores = {}
        for weight in LOOKAHEAD_WEIGHTS:
            search = model.choose_search(lookahead=weight)
            captions = model.describe_features(self.corpus.val_features, search)
            scores[weight] = float(
                self.corpus.val_scorer.cider_per_image([c.text for c in captions]).mean()
            )
            say(f"Lookahead weight {weight}: val CIDEr {scores[weight]:.3f}")
        model.lookahead_weight = max(scores, key=scores.__getitem__)
        self.run.commit({"best": model.save})
        say(f"--lookahead auto now means {model.lookahead_weight}.")
