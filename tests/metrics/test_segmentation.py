import pytest

from kerascap.metrics import Scorer
from kerascap.metrics.segmentation import chinese_words, unit_of


def test_chinese_is_cut_into_words_whatever_its_spaces_and_marks():
    for text in ("男孩在草地上玩 frisbee。", "男 孩在 草地上玩frisbee"):
        assert chinese_words(text) == ["男孩", "在", "草地", "上", "玩", "frisbee"]


def test_half_a_word_scores_only_by_characters():
    scores = (Scorer([["男孩"]], name).score(["女孩"])["bleu1"] for name in ("unicode", "chinese"))
    assert list(scores) == pytest.approx([0.5, 0], abs=1e-6)


@pytest.mark.parametrize(
    ("captions", "protocol", "unit"),
    [
        (["一只狗在跑。", "a dog"], "coco", "characters"),
        (["一只狗在跑。"], "chinese", "words"),
        (["a sign says 出口 in red", "Zwei Mädchen"], "coco", "words"),
    ],
)
def test_a_report_knows_what_it_counted(captions, protocol, unit):
    assert unit_of(captions, protocol) == unit
