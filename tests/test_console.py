import logging

from kerascap._support.console import duration, say, warn


def test_a_program_can_keep_only_the_warnings(capsys):
    logging.getLogger("kerascap").setLevel("WARNING")
    try:
        say("half way")
        warn("100% of it")
    finally:
        logging.getLogger("kerascap").setLevel("INFO")
    say("%s done")
    assert capsys.readouterr().err == "Warning: 100% of it\n%s done\n"


def test_durations_take_a_unit_that_suits_them():
    assert [duration(seconds) for seconds in (90, 600, 9000)] == ["90 s", "10 min", "2.5 h"]
