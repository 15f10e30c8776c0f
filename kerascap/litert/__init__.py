"""Pretrained transformers as LiteRT graphs, written straight from their checkpoints.

These stand beside the Keras networks, and tests hold them to those. TensorFlow's converter takes 7
minutes and 9.7 GB for SmolVLM, which a first caption cannot wait for. Nothing here imports
TensorFlow.
"""
