"""What an encoder is, and the table of the built-in ones. It imports without TensorFlow."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from kerascap._support.registry import Registry
from kerascap.encoders.checkpoints import Checkpoint
from kerascap.encoders.preprocessing import DEFAULT_SIZE, Channels
from kerascap.errors import InputError

MAX_GRID = 16
PRECISIONS = FLOAT32, INT8 = "float32", "int8"

# Scaled images and the weights' path -> [batch, width], and [batch, side, side, width] or None.
Network = Callable[[Any, Any], tuple[Any, Any]]

_IMAGENET_MEAN = (123.675, 116.28, 103.53)
_IMAGENET_STD = (58.395, 57.12, 57.375)
_MID_GRAY = (127.5, 127.5, 127.5)
_KERAS_APPLICATIONS = "https://storage.googleapis.com/tensorflow/keras-applications"


class QuantizationError(InputError):
    """An encoder has no sound int8 copy."""


@dataclass(frozen=True)
class Preset:
    """A frozen encoder. Its network is given (pixels - mean) / std, with pixels in 0..255.

    Attributes:
        checkpoint: where its weights are. With none, the network gets --encoder-weights or None.
        normalization: what suits its features: "standard" (by training-split mean and deviation)
            or "unit" (length one, which leaves a CNN's rarely active channels weak).
        grid: the finest that it gets by default. It is cut to `side`.
        side: that of its feature map, or 0 if it has none. Left out, it is `grid`.
        network: the function, or its `module:name`, which is imported only when it is built.
        precision: that in which a CPU encodes a large training split, unless told otherwise.
        operations: the floating-point operations of one image, for a run's estimate of its time.
    """

    width: int
    checkpoint: Checkpoint | None = None
    size: int = DEFAULT_SIZE
    mean: Channels = _IMAGENET_MEAN
    std: Channels = _IMAGENET_STD
    normalization: str = "standard"
    grid: int = 7
    side: int = -1
    network: Network | str | None = None
    precision: str = FLOAT32
    operations: float = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "side", self.grid if self.side < 0 else self.side)
        object.__setattr__(self, "grid", min(self.grid, self.side))

    @property
    def revision(self) -> str:
        """Identifies its checkpoint's weights."""
        return self.checkpoint.revision() if self.checkpoint else "weightless"

    def shape(self, grid: int = 0) -> tuple[int, ...]:
        """One image's features: [width], or with a grid [1 + grid * grid, width]."""
        if not 0 <= grid <= MAX_GRID:
            raise InputError(f"The grid must be 0 (none) to {MAX_GRID} cells a side, not {grid}.")
        if grid and not self.side:
            raise InputError("This encoder has no feature map, so it has no grid. Give --grid 0.")
        return (1 + grid * grid, self.width) if grid else (self.width,)


BUILT_IN = {
    "dinov2-small": Preset(
        network="kerascap.encoders.vit:dinov2",
        precision=INT8,
        operations=12e9,
        side=16,
        width=384,
        grid=8,
        checkpoint=Checkpoint(
            "hf://facebook/dinov2-small@ed25f3a31f01632728cabb09d1542f84ab7b0056",
            checksum="ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
        ),
    ),
    "siglip": Preset(
        network="kerascap.encoders.vit:siglip",
        precision=INT8,
        operations=35e9,
        side=14,
        width=768,
        checkpoint=Checkpoint(
            "hf://google/siglip-base-patch16-224@7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
            checksum="2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8",
            megabytes=813,
        ),
        mean=_MID_GRAY,
        std=_MID_GRAY,
    ),
    "smolvlm": Preset(
        network="kerascap.encoders.smolvlm:smolvlm",
        precision=INT8,
        width=576,
        size=512,
        grid=8,
        checkpoint=Checkpoint(
            "hf://HuggingFaceTB/SmolVLM-256M-Instruct@d039ab0d4b9311b617e8ffec1d06c8464364aeb3",
            checksum="74dea5904032e5ae99a2e0eef5179e6ac0f1dedc3ab0c7c2a5d4d387c843203e",
            beside=("config.json", "tokenizer.json"),
            megabytes=517,
        ),
        mean=_MID_GRAY,
        std=_MID_GRAY,
    ),
    "resnet18": Preset(
        network="kerascap.encoders.backbones:resnet",
        operations=4e9,
        width=512,
        normalization="unit",
        checkpoint=Checkpoint(
            "hf://timm/resnet18.a1_in1k@491b427b45c94c7fb0e78b5474cc919aff584bbf",
            checksum="80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
        ),
    ),
    "resnet50": Preset(
        network="kerascap.encoders.backbones:resnet",
        operations=8e9,
        width=2048,
        normalization="unit",
        checkpoint=Checkpoint(
            "hf://timm/resnet50.a1_in1k@767268603ca0cb0bfe326fa87277f19c419566ef",
            checksum="773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
        ),
    ),
    "vgg16": Preset(
        network="kerascap.encoders.applications:vgg16",
        operations=31e9,
        side=14,
        width=4096,
        grid=4,
        normalization="unit",
        checkpoint=Checkpoint(
            f"{_KERAS_APPLICATIONS}/vgg16",
            checksum="64373286793e3c8b2b4e3219cbf3544b",
            algorithm="md5",
            file="vgg16_weights_tf_dim_ordering_tf_kernels.h5",
        ),
        mean=(123.68, 116.779, 103.939),
        std=(1.0, 1.0, 1.0),
    ),
    "vgg16-torchvision": Preset(
        network="kerascap.encoders.vgg:vgg16",
        operations=31e9,
        side=14,
        width=4096,
        grid=4,
        normalization="unit",
        checkpoint=Checkpoint(
            "hf://timm/vgg16.tv_in1k@b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
            checksum="57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
            megabytes=553,
        ),
    ),
    "mobilenetv3": Preset(
        network="kerascap.encoders.applications:mobilenetv3",
        operations=5e8,
        width=960,
        checkpoint=Checkpoint(
            f"{_KERAS_APPLICATIONS}/mobilenet_v3",
            checksum="07fb09a5933dd0c8eaafa16978110389",
            algorithm="md5",
            file="weights_mobilenet_v3_large_224_1.0_float_no_top_v2.h5",
        ),
        mean=_MID_GRAY,
        std=_MID_GRAY,
    ),
    "pixels": Preset(
        network="kerascap.encoders.pixels:pixels",
        width=768,
        size=64,
        mean=_MID_GRAY,
        std=_MID_GRAY,
        grid=4,
    ),
}
PRESETS: Registry[Preset] = Registry("encoder", BUILT_IN)
