"""Draw the manual's pictures: `python -m docs.scripts.pictures [NAME ...]`.

Each is gazelab's own result, on simulated data or on the CC BY data that its page credits. No real
face appears. The screenshots need `chromium` on the PATH.
"""

import contextlib
import io
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib import pyplot as plt
from matplotlib.patches import Ellipse, Rectangle
from PIL import Image, ImageDraw
from playwright.sync_api import sync_playwright

import gazelab
from benchmarks.study.time_courses import PUPIL
from gazelab import attention, camera, fatigue, saliency, simulate, wearable
from gazelab.events import measures
from gazelab.media import Video, write_video
from gazelab.media.lens import Lens
from gazelab.report import plots
from gazelab.simulate import glasses
from gazelab.simulate.drowsy import drowsy_session
from gazelab.simulate.gaze_signal import Viewer, simulate_gaze
from gazelab.simulate.near_eye import near_eye, photograph
from gazelab.simulate.two_choice import two_choice_study
from tests.study.recordings import write_listening_study

ROOT = Path(__file__).resolve().parents[2]
STUDIES = ROOT.parent / "shared" / "data" / "studies"
SCREEN = gazelab.Screen(1920, 1080, 34.4, 19.4)
BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#8a9299"
STYLE = {"axes.spines.top": False, "axes.spines.right": False, "legend.frameon": False}
THINGS = {"bowl": (330, 330, 430, 380), "ball": (620, 300, 680, 360), "book": (110, 150, 200, 210)}
COLOURS = {"bowl": (210, 50, 40), "ball": (40, 170, 60), "book": (30, 70, 210)}
PICTURES = {}


def picture(draw):
    PICTURES[draw.__name__] = draw
    return draw


def panels(*widths, height=3.0):
    _, axes = plt.subplots(
        1, len(widths), figsize=(8, height), width_ratios=widths, layout="constrained"
    )
    return axes


def run(command):
    subprocess.run([sys.executable, "-m", "gazelab", *command.split()], check=True)


def show(axes, image, title):
    axes.imshow(image, cmap="gray")
    axes.set_title(title)
    axes.set_axis_off()


def room():
    """Three things before a mottled wall, whose texture lets the head's motion be measured."""
    wall = np.random.default_rng(0).integers(195, 225, (15, 27), np.uint8)
    image = Image.fromarray(wall).resize((800, 450), Image.Resampling.NEAREST).convert("RGB")
    pen = ImageDraw.Draw(image)
    left, top, right, bottom = THINGS["bowl"]
    pen.chord((left, 2 * top - bottom, right, bottom), 0, 180, COLOURS["bowl"])
    pen.ellipse(THINGS["ball"], COLOURS["ball"])
    pen.rectangle(THINGS["book"], COLOURS["book"])
    return image


@contextlib.contextmanager
def browser(width, height):
    """A page whose camera shows a simulated face."""
    face = simulate.draw(simulate.Participant(), simulate.Moment((0, -8), (0, -2, 45)))
    Image.fromarray(face).save("face.mjpeg", "JPEG", quality=92)
    flags = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    flags.append(f"--use-file-for-fake-video-capture={Path('face.mjpeg').resolve()}")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = chromium.new_page(viewport={"width": width, "height": height})
        page.set_default_timeout(120_000)
        yield page


@contextlib.contextmanager
def served(command):
    """The address of a gazelab server on a free port of loopback."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = probe.getsockname()
    words = [sys.executable, "-m", "gazelab", *command.split(), "--port", str(address[1])]
    with subprocess.Popen(words) as server:
        try:
            while server.poll() is None:
                with contextlib.suppress(OSError), socket.create_connection(address):
                    break
                time.sleep(0.5)
            yield f"http://127.0.0.1:{address[1]}/"
        finally:
            server.terminate()


def screenshot(page):
    return Image.open(io.BytesIO(page.screenshot()))


@picture
def demo():
    """The first plot under each of the demo's questions."""
    run("demo -o demo")
    _, grid = plt.subplots(2, 2, figsize=(8, 3.4), layout="constrained")
    with browser(1000, 800) as page:
        page.goto(Path("demo/report.html").resolve().as_uri())
        for axes, heading in zip(grid.flat, page.locator("h2:has-text('?')").all(), strict=True):
            show(axes, screenshot(heading.locator("xpath=following::img[1]")), heading.inner_text())


@picture
def events():
    recording = simulate_gaze(60, Viewer(pursuit_share=0.15), seed=3).recording
    found = gazelab.detect_events(recording)
    left, right = panels(2, 1)
    plots.plot_trace(left, recording, found, "x", 0, 6)
    plots.plot_main_sequence(right, found)


@picture
def report():
    samples = simulate_gaze(60, Viewer(), seed=3).recording.samples
    samples.select("time", x=pl.col("x") * 38 + 960, y=pl.col("y") * 38 + 540).write_csv("p01.csv")
    run("report p01.csv --screen 1920x1080 --px-per-degree 38 -o p01.html")
    with browser(1000, 835) as page:
        page.goto(Path("p01.html").resolve().as_uri())
        return screenshot(page)


@picture
def study():
    shutil.copytree(STUDIES / "reading" / "data", "data")
    shutil.copy(STUDIES / "reading" / "participants.csv", "data")
    Path("data/study.toml").write_text('screen = "1920x1080"\npages = "none"\n')
    run("run data -o results --jobs 1")
    people = pl.read_csv("results/participants.csv")
    trials = pl.read_csv("results/trials.csv").join(people, "participant", suffix="_person")
    columns = {"fixation_duration": "Mean fixation duration (s)", "fixations": "Fixations a page"}
    for axes, (column, label) in zip(panels(1, 1, height=2.2), columns.items(), strict=True):
        for row, (group, colour) in enumerate((("adult", BLUE), ("child", ORANGE))):
            values = trials.filter(group=group)[column]
            axes.plot(values, row + np.linspace(-0.15, 0.15, len(values)), "o", color=colour)
            axes.vlines(values.mean(), row - 0.3, row + 0.3, "black")
        axes.set(xlabel=label, yticks=(0, 1), yticklabels=("Adults", "Children"))


@picture
def reading():
    recording = gazelab.read(STUDIES / "reading" / "data" / "p01.csv", screen_px=(1920, 1080))
    table = STUDIES / "reading" / "aois.csv"
    words = measures.read_aois(table).filter(stimulus="3B")
    found = measures.snap_to_lines(measures.vendor_events_of_one_eye(recording), words)
    shown = found.filter(pl.col("line") <= 4)
    axes = panels(1, height=2.1)
    for word in pl.read_csv(table).filter(pl.col("top") < 370, stimulus="3B").iter_rows(named=True):
        width = word["right"] - word["left"]
        axes.add_patch(Rectangle((word["left"], word["top"]), width, 64, fill=False, ec="#dde"))
        axes.text(word["left"] + width / 2, word["top"] + 20, word["name"], ha="center", size=9)
    axes.plot(shown["x"], shown["y"] + 12, color=BLUE, lw=0.6, alpha=0.6)
    axes.scatter(shown["x"], shown["y"] + 12, shown["duration"] * 400, BLUE, alpha=0.6)
    axes.invert_yaxis()
    axes.set_axis_off()


def reading_figure(name):
    """One of the figures that a run of the reading study saves."""
    shutil.copytree(STUDIES / "reading" / "data", "study")
    for table in ("participants.csv", "aois.csv"):
        shutil.copy(STUDIES / "reading" / table, "study")
    Path("study/study.toml").write_text('pages = "none"\n')
    return study_figure(name)


def study_figure(name):
    run("run study -o results --jobs 1")
    Path("page.html").write_text(f'<img src="results/figures/{name}.svg" width="1100">')
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page()
        page.goto(Path("page.html").resolve().as_uri())
        return Image.open(io.BytesIO(page.locator("img").screenshot()))


@picture
def reading_lines():
    both = reading_figure("lines-p13-csv-6a")
    middle, height = both.height // 2, round(0.235 * both.height)
    tops = Image.new("RGB", (both.width, 2 * height))
    for number, top in enumerate((0, middle)):
        tops.paste(both.crop((0, top, both.width, top + height)), (0, number * height))
    return tops


@picture
def reading_groups():
    return reading_figure("reading-by-group")


def listening_figure(name):
    """With the settings that the guide gives."""
    onsets = np.arange(40, 70) / 100
    write_listening_study(Path("study"), people=20, trials=32, certainty=0.7, onsets=onsets)
    guide = (ROOT / "docs" / "guides" / "analyse-a-visual-world-study.md").read_text()
    settings = guide.partition("```toml\n")[2].partition("```")[0]
    Path("study/study.toml").write_text(f'{settings}pages = "none"\nmethod = "vendor"\n')
    return study_figure(name)


@picture
def looks_by_condition():
    return listening_figure("looks-at-target-by-condition")


@picture
def looks_by_role():
    return listening_figure("looks-by-role")


@picture
def pupil_by_condition():
    Path("study").mkdir()
    Path("study/study.toml").write_text(f'{PUPIL}pages = "none"\n')
    return study_figure("pupil-size-by-condition")


@picture
def pupil_size():
    recording = gazelab.read(STUDIES / "pupil" / "data" / "p01.edf")
    clean = measures.clean_pupil(recording)
    left, right = panels(3, 2)
    blink = recording.vendor_events.filter(kind="blink")["onset"][2]
    for one, label, colour in ((recording, "recorded", GREY), (clean, "cleaned", BLUE)):
        part = one.samples.filter(pl.col("time").is_between(blink - 1.5, blink + 1.5))
        left.plot(part["time"], part["pupil"], color=colour, label=label)
    left.set(xlabel="Time (s)", ylabel="Pupil area", title="Across blinks")
    left.legend()
    epochs = measures.cut_epochs(clean, "start_round", 0, 1250, columns=["pupil"])
    change = measures.subtract_baseline(epochs, 0, 200, method="percent")
    plots.plot_pupil_response(right, measures.average_epochs(change))
    right.set(title="Mean over epochs")


@picture
def webcam():
    person = simulate.Participant()
    dots = simulate.dots(camera.calibration_dots(SCREEN, 13), 1)
    first = simulate.Sitting(person, SCREEN, dots, fps=10)
    targets = np.array([(x, y) for x in (350, 960, 1570) for y in (280, 800)])
    task = simulate.Sitting(person, SCREEN, simulate.dots(targets, 1.5), fps=10, seed=1)
    tracker = camera.Tracker(camera.calibrate(first, first.targets, SCREEN))
    gaze = camera.track(task, tracker).samples
    left, right = panels(3, 4)
    show(left, next(iter(task)).image, "The camera's frame")
    right.plot(gaze["x"], gaze["y"], ".", color=BLUE, label="gaze")
    right.plot(*targets.T, "+", color=ORANGE, ms=14, mew=2, label="target")
    right.set(xlim=(0, 1920), ylim=(1080, 0), aspect=1, title="The screen (px)")
    right.legend(ncols=2, loc="center")


@picture
def live():
    with served("live --no-browser") as url, browser(900, 650) as page:
        page.goto(url)
        page.click("#start-camera")
        page.wait_for_selector("#to-measure:enabled")
        return screenshot(page)


@picture
def crowd():
    with served("capture serve") as url, browser(390, 680) as page:
        page.goto(url)
        page.fill("#born", "1990-01-01")
        page.click("#age .primary")
        page.wait_for_selector("#consent")
        screens = [screenshot(page)]
        page.click("#consent .primary")
        page.click("#skip-code")
        page.check("[value=phone]")
        page.click("#device .primary")
        page.wait_for_selector("#preview")
        page.wait_for_timeout(15_000)
        screens.append(screenshot(page))
        page.click("#preview-next")
        page.wait_for_selector("#card")
        screens.append(screenshot(page))
    three_phones(screens)


def three_phones(screens):
    for axes, screen in zip(panels(1, 1, 1, height=4.6), screens, strict=True):
        axes.imshow(screen)
        axes.set(xticks=(), yticks=())
        axes.spines[:].set(visible=True, color=GREY)


@picture
def online():
    run("online init experiment")
    with served("online serve experiment --data data") as url, browser(390, 680) as page:
        page.goto(url)
        screens = []
        for text, button in (("leaves this device", "I agree"), ("are good.", "Continue")):
            page.get_by_text(text).wait_for()
            screens.append(screenshot(page))
            page.get_by_role("button", name=button).click()
        page.click("#jspsych-fullscreen-btn")
        page.get_by_text("bank card").wait_for()
        three_phones([*screens, screenshot(page)])


@picture
def training():
    for seed, (name, count) in enumerate((("monday", 200), ("tuesday", 40))):
        points = np.random.default_rng(seed).uniform(0.05, 0.95, (count, 2)) * SCREEN.size_px
        script = simulate.dots(points, 1, latency=0)
        day = simulate.Sitting(simulate.Participant(), SCREEN, script, fps=1, seed=seed)
        Path(name).mkdir()
        for frame in day:
            Image.fromarray(frame.image).save(f"{name}/{frame.index}.jpg", quality=92)
        day.targets.write_csv(f"{name}.csv")
    run(
        "itracker train monday tuesday --targets monday.csv --targets tuesday.csv --split train "
        "--split val --screen 1920x1080 --screen-cm 34.4x19.4 --network compact --passes 9 -o run"
    )
    return Image.open("run/curves.png")


@picture
def saliency_map():
    face = simulate.draw(
        simulate.Participant(), simulate.Moment((0, -8), (-12, -2, 60)), (800, 450)
    )
    advert = Image.fromarray(face)
    ImageDraw.Draw(advert).text((70, 120), "Summer\nsale", "navy", font_size=64)
    advert.save("advert.png")
    density = saliency.load_model("dinov2").density(saliency.read_stimulus("advert.png"))
    left, right = panels(1, 1, height=2.5)
    show(left, advert, "The picture")
    show(right, advert.convert("L"), "Predicted fixations")
    right.imshow(density, cmap="inferno", alpha=0.75, extent=(0, 800, 450, 0))


@picture
def perclos():
    curve = fatigue.perclos(drowsy_session(2400, seed=5).tracker)
    axes = panels(1, height=2.6)
    axes.plot(curve["onset"] / 60, curve["perclos"] * 100, color=BLUE)
    axes.set(xlabel="Time (min)", ylabel="PERCLOS (%)", ylim=(0, None))


@picture
def eog():
    session = drowsy_session(2400, seed=5)
    found = fatigue.Movements.of(session.eog)
    left, right = panels(1, 1)
    seconds = np.arange(len(session.eog.vertical)) / session.eog.rate_hz
    part = (seconds > 1200) & (seconds < 1220)
    left.plot(seconds[part], session.eog.vertical[part], color="black", lw=0.6)
    blinks = fatigue.eog_events(found).filter(pl.col("peak").is_between(1200, 1220), kind="blink")
    for onset, offset in blinks.select("onset", "offset").rows():
        left.axvspan(onset, offset, color=ORANGE, alpha=0.3, lw=0)
    left.set(xlabel="Time (s)", ylabel="Vertical EOG (µV)", title="Blinks")
    left.locator_params(nbins=5)
    table = fatigue.eog_features(found, session.tracker)
    held_out = fatigue.evaluate({"p01": table}, "folds").windows.sort("onset")
    right.plot(table["onset"] / 60, table["smoothed"] * 100, color=GREY, label="eye tracker")
    right.plot(held_out["onset"] / 60, held_out["prediction"] * 100, color=BLUE, label="EOG")
    right.set(xlabel="Time (min)", ylabel="PERCLOS (%)", title="Held-out prediction")
    right.legend()


@picture
def pupil_ellipse():
    lids = {"Open": 1.6, "Lowered": 0.9, "Half covered": 0.3, "Shut": -np.inf}
    for seed, (axes, title) in enumerate(zip(panels(1, 1, 1, 1, height=2.3), lids, strict=True)):
        random = np.random.default_rng(seed)
        image = photograph(random, near_eye(random, 192, (96, 96), 36, lids[title]).light)
        show(axes, image, title)
        if (pupil := wearable.PupilDetector().detect(image)).visible:
            size = pupil.major, pupil.minor
            axes.add_patch(Ellipse((pupil.x, pupil.y), *size, angle=pupil.angle, fc="none", ec="y"))


class ColourDetector:
    """Finds the room's things by their colours, since DETR knows photographs and not drawings."""

    identity = COLOURS

    def __call__(self, images):
        return [list(self.find(image.astype(int))) for image in images]

    def find(self, image):
        for label, colour in COLOURS.items():
            y, x = (abs(image - colour).max(axis=2) < 50).nonzero()
            yield attention.Detection(label, 0.95, np.array([x.min(), y.min(), x.max(), y.max()]))


@picture
def scene():
    with write_video(Path("walk.mp4")) as add:
        for frame in range(60):
            add(np.asarray(room()), frame / 10)
    centres = {name: np.reshape(box, (2, 2)).mean(axis=0) for name, box in THINGS.items()}
    path = np.repeat([centres[n] for n in ("book", "bowl", "ball", "bowl")], (90, 210, 120, 180), 0)
    x, y = (path + np.random.default_rng(0).normal(0, 0.3, path.shape)).T
    pl.DataFrame({"time": np.arange(600) / 100, "x": x, "y": y}).write_csv("walk.csv")
    settings = attention.SceneSettings(detector=ColourDetector(), poses=False)
    found = attention.describe("walk.csv", "described", scene="walk.mp4", settings=settings)
    left, right = panels(1, 1, height=2.6)
    show(left, room(), "Objects and gaze")
    for thing in found.objects.filter(frame=0).iter_rows(named=True):
        corner = thing["left"], thing["top"]
        size = thing["right"] - thing["left"], thing["bottom"] - thing["top"]
        left.add_patch(Rectangle(corner, *size, fill=False))
        left.annotate(thing["label"], corner, (0, 3), textcoords="offset points")
    left.plot(x[200], y[200], "o", ms=12, mfc="none", mec="yellow", mew=2)
    looks = found.looks.drop_nulls("label")
    right.barh(looks["label"], looks["offset"] - looks["onset"], 0.5, looks["onset"], color=BLUE)
    right.set(xlabel="Time (s)", title="What was looked at")


@picture
def poster():
    lens = Lens((800, 450), (520, 520), (400, 225), (-0.3, 0.1))
    sheet, size = Image.fromarray(glasses.poster(7)), np.array([600.0, 450.0])
    pen = ImageDraw.Draw(sheet)
    pen.rectangle((0, 0, 600, 150), "white")
    pen.text((300, 75), "Spring Concert", "#19202a", anchor="mm", font_size=76)
    Path("posters").mkdir()
    sheet.save("posters/concert.png")
    wall = np.asarray(room())
    places = np.array([[120, 75], [260, 80], [440, 70], [310, 290], [330, 310], [150, 360]])
    for seed in range(3):
        wearer, times = glasses.Wearer(lens, seed, distance=1.5), np.arange(0, 4, 0.01)
        scatter = np.random.default_rng(seed).normal(0, 14, places.shape)
        gaze = wearer.sees(times, glasses.looks_at(times, places + scatter, seed), size)
        frames = ((wearer.draw(wall, np.asarray(sheet), time), time) for time in times[::5])
        glasses.write_glasses(Path(f"visitors/p0{seed + 1}"), frames, times, gaze, lens)
    areas = "name,shape,x,y,width,height\ntitle,rect,0,0,600,150\nphoto,rect,0,150,600,300"
    Path("visitors/aois.csv").write_text(areas)
    run("run visitors --references posters -o results --jobs 1")
    mapped = wearable.map_gaze("visitors/p01", reference="posters/concert.png")
    left, middle, right = panels(1.78, 1.33, 1.1, height=2.2)
    show(left, Video("visitors/p01/gaze.mp4").images_at([30])[0], "Scene video")
    left.fill(*mapped.tracks[0].outline(30).T, fill=False, color="#18b868", linewidth=2)
    left.plot(*mapped.footage.gaze_at(1.5)[0], "o", ms=10, mfc="none", mec="#e11e3c", mew=2)
    stimulus = plots.load_stimulus("posters/concert.png", mapped.recording)
    plots.plot_heat_map(middle, pl.read_csv("results/events.csv"), stimulus.bounds, stimulus, 24)
    middle.set(title="On the poster", xticks=[], yticks=[])
    dwell = pl.read_csv("results/aoi_measures.csv")
    means = dwell.group_by("aoi", maintain_order=True).agg(pl.mean("dwell"))
    right.bar(means["aoi"], means["dwell"], 0.6, color=BLUE)
    right.plot(dwell["aoi"], dwell["dwell"], "o", color=ORANGE, ms=4)
    right.set(title="Dwell (s)")


@picture
def causes():
    made = two_choice_study()
    made.triplets.write_csv("seen.csv")
    made.behaviours.write_csv("coding.csv")
    run("attention explain seen.csv --behaviours coding.csv -o causes")
    effects = pl.read_csv("causes/effects.csv")
    axes, rows = panels(1, height=2.6), np.arange(len(effects))
    axes.barh(rows - 0.2, effects["share_with"] * 100, 0.4, color=BLUE, label="cue seen")
    axes.barh(rows + 0.2, effects["share_without"] * 100, 0.4, color=GREY, label="cue not seen")
    names = pl.format("{} {} {}\n→ {}", "subject", "relation", "object", "behaviour")
    axes.set_yticks(rows, effects.fill_null("").select(names).to_series())
    axes.set(xlabel="Sessions in which the behaviour followed (%)", xlim=(0, 100))
    axes.invert_yaxis()
    axes.figure.legend(loc="outside upper right", ncols=2)


def save(name):
    """A picture is what its function returns, or else the figure that it drew."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), plt.rc_context(STYLE):
        if (image := PICTURES[name]()) is None:
            plt.savefig("figure.png", dpi=140)
            plt.close()
            image = Image.open("figure.png")
        image.thumbnail((1120, 1120))
        target = ROOT / "docs" / "pictures" / f"{name.replace('_', '-')}.webp"
        image.convert("RGB").save(target, quality=80, method=6)


if __name__ == "__main__":
    for name in sys.argv[1:] or PICTURES:
        save(name)
