"""SMI's exports after an editor turned their tabs into spaces. Their names have spaces too."""

import re

from gazelab.formats.recorded_table import TableSource
from gazelab.formats.typed_table import unix_lines

_SAMPLE_HEADER = r"Time +Type +.*"
_EVENT_HEADER = r"Event Type +(?:Trial|Set) .*"
_SAMPLE_COLUMN = (
    r" +(?=(?:Type|Trial|Set|[LRBH]|Timing|Latency|Frame|Aux\d|Stimulus|Trigger"
    r"|Pupil Confidence)\b)"
)
_EVENT_COLUMN = (
    r" +(?=(?:Trial|Set|Number|Start|End|Duration|Location|Dispersion|Plane|Avg|Amplitude|Peak"
    r"|Average|Description)\b)"
)


class _WithTabs(TableSource):
    def decode(self, content: bytes) -> str:
        lines, width, has_stimulus = unix_lines(super().decode(content)).split("\n"), 0, False
        for number, line in enumerate(lines):
            if re.fullmatch(_SAMPLE_HEADER, line):
                line = re.sub(r"\b([LRB])\t", r"\1 ", re.sub(_SAMPLE_COLUMN, "\t", line.rstrip()))
                width, has_stimulus = line.count("\t"), line.endswith("Stimulus")
            elif re.fullmatch(_EVENT_HEADER, line):
                line = re.sub(_EVENT_COLUMN, "\t", line.rstrip())
            elif width and line[:1].isdigit():
                cells = line.rstrip().split(None, 3 if " MSG " in line else width)
                # Empty cells left no trace, so a picture's name is moved to its place.
                if has_stimulus and " MSG " not in line and re.search(r"\.[A-Za-z]\w+$", cells[-1]):
                    cells[-1:-1] = [""] * (width + 1 - len(cells))
                line = "\t".join(cells)
            elif event := re.match(r"(?:Fixation|Saccade|Blink) [LRB] |UserEvent ", line):
                most = 3 if event[0].startswith("User") else -1
                line = "\t".join([event[0].rstrip(), *line[event.end() :].split(None, most)])
            lines[number] = line
        return "\n".join(lines)


def with_tabs(source: TableSource) -> TableSource:
    """The source with tabs between its cells, if it is such an export and has spaces there."""
    if not re.search(f"(?m)^(?:{_SAMPLE_HEADER}|{_EVENT_HEADER})", source.head_text):
        return source
    return _WithTabs(source.path, source.options, source.notes, source.obeyed)
