"""MkDocs hooks. They add the README, the changelog, the examples and the reference to the pages in docs/."""

import re
from pathlib import Path

from mkdocs.structure.files import File, InclusionLevel

import systemone as so
import systemone.testing

ROOT = Path(__file__).resolve().parents[2]
SECTIONS = {
    "Clients": "Client AsyncClient Retry Budget Cache Windows ModelInfo",
    "Questions": "Questions Question load_questions dump_questions",
    "Images and files": "Image File Asset",
    "Responses": "Response Reply Usage Span Violation Extraction Outcome Outcomes AsyncOutcomes validate",
    "Answers": "BoxCoordinates Distribution",
    "Thresholds": "fit_threshold ThresholdFit",
    "Providers": "Provider Limits Dialect Request Payload ErrorDetail Check",
    "Errors": "SystemOneError",
    "Types in signatures": "",
}


def section_of(name):
    exported = getattr(so, name)
    if isinstance(exported, type) and issubclass(exported, so.Question):
        return "Questions"
    if isinstance(exported, type) and name.endswith("Answer"):
        return "Answers"
    return "Errors" if name.endswith("Error") else "Types in signatures"


def reference():
    sections = {title: names.split() for title, names in SECTIONS.items()}
    placed = {name for names in sections.values() for name in names}
    for name in so.__all__:
        if name not in placed and not name.startswith("_"):
            sections[section_of(name)].append(name)
    sections["Testing"] = [f"testing.{name}" for name in systemone.testing.__all__]
    lines = ["# Reference", "Everything here is imported from `systemone`, apart from the last section."]
    for title, names in sections.items():
        # Users never build these, so their constructors are left out.
        options = "\n    options: {merge_init_into_class: false}" if title in ("Responses", "Answers") else ""
        lines += [f"## {title}", *(f"::: systemone.{name}{options}" for name in names)]
    return "\n\n".join(lines)


def on_files(files, config):
    def add(path, content, **options):
        files.append(File.generated(config, path, content=content, **options))

    add("index.md", (ROOT / "README.md").read_text(encoding="utf-8"))
    add("changelog.md", (ROOT / "CHANGELOG.md").read_text(encoding="utf-8"))
    add("reference.md", reference())
    add("examples/labelling.ipynb", (ROOT / "examples" / "labelling.ipynb").read_bytes())
    for path in (*ROOT.glob("examples/*.py"), *ROOT.glob("openapi/*.yaml")):
        name, code = path.relative_to(ROOT).as_posix(), path.read_text(encoding="utf-8")
        add(f"{name}.md", f"# {name}\n\n````{path.suffix[1:]}\n{code}````", inclusion=InclusionLevel.NOT_IN_NAV)
    return files


def on_page_markdown(markdown, **_):
    """Turn the links that work in the repository into ones that work in the site."""
    markdown = markdown.replace("](docs/", "](").replace("](../", "](").replace("](CHANGELOG.md", "](changelog.md")
    return re.sub(r"(\]\((?:examples|openapi)/\w+\.(?:py|yaml))\)", r"\1.md)", markdown)
