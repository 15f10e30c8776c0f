"""Speed and memory measurements: `python -m benchmarks --help`."""

import kerascap  # noqa: F401  It sets up TensorFlow as users get it, and must be imported first.
