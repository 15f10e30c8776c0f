"""SavedModel and TFLite exports. TensorFlow is imported only when one is made."""

import lazy_loader

from kerascap._aliases import with_released_names

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__getattr__, __all__ = with_released_names(__name__, __all__, __getattr__)
