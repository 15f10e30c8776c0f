"""The special ids of a learnt vocabulary, for captions that tests write out by hand."""

from kerascap.text.special import DEFAULT_IDS as _IDS

PAD, START, END, UNKNOWN = _IDS.pad, _IDS.start, _IDS.end, _IDS.unknown
