"""Caption files and images in, a CaptionSet out. Nothing here imports TensorFlow."""

import lazy_loader

from kerascap._aliases import released_names

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__getattr__ = released_names(__name__, __getattr__)
