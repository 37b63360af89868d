"""Faults in the settings, found before any recording is read: they would fail every one."""

from gazelab.core.pairs import parse_screen
from gazelab.formats import read_options
from gazelab.formats.annotations.aois import read_aois
from gazelab.study.naming import read_participants
from gazelab.study.settings import Settings


def check_settings(settings: Settings) -> None:
    """What is slow to import is imported only for a setting that needs it."""
    read_options(**settings.reading)
    if settings.screen or settings.camera_at:
        parse_screen(settings.screen, settings.screen_cm, settings.camera_at)
    if settings.aois:
        read_aois(settings.aois)
    if settings.participants:
        read_participants(settings.participants)
    if settings.stimuli:
        from gazelab.events.stimuli import list_stimuli

        list_stimuli(settings.stimuli, videos=True)
    if settings.method:
        from gazelab.events.detect import method_named

        method_named(settings.method)
    if settings.definition:
        from gazelab.fatigue.closure import Definition

        Definition.named(settings.definition)
    if settings.saliency:
        from gazelab.saliency import load_model

        load_model(settings.saliency_model)
