import subprocess
import sys

SCRIPT = """
import sys
sys.modules["torch"] = None
from gazelab.report.page import Table
from gazelab.study.demo.sections import attention_sections
from gazelab.core.outputs import Kind, Outputs
(section,) = attention_sections(Outputs().folder(sys.argv[1], Kind('demo')))
effects = next(block.table for block in section.blocks if isinstance(block, Table))
print(*sorted(cause.replace(" \\u00b7", "") for cause in effects["Cause"]), sep="\\n")
"""


def test_the_demo_finds_the_four_cues_without_pytorch(tmp_path):
    found = subprocess.check_output([sys.executable, "-c", SCRIPT, tmp_path], text=True)
    assert found.splitlines() == [
        f"person pointing {limb}at {target}"
        for limb in ("a leg ", "")
        for target in ("ball", "bowl")
    ]
