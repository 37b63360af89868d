"""Each method on simulated trackers, with seeds that training did not use.

python -m benchmarks.events.simulated
"""

from dataclasses import replace

from benchmarks.printing import print_row
from gazelab import detect_events
from gazelab.simulate.gaze_signal import Viewer, simulate_gaze
from gazelab.simulate.gaze_signal_tracker import WEBCAM, TrackerModel
from tests.events.scoring import matched

TRACKERS = {
    "2000 Hz, 0.01 deg": TrackerModel(rate_hz=2000, noise_deg=0.01),
    "300 Hz, 0.4 deg, 20% lost": TrackerModel(
        rate_hz=300, noise_deg=0.4, spikes_per_s=2, loss_share=0.2, loss_ms=40
    ),
    "60 Hz, 0.15 deg": TrackerModel(rate_hz=60, noise_deg=0.15),
    "Webcam, 30 Hz, 0.6 deg": WEBCAM,
    "Webcam, 15 Hz, 2.5 deg": replace(WEBCAM, rate_hz=15, noise_deg=2.5, jitter=0.5),
}
"""The last is noisier and more uneven than any tracker in training."""


def main():
    print(
        "Saccades over 3 deg found; reported saccades that are real; reported blinks that are real"
    )
    print_row("", ["found", "real", "blinks"])
    for name, tracker in TRACKERS.items():
        made = simulate_gaze(300, Viewer(fixation_ms=350, saccade_deg=6), tracker, seed=1)
        true = made.events.filter(kind="saccade")
        print(name)
        for method in ("learned", "ivt", "idt", "engbert-kliegl"):
            events = detect_events(made.recording, method)
            found = events.filter(kind="saccade")
            shares = (
                matched(true.filter(true["amplitude"] > 3), found),
                matched(found, true),
                matched(events.filter(kind="blink"), made.events.filter(kind="blink"), 0.2),
            )
            print_row(f"  {method}", shares)


if __name__ == "__main__":
    main()
