"""Gathers the site's pages in one folder: those in docs/, the README, the changelog, the examples and the reference."""

import re
import shutil
from pathlib import Path

import systemone as so
import systemone.testing

ROOT = Path(__file__).resolve().parents[2]
SECTIONS = {
    "Clients": "Client AsyncClient Retry Budget Cache Windows Pack ModelInfo",
    "Questions": "Questions Question load_questions dump_questions",
    "Images and files": "Image File Asset",
    "Responses": "Response Reply Usage Span Violation Extraction Outcome Outcomes AsyncOutcomes validate",
    "Answers": "BoxCoordinates Distribution",
    "Evaluation": "Report QuestionReport Comparison Change Thresholds Verdict fit_threshold ThresholdFit",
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
        options = (
            "\n    options: {merge_init_into_class: false}" if title in ("Responses", "Answers", "Evaluation") else ""
        )
        lines += [f"## {title}", *(f"::: systemone.{name}{options}" for name in names)]
    return "\n\n".join(lines)


def with_site_links(markdown):
    """Turn the links that work in the repository into ones that work in the site."""
    markdown = markdown.replace("](docs/", "](").replace("](../", "](")
    markdown = markdown.replace("](CHANGELOG.md", "](changelog.md").replace("](CONTRIBUTING.md", "](contributing.md")
    return re.sub(r"(\]\((?:examples|openapi)/\w+\.(?:py|yaml))\)", r"\1.md)", markdown)


def gather(folder):
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(ROOT / "docs", folder)
    for source, name in (("README", "index"), ("CHANGELOG", "changelog"), ("CONTRIBUTING", "contributing")):
        shutil.copy(ROOT / f"{source}.md", folder / f"{name}.md")
    for page in folder.glob("*.md"):
        page.write_text(with_site_links(page.read_text(encoding="utf-8")), encoding="utf-8")
    (folder / "reference.md").write_text(reference(), encoding="utf-8")
    for path in (*ROOT.glob("examples/*.py"), *ROOT.glob("openapi/*.yaml")):
        name, code = path.relative_to(ROOT).as_posix(), path.read_text(encoding="utf-8")
        page = folder / f"{name}.md"
        page.parent.mkdir(exist_ok=True)
        page.write_text(f"# {name}\n\n````{path.suffix[1:]}\n{code}````", encoding="utf-8")
    shutil.copy(ROOT / "examples" / "labelling.ipynb", folder / "examples")


if __name__ == "__main__":
    gather(ROOT / ".site-source")
