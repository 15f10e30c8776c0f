from .launch import train as train
from .run_folder import Run as Run
from .settings import Settings as Settings
