"""Caption photos through TF Serving's REST API, with the standard library alone."""

import argparse
import base64
import json
import sys
import urllib.error
import urllib.request
from pathlib import Path

URL = "http://localhost:8501/v1/models/captioner:predict"
MAX_BYTES = 64_000_000  # the export refuses a larger file
UNSURE = 0.5  # the confidence under which a caption should be read before it is used
AT_ONCE = 8  # photos in a request: the most that a large model's batching parameters allow


def predict(url: str, photos: list[Path]) -> list[dict]:
    """One {"caption", "score", "confidence", "error"} a photo."""
    instances = [{"b64": base64.b64encode(photo.read_bytes()).decode()} for photo in photos]
    body = json.dumps({"instances": instances}).encode()
    request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
    with urllib.request.urlopen(request, timeout=120) as response:
        return json.load(response)["predictions"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, nargs="+")
    parser.add_argument("--url", default=URL)
    options = parser.parse_args()
    try:
        for photo in options.photos:
            if photo.stat().st_size > MAX_BYTES:
                sys.exit(f"{photo} is larger than {MAX_BYTES:,} bytes; scale it down")
        predictions = []
        for start in range(0, len(options.photos), AT_ONCE):
            predictions += predict(options.url, options.photos[start : start + AT_ONCE])
    except urllib.error.HTTPError as error:
        sys.exit(f"{options.url}: {error.read().decode(errors='replace')}")
    except OSError as error:
        sys.exit(str(error))
    for photo, found in zip(options.photos, predictions, strict=True):
        unsure = found["caption"] and found.get("confidence", 1) < UNSURE
        print(
            f"{photo}: {found['caption'] or 'Error: ' + found['error']}"
            + " (unsure)" * bool(unsure)
        )
    sys.exit(any(found["error"] for found in predictions))


if __name__ == "__main__":
    main()
