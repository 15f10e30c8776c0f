from .protocols import METRICS as METRICS
from .protocols import PROTOCOLS as PROTOCOLS
from .protocols import Bootstrap as Bootstrap
from .report import compare_report as compare_report
from .report import score_report as score_report
from .results import read_results as read_results
from .results import write_results as write_results
from .scorer import Scorer as Scorer
