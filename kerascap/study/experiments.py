"""The rows of the reproduction study, and the published figures beside them."""

from dataclasses import dataclass, field
from typing import Any

RL_EPOCHS, CRITIC_EPOCHS = 3, 2
ENCODER = "resnet50"  # standing in for the paper's VGG16
DECODER = "policy"
START = "policy-xe"


@dataclass(frozen=True)
class Row:
    """Attributes:
    flags: how the row's settings differ from the defaults.
    from_start: it begins at the `START` row's model of the same seed.
    repeated: it runs once for each seed asked for; other rows run once.
    published: BLEU-1..4 in Yang and Cheng's tables (VGG16, greedy, the tutorial's protocol).
    """

    name: str
    label: str
    flags: dict[str, Any] = field(default_factory=dict)
    from_start: bool = True
    repeated: bool = False
    published: tuple[float, ...] = ()

    @property
    def reinforced(self) -> bool:
        return self.flags.get("method") != "xe"


ROWS = (
    Row(
        "merge-xe",
        "Encoder-decoder (merge, XE)",
        {"decoder": "merge", "method": "xe"},
        from_start=False,
        published=(0.518, 0.334, 0.206, 0.132),
    ),
    Row(START, "Policy decoder, XE alone", {"method": "xe"}, from_start=False, repeated=True),
    Row(
        "reinforce-loss",
        "Policy network (REINFORCE, loss, no baseline)",
        {"method": "reinforce", "reward": "loss", "baseline": "none"},
        published=(0.544, 0.362, 0.231, 0.151),
    ),
    Row(
        "actor-critic-loss",
        "Policy and value, loss",
        {"method": "actor-critic", "reward": "loss"},
        published=(0.551, 0.378, 0.251, 0.169),
    ),
    Row(
        "actor-critic-euclidean",
        "Policy and value, euclidean",
        {"method": "actor-critic", "reward": "euclidean"},
        published=(0.492, 0.325, 0.198, 0.137),
    ),
    Row("reinforce-cider", "REINFORCE, moving average, cider", {"method": "reinforce"}),
    Row("scst-greedy", "SCST, greedy, cider", {"method": "scst", "baseline": "greedy"}),
    Row("scst", "SCST, leave-one-out, cider", {"method": "scst"}, repeated=True),
    Row("actor-critic", "Actor-critic, cider", {"method": "actor-critic"}, repeated=True),
    Row("scst-embedding", "SCST, leave-one-out, embedding", {"reward": "embedding"}),
)
# The XE model with a value network fitted to it: the critic of the variance table, and lookahead.
VALUED = Row("policy-xe-value", "Policy decoder, XE alone", {"method": "xe"})
SEARCHED = (VALUED, next(row for row in ROWS if row.name == "actor-critic"))

# Gradient estimators, as (method, baseline).
ESTIMATORS = {
    "REINFORCE, no baseline": ("reinforce", "none"),
    "REINFORCE, moving average": ("reinforce", "moving-average"),
    "SCST, greedy": ("scst", "greedy"),
    "SCST, leave-one-out": ("scst", "leave-one-out"),
    "Actor-critic": ("actor-critic", None),
}
