"""Eye movements and what is measured from them."""

from gazelab.events.detect import describe_detection, detect_events
from gazelab.events.engbert_kliegl import EngbertKliegl
from gazelab.events.idt import IDT
from gazelab.events.ivt import IVT
from gazelab.events.kinds import EventKind
from gazelab.events.learned import Learned

__all__ = [
    "IDT",
    "IVT",
    "EngbertKliegl",
    "EventKind",
    "Learned",
    "describe_detection",
    "detect_events",
]
