import tomllib
from pathlib import Path

from gazelab.study.settings import load_settings

FILE = Path(__file__).with_name("v1-study.toml")


def test_every_key_of_version_1_keeps_its_meaning():
    settings = load_settings(FILE)
    for key, typed in tomllib.loads(FILE.read_text()).items():
        value = getattr(settings, key)
        assert value == ((FILE.parent / typed).resolve() if isinstance(value, Path) else typed)
