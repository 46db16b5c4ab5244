"""A MkDocs hook that writes the reference of the commands from their own --help."""

from typer.testing import CliRunner

from raymeta.cli import COMMANDS, build_app

MARK = "<!-- commands -->"


def on_page_markdown(markdown: str, **_: object) -> str:
    if MARK not in markdown:
        return markdown
    app, runner = build_app(), CliRunner()
    helps = {name: runner.invoke(app, [name, "--help"], prog_name="raymeta").output for name in COMMANDS}
    sections = (f"## raymeta {name}\n\n```text\n{text}```" for name, text in helps.items())
    return markdown.replace(MARK, "\n\n".join(sections))
