"""The OpenAPI document."""

import jsonschema
import yaml
from support import ROOT

SPEC = yaml.safe_load((ROOT / "openapi" / "systemone.yaml").read_text())


def follows(schema, data):
    document = {"$ref": f"#/components/schemas/{schema}", "components": SPEC["components"]}
    return jsonschema.Draft202012Validator(document, format_checker=jsonschema.FormatChecker()).is_valid(data)
