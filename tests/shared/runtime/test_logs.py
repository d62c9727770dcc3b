import json
import logging

from retinaq.shared.runtime.logs import JsonFormatter


def test_a_line_is_json_with_its_ids_and_without_an_exceptions_text(caplog):
    name = "Asha Rao.jpg"
    try:
        raise KeyError(name)
    except KeyError:
        logging.getLogger("retinaq").exception("attempt failed", extra={"job_id": 7})
    text = JsonFormatter("worker").format(caplog.records[0])
    line = json.loads(text)
    assert (line["message"], line["job_id"], line["exception"]) == ("attempt failed", 7, "KeyError")
    assert __file__ in line["traceback"][0]
    assert "Asha" not in text
