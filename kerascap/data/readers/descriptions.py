"""A photo library: each photo's description, from its XMP sidecar or its own XMP or IPTC."""

from pathlib import Path

from kerascap.data.caption_set import Problem
from kerascap.data.folders import ImageFinder, is_mask
from kerascap.data.images import ImageError
from kerascap.data.library import Library
from kerascap.data.provenance import by_model
from kerascap.data.readers.rows import Reading, Row


def read_descriptions(top: Path, finder: ImageFinder) -> Reading:
    """One caption a photo: a person's before a model's, and a sidecar's before the photo's own."""
    reading, library = Reading(), Library()
    for photo in sorted(p for photos in finder.by_stem.values() for p in photos if not is_mask(p)):
        try:
            entry = library.entry(photo)
        except ImageError as error:
            reading.skip(Path(error.name), None, error.cause)
            continue
        # Inside a photo, tiff:ImageDescription is EXIF's, where apps write what is no caption.
        found = [d for d in entry.descriptions() if d.file != photo or d.name == "dc:description"]
        if own := [d for d in found if d.file not in entry.shared]:
            best = min(own, key=lambda d: by_model(d.written))
            name = photo.relative_to(finder.roots[0]).as_posix()
            reading.rows.append(
                Row(best.file, None, name, best.text, generated=by_model(best.written))
            )
        elif found:
            way_out = f"name it after its image, as in {photo.name}.xmp"
            reading.skip(found[0].file, None, f"could describe several images; {way_out}")
        else:
            reading.problems.append(Problem(photo, None, "has no description in XMP or IPTC"))
    inside = sum(row.file.name == Path(row.image).name for row in reading.rows)
    reading.notes.append(
        f"{top}: read the photos' descriptions, {len(reading.rows) - inside:,} from XMP sidecars "
        f"and {inside:,} from their own XMP or IPTC."
    )
    return reading
