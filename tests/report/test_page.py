import polars as pl

from gazelab.report.page import Commands, Headline, Headlines, Section, Table, Text, write_page


def test_users_text_stays_text_everywhere(tmp_path):
    text = "<script>alert(1)</script>"
    blocks = [
        Text(text),
        Commands([text]),
        Headlines([Headline(text, text, text)]),
        Table(pl.DataFrame({text: [text]}), text),
    ]
    write_page(tmp_path / "a.html", text, [Section(text, blocks)], notice=text)
    html = (tmp_path / "a.html").read_text()
    assert text not in html
    assert html.count("&lt;script&gt;alert(1)") == 12
