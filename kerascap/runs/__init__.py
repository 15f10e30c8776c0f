"""A training run: its settings, stages and folder. TensorFlow is imported when one starts."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
