from retinaq.services.stack.data_dir import DataDir
from tests.faults.dicom_run import dicom_run, receiving_stack
from tests.support.dicom_peers import Archive
from tests.support.stack import wait_for


def test_a_killed_receiver_loses_and_doubles_nothing_and_the_report_reaches_a_pacs(tmp_path):
    with receiving_stack(tmp_path) as (stack, port), Archive() as pacs:
        [receiver] = stack.processes("hospital.receiver")
        assert [one.laddr for one in receiver.net_connections() if one.status == "LISTEN"] == [("127.0.0.1", port)]
        api = stack.client
        api.post("/api/v1/subscriptions", json={"url": pacs.url, "events": ["case.report"]}).raise_for_status()

        figures = dicom_run(stack, port, tmp_path, photographs=8, kills=2)
        assert figures["kills"] and figures["associations"] > 1 and "failed" not in figures

        eye, version = {"grade": 2, "dme": 0}, api.get("/api/v1/cases/1").json()["version"]
        api.post("/api/v1/cases/1/reviews", json={"left": eye, "right": eye, "version": version}).raise_for_status()
        assert wait_for(pacs.titles) == [("H0", "v1")]
    assert "Asha" not in DataDir(stack.data_dir).log.read_text()
