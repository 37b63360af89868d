import pytest

from gazelab import Screen
from gazelab.camera import Tracker, calibrate, calibration_dots
from gazelab.media import FrameSource
from gazelab.simulate import Participant, Sitting, dots

OTHER_DOTS = [(400, 250), (1500, 330), (1250, 850), (330, 760), (900, 400), (1650, 700)]


class Film(FrameSource):
    """Frames held in memory, so that a sitting is drawn once."""

    def __init__(self, frames, sitting=None):
        self.frames, self.name, self.metadata = list(frames), "film", {}
        if sitting:
            self.targets, self.truth = sitting.targets, sitting.truth.samples

    def __iter__(self):
        yield from self.frames


@pytest.fixture(scope="session")
def film():
    return Film


@pytest.fixture(scope="session")
def screen():
    return Screen(1920, 1080, 34.4, 19.4)


@pytest.fixture(scope="session")
def record(screen):
    def sit(script=None, person=None, **options):
        options = {"fps": 10, **options}
        sitting = Sitting(
            person or Participant(), screen, script or dots(OTHER_DOTS, 0.6), **options
        )
        return Film(sitting, sitting)

    return sit


@pytest.fixture(scope="session")
def lesson(record, screen):
    return record(dots(calibration_dots(screen), dwell=1))


@pytest.fixture(scope="session")
def task(record):
    return record(seed=1)


@pytest.fixture(scope="session")
def calibration(lesson, screen):
    return calibrate(lesson, lesson.targets, screen)


@pytest.fixture(scope="session")
def rough_tracker(screen):
    return Tracker(screen=screen)
