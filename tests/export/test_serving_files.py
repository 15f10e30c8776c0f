import re

import pytest

from kerascap.export.serving_files import BATCHING, write_serving_files


@pytest.mark.parametrize(("image_size", "seconds_an_image"), [(224, 0.2), (512, 2.2)])
def test_a_full_request_fits_the_queue_and_the_rest_deadline(
    tmp_path, image_size, seconds_an_image
):
    write_serving_files(tmp_path, image_size)
    fields = re.findall(r"(\w+) { value: (\d+) }", (tmp_path / BATCHING).read_text())
    values = {name: int(value) for name, value in fields}
    queue = values["max_enqueued_batches"] * values["max_execution_batch_size"]
    assert values["max_execution_batch_size"] <= values["max_batch_size"] <= queue
    assert values["max_batch_size"] * seconds_an_image < 30
    assert queue * seconds_an_image < 120  # the deadline that docs/tf-serving.md advises
