"""Wearers of glasses before a poster, and before a screen with markers."""

from tempfile import TemporaryDirectory

from gazelab.media.images import read_stimulus
from gazelab.simulate.glasses import poster
from gazelab.wearable import write_markers
from tests.manual.inputs.registry import makes
from tests.wearable.surfaces.gallery import film, saved, wearer


@makes("visitors")
def visitors(path):
    film(path / "p01", lambda _: poster(), (600, 450), seconds=0.25)
    saved(poster(), path.with_name("posters") / "concert.png")
    areas = "stimulus,name,shape,x,y,width,height\nconcert.png,title,rectangle,0,0,600,150\n"
    (path / "aois.csv").write_text(areas)


@makes("at-screen")
def at_screen(path):
    with TemporaryDirectory() as folder:
        border = read_stimulus(write_markers(f"{folder}/b.png", screen_px=(1280, 720))[0])
    film(path, lambda _: border, (1280, 720), who=wearer(distance=0.6, turn_deg=2), seconds=0.15)
