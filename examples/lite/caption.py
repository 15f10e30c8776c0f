"""Caption photos with a kerascap .tflite file, and nothing of kerascap.

pip install ai-edge-litert numpy pillow
python caption.py model.tflite photo.jpg
"""

import json
import sys
import zipfile

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from PIL import Image, ImageOps


def pixels(path: str, size: int) -> np.ndarray:
    """As in training: upright, laid over white, and squashed whole to the square."""
    image = ImageOps.exif_transpose(Image.open(path)).convert("RGBA")
    image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    return np.asarray(image.resize((size, size), Image.Resampling.BILINEAR))[None]


def main(model: str, *photos: str) -> None:
    with zipfile.ZipFile(model) as archive:
        about = json.loads(archive.read("kerascap.json"))
    caption = Interpreter(model, num_threads=2).get_signature_runner("caption")
    for photo in photos:
        tokens = caption(image=pixels(photo, about["image_size"]))["tokens"][0]
        text = "".join(about["pieces"][token] for token in tokens)
        if about.get("byte_level"):
            text = text.encode("latin-1").decode(errors="ignore")
        print(f"{photo}:", text.strip())


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[2:] else sys.exit(__doc__)
