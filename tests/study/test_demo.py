import re

import gazelab
from gazelab.camera import Calibration


def test_the_demo_tracks_a_drawn_participant_and_says_so(cli, tmp_path):
    run = cli("demo", cwd=tmp_path)
    assert run.returncode == 0, run.stderr
    error = re.search(r"simulated participant: ([\d.]+) cm", run.stdout)[1]
    assert float(error) < 1.5
    assert run.stdout.splitlines()[-1].startswith("  gazelab ")

    folder = tmp_path / "gazelab-demo"
    html = (folder / "report.html").read_text()
    assert "Simulated data" in html
    assert f"{error} cm" in html
    assert re.findall("<h2>(.*)</h2>", html)[:4] == [
        "Where did they look?",
        "What drew the eye?",
        "How alert were they?",
        "Why did they act?",
    ]
    assert html.count("data:image/png") >= 3
    assert not re.search(r'(src|href)="(?!data:|#)', html)
    assert gazelab.read(folder / "participant.gaze").samples["x"].count() > 300
    assert Calibration.load(folder / "participant.cal").summary.n_dots == 13
