"""The multipart requests, as the OpenAPI document describes them."""

from typing import Any

from retinaq.services.intake.manifest import DateOrder

_BINARY = {"type": "string", "format": "binary"}
_MANIFEST = {
    "manifest": _BINARY | {"description": "CSV, TSV, XLSX, XLS or ODS, with the column `patient`."},
    "date_order": {"type": "string", "enum": list(map(str, DateOrder)), "description": "For dates such as 03/04/2025."},
    "folders": {"type": "string", "description": "A JSON list of the names of the folders that the files are from."},
}
# These bodies are read as streams, so APIFlask does not see them: each path's required part, and all its parts.
_MULTIPART: dict[str, tuple[str, dict[str, object]]] = {
    "/api/v1/batches/{batch_id}/images": (
        "file",
        {
            "descriptions": {"type": "string", "description": "A JSON list of {file, details}, one for each `file`."},
            "bulk": {"type": "boolean", "description": "Keeps a single file from going ahead of other work."},
            **_MANIFEST,
            "file": {"type": "array", "items": _BINARY},
        },
    ),
    "/api/v1/batches/{batch_id}/manifest": ("manifest", {**_MANIFEST}),
    "/api/v1/plans": (
        "files",
        {
            "files": {"type": "string", "description": "A JSON list of paths."},
            "pattern": {"type": "string"},
            "sheet": {
                "type": "array",
                "items": _BINARY,
                "description": "Spreadsheets among the files, by their paths.",
            },
            **_MANIFEST,
        },
    ),
}


def with_multipart(spec: Any) -> Any:
    for path, (required, parts) in _MULTIPART.items():
        schema = {"type": "object", "required": [required], "properties": parts}
        spec["paths"][path]["post"]["requestBody"] = {"content": {"multipart/form-data": {"schema": schema}}}
    return spec
