"""One step with a user's parts, so that a fault in them shows before hours of training."""

import json

import tensorflow as tf

from kerascap._support.console import warn
from kerascap._support.registry import import_path
from kerascap.critics import JointEmbedding, ValueNetwork
from kerascap.errors import InputError
from kerascap.rewards import make_reward
from kerascap.runs.corpus import Corpus
from kerascap.runs.plan import Plan
from kerascap.runs.stages import first_model, new_critic, xe_trainer
from kerascap.training import FusedAdam
from kerascap.training.methods import policy_trainer
from kerascap.training.rollouts import RolloutTrainer


def dry_run(plan: Plan, corpus: Corpus) -> None:
    """The model that takes the steps is thrown away."""
    decoder = first_model(plan.model, corpus, for_xe=True).decoder
    name = import_path(type(decoder))
    try:
        decoder.from_config(json.loads(json.dumps(decoder.get_config())))
    except TypeError as error:
        raise InputError(
            f"The decoder {name} could not be saved and made again ({error}). Its constructor must "
            "take only what JSON can hold."
        ) from error
    if "<" in name or name.startswith("__main__:"):
        warn(
            f"{name} cannot be imported, so only a program that defines it can open this model. "
            "Move the class to the top level of a module."
        )
    trainers = [xe_trainer(plan.xe, plan.model, corpus, decoder)] if plan.xe.schedule.epochs else []
    if plan.is_rewarded:
        embedding = new_critic(JointEmbedding, decoder)
        reward = make_reward(plan.reward, corpus.rewarded, decoder, embedding, corpus.objects)
        value = new_critic(ValueNetwork, decoder)
        trainers.append(
            policy_trainer(plan.rl.method, decoder, value, reward, **plan.rl.options)
            if plan.rl.schedule.epochs
            else plan.value.method(decoder, value, reward, **plan.value.options)
        )
    for trainer in trainers:
        batches = (
            corpus.rewarded if isinstance(trainer, RolloutTrainer) else corpus.train
        ).batches(2)
        batch = next(iter(batches))
        trainer.compile(FusedAdam(0.0))
        trainer.train_step(batch)  # first without a graph, which would wrap its errors
        tf.function(trainer.train_step, [batches.element_spec])(batch)
