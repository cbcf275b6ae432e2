from wcrafter_addon.core.base.stage_clock import StageClock, format_duration


def test_time_left_is_of_the_present_stage_and_stages_add_up():
    times = iter([0, 0, 10, 12, 13, 15])
    clock = StageClock(now=lambda: next(times))
    clock("Solving", 0)
    assert clock.seconds_left is None
    clock("Solving", 0.25)
    assert clock.seconds_left == 30
    clock("Rendering", 0)
    assert clock.seconds_left is None
    clock("Rendering", 0.5)
    assert clock.seconds_left == 1
    clock("Finishing", 1)
    assert clock.seconds == {"Solving": 12, "Rendering": 3}


def test_durations_read_naturally():
    assert [format_duration(seconds) for seconds in (0.2, 59.7, 3725)] == ["0 s", "1 min 0 s", "1 h 2 min"]
