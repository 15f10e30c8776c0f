from .encoder import Encoder as Encoder
from .encoder import load_encoder as load_encoder
from .lookup import check_encoder as check_encoder
from .lookup import encoder_name as encoder_name
from .lookup import find_preset as find_preset
from .presets import PRESETS as PRESETS
from .presets import Preset as Preset
from .revisions import encoder_revision as encoder_revision
