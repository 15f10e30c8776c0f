"""The stages of a run, in order. Each starts from what the last one committed."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, TypeVar

from kerascap._support.console import say, warn
from kerascap.critics import JointEmbedding, ValueNetwork
from kerascap.decoders import Decoder
from kerascap.errors import InputError
from kerascap.features.batches import TrainingSet
from kerascap.features.provenance import check_same_network
from kerascap.formats.model_folder import ModelFolder
from kerascap.inference.captioner import Captioner
from kerascap.layers.inputs import split_inputs
from kerascap.layers.weights import (
    load_weights,
    save_weights,
    with_vocabulary_size,
)
from kerascap.rewards import Reward, make_reward
from kerascap.runs.checkpoints import reading_checkpoint
from kerascap.runs.confidence import fit_confidence
from kerascap.runs.corpus import Corpus
from kerascap.runs.evidence import keep_start_unless_beaten
from kerascap.runs.fitting import Fitter
from kerascap.runs.gain import say_gain
from kerascap.runs.history import ENOUGH_IMAGES
from kerascap.runs.plan import ModelPlan, NewDecoder, Plan, Schedule, TrainerPlan
from kerascap.runs.run_folder import RunState, deciding_cider
from kerascap.training.callbacks import Diverged, Validation
from kerascap.training.embedding import retrieval_recall
from kerascap.training.judge import Judge
from kerascap.training.methods import policy_trainer
from kerascap.training.new_words import with_new_words
from kerascap.training.replay import ReplayTrainer
from kerascap.training.xe import XETrainer

LOOKAHEAD_WEIGHTS = (1.0, 0.8, 0.6, 0.4, 0.2)

Critic = TypeVar("Critic", ValueNetwork, JointEmbedding)
Load = Callable[[str], Captioner]  # the run's model of a role, such as "best"
Judging = Callable[[], Judge | None]  # makes the run's judge once, if it has one


def run_stages(plan: Plan, fitter: Fitter) -> None:
    """XE; the joint embedding, if the reward needs it; RL and the value network; confidence."""

    def load(role: str) -> Captioner:
        model = Captioner.load(fitter.run.path(role), plan.model.base.weights, plan.model.decoder)
        model.trained_on = fitter.corpus.trained_on  # a run of 0.1.0 saved none
        return model

    if isinstance(plan.model.start, ModelFolder) or not plan.xe.schedule.epochs:
        _validate_start(plan.model, plan.xe.schedule, fitter)
    judge = cache(partial(_judge, plan, load, fitter.corpus))
    choose = partial(keep_start_unless_beaten, fitter.run, fitter.corpus, load, judge)
    try:
        if fitter.is_due(plan.xe.schedule):
            _cross_entropy(plan.xe, plan.model, fitter)
        if plan.is_rewarded:
            _rewarded_stages(plan, load, judge, fitter)
    except Diverged:
        fitter.as_chief(choose)
        raise
    if fitter.run.state.best.get("stage") == "start" and fitter.cluster.chief:
        _warn_of_no_gain(fitter.run.state)
    fitter.as_chief(choose)
    fitter.as_chief(lambda: fit_confidence(load("best"), plan.model, fitter))
    if fitter.cluster.chief:
        say_gain(fitter.run.state)


def _rewarded_stages(plan: Plan, load: Load, judge: Judging, fitter: Fitter) -> None:
    fitter.as_chief(partial(_keep_xe_model, fitter))
    if fitter.is_due(plan.embedding.schedule):
        _joint_embedding(plan.embedding, load, fitter)
    reward = cache(partial(_reward, plan.reward, load, fitter))
    # RL gains more from XE's best epoch than from a start that scores higher but has learnt less.
    begin = "xe_best" if "xe_best" in fitter.run.state.files else "best"
    # A critic is fitted before RL; a value network for lookahead alone, to the final policy.
    later: list[tuple[TrainerPlan, Callable[..., None]]] = [
        (plan.value, partial(_value, begin if plan.rl.uses_critic else "best")),
        (plan.rl, partial(_reinforcement, begin, plan.model, judge)),
    ]
    for share, stage in later if plan.rl.uses_critic else later[::-1]:
        if fitter.is_due(share.schedule):
            stage(share, reward(), load, fitter)
    fitter.as_chief(partial(_choose_lookahead, load, judge, fitter))


def first_model(plan: ModelPlan, corpus: Corpus, for_xe: bool, learning: bool = True) -> Captioner:
    """Without `learning`, an --init model gets room for new words, but writes as it did."""
    vocabulary, train, base = corpus.vocabulary, corpus.train, plan.base
    if isinstance(plan.start, ModelFolder):
        model = Captioner.of(plan.start, base.weights, plan.decoder)
        model.trained_on, model.domain = corpus.trained_on, None
        if model.decoder.feature_shape != train.features.shape:
            raise InputError(
                f"The --init model reads features of shape {list(model.decoder.feature_shape)}, "
                f"not {list(train.features.shape)}."
            )
        if plan.feature_file:
            given = split_inputs(corpus.val_features)[0]
            check_same_network(base, model.decoder.normalization, given, corpus.val_examples)
        if not for_xe:
            return replace(model, encoder_spec=base.spec, search=plan.search, calibration=None)
        if learning:
            decoder = with_new_words(model.decoder, train)
        else:
            decoder = with_vocabulary_size(model.decoder, len(vocabulary))
    else:
        decoder = plan.decoder.for_vocabulary(
            vocabulary, train.features.shape, plan.start.normalization, **plan.start.options
        )
        decoder.adapt(train.features)
        decoder.start_from_frequencies(train.word_counts(len(vocabulary)))
    return Captioner(decoder, vocabulary, base.spec, plan.search, trained_on=corpus.trained_on)


def new_critic(kind: type[Critic], decoder: Decoder) -> Critic:
    """A critic that sees features and tokens as `decoder` does."""
    critic = kind(decoder.vocabulary_size, decoder.feature_shape, decoder.normalization.kind)
    critic.normalization.set_weights(decoder.normalization.get_weights())
    critic.special = decoder.special
    return critic


def _validation(
    model: Captioner, plan: ModelPlan, fitter: Fitter, judge: Judge | None = None
) -> Validation:
    """Beam search gains more after XE than after RL, so greedy captions would favour the latter."""
    corpus, best = fitter.corpus, fitter.run.state.best
    # A run that began by comparing greedy captions goes on so: its scores have no others to meet.
    searching = not best or "val_search_cider" in best
    choosing = searching and plan.choose_search and len(corpus.val_examples) >= ENOUGH_IMAGES
    own = searching and not plan.search.is_greedy
    model = replace(model, search=plan.search)
    return Validation(model, corpus.val_features, corpus.val_scorer, own, choosing, judge)


def _judge(plan: Plan, load: Load, corpus: Corpus) -> Judge | None:
    if plan.judge is None or corpus.judged is None:
        return None
    start = load("xe")
    reward = make_reward(plan.judge.terms, corpus.judged, start.decoder, objects=corpus.objects)
    return Judge(start, corpus.judged, reward, plan.judge.price)


def _validate_start(plan: ModelPlan, xe: Schedule, fitter: Fitter) -> None:
    """The starting model is the first checkpoint, so a run never ends with a worse one."""
    if "start" in fitter.run.state.stages_done:
        return
    schedule = replace(xe, stage="start", epochs=0)
    fitter.seed(schedule)
    if isinstance(plan.start, NewDecoder) and plan.base.untrained_warning:
        warn(plan.base.untrained_warning)

    def commit() -> None:
        model = first_model(plan, fitter.corpus, bool(xe.epochs), learning=False)
        validation = _validation(model, plan, fitter)
        record = {"stage": "start", "epoch": 0} | validation.scores()
        usable = isinstance(plan.start, ModelFolder) and not plan.keeps_trained
        fitter.commit_epoch(
            record, schedule, validation, {"start": validation.save} if usable else {}
        )

    fitter.as_chief(commit)


def _cross_entropy(plan: TrainerPlan, start: ModelPlan, fitter: Fitter) -> None:
    seed = fitter.seed(plan.schedule)
    with fitter.cluster.strategy.scope():
        model = first_model(start, fitter.corpus, for_xe=True)
        trainer = xe_trainer(plan, start, fitter.corpus, model.decoder)
    fitter.fit(plan.schedule, trainer, seed, _validation(model, start, fitter))


def xe_trainer(plan: TrainerPlan, start: ModelPlan, corpus: Corpus, decoder: Decoder) -> XETrainer:
    if plan.method is not ReplayTrainer:
        return plan.method(decoder, **plan.options)
    before = first_model(start, corpus, for_xe=True, learning=False).decoder
    return ReplayTrainer(decoder, before.frozen_copy(), **plan.options)


def _keep_xe_model(fitter: Fitter) -> None:
    files = fitter.run.state.files
    if "xe" not in files:
        files["xe"] = files.get("xe_best", files["best"])
        fitter.run.commit()


def _joint_embedding(plan: TrainerPlan, load: Load, fitter: Fitter) -> None:
    seed, corpus = fitter.seed(plan.schedule), fitter.corpus
    with fitter.cluster.strategy.scope():
        embedding = new_critic(JointEmbedding, load("xe").decoder)
        trainer = plan.method(embedding, **plan.options)
    captions = [example.captions for example in corpus.val_examples]
    val = TrainingSet(corpus.val_features, captions, corpus.vocabulary)
    fitter.fit(
        plan.schedule,
        trainer,
        seed,
        measure=lambda: {f"val_{k}": v for k, v in retrieval_recall(embedding, val).items()},
        results={"embedding": partial(save_weights, embedding)},
    )


def _reward(terms: Sequence[tuple[Any, float]], load: Load, fitter: Fitter) -> Reward:
    with fitter.cluster.strategy.scope():
        decoder, embedding = load("xe").decoder, None
        if "embedding" in fitter.run.state.files:
            embedding, file = new_critic(JointEmbedding, decoder), fitter.run.path("embedding")
            with reading_checkpoint(file):
                load_weights(embedding, file)
        corpus = fitter.corpus
        return make_reward(terms, corpus.rewarded, decoder, embedding, corpus.objects)


def _value(role: str, plan: TrainerPlan, reward: Reward, load: Load, fitter: Fitter) -> None:
    seed = fitter.seed(plan.schedule)
    with fitter.cluster.strategy.scope():
        model = load(role)
        value = new_critic(ValueNetwork, model.decoder)
        trainer = plan.method(model.decoder, value, reward, seed=seed, **plan.options)
    results = {role: replace(model, value=value, lookahead_weight=None).save}
    fitter.fit(plan.schedule, trainer, seed, results=results)


def _reinforcement(
    role: str,
    start: ModelPlan,
    judge: Judging,
    plan: TrainerPlan,
    reward: Reward,
    load: Load,
    fitter: Fitter,
) -> None:
    its_judge = judge() if fitter.cluster.chief else None
    seed = fitter.seed(plan.schedule)
    with fitter.cluster.strategy.scope():
        model = load(role)
        # Only a critic that learns along with the policy stays true to it.
        value = model.value if plan.uses_critic else None
        model = replace(model, value=value, lookahead_weight=None)
        trainer = policy_trainer(
            plan.method, model.decoder, value, reward, seed=seed, **plan.options
        )
    validation = _validation(model, start, fitter, its_judge)
    fitter.fit(plan.schedule, trainer, seed, validation, results={"last": validation.save})


def _choose_lookahead(load: Load, judge: Judging, fitter: Fitter) -> None:
    model, corpus = load("best"), fitter.corpus
    if model.value is None or model.lookahead_weight is not None:
        return
    scores = {}
    for weight in LOOKAHEAD_WEIGHTS:
        found = model.describe_features(corpus.val_features, model.choose_search(lookahead=weight))
        captions, scorer, verdict_on = [c.text for c in found], corpus.val_scorer, judge()
        cider = 0.0 if scorer is None else float(scorer.cider_per_image(captions).mean())
        scores[weight] = cider + (verdict_on(captions).score if verdict_on else 0.0)
        measure = "score" if verdict_on else "CIDEr"
        say(f"Lookahead weight {weight}: val {measure} {scores[weight]:.3f}")
    model.lookahead_weight = max(scores, key=scores.__getitem__)
    fitter.run.commit({"best": model.save})
    say(f"--lookahead auto now means {model.lookahead_weight}.")


def _warn_of_no_gain(state: RunState) -> None:
    start, *later = state.validated
    if any("val_score" in record for record in later):
        warn(
            "no epoch beat the start on the validation images, so the start is kept. Try more "
            "photos, a higher --kl-weight or a lower rate."
        )
    elif scores := list(map(deciding_cider, later)):
        warn(
            f"training ended below its start: val CIDEr was at best {max(scores):.3f}, against "
            f"{deciding_cider(start):.3f}. The start is kept. Try more photos, or a lower rate."
        )
