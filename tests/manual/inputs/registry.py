"""Which function makes which file."""

import re

from tests.manual.pages import name_of, steps_of

MAKERS = {}


def makes(*names):
    """A name may start with `page.md:`, where pages mean different things by it."""

    def register(maker):
        MAKERS.update(dict.fromkeys(names, maker))
        return maker

    return register


def provide(page, folder):
    """Make each known file that the page's examples mention before they write it."""
    code = "\n".join(step.bare for step in steps_of(page))
    own = f"{name_of(page)}:"
    for name in dict.fromkeys(key.removeprefix(own) for key in MAKERS):
        first = re.search(rf"(-o |--report )?(?<![\w./-]){re.escape(name)}(?![\w.-])", code)
        if first and not first[1]:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            MAKERS.get(own + name, MAKERS.get(name))(folder / name)
