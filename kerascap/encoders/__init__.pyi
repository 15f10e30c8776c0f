from .encoder import Encoder as Encoder
from .encoder import load_encoder as load_encoder
from .presets import PRESETS as PRESETS
from .presets import Preset as Preset
from .presets import find_preset as find_preset
from .weights import encoder_revision as encoder_revision
