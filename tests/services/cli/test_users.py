from retinaq.services.access.passwords import check_password
from tests.support.clinics import PASSWORD
from tests.support.stack import retinaq


def test_a_lost_password_is_replaced_from_the_server(stack):
    user = {"username": "forgetful", "name": "F", "password": PASSWORD, "roles": ["uploader"]}
    user_id = stack.client.post("/api/v1/users", json=user).json()["id"]
    printed = retinaq("users", "password", "Forgetful", "--data-dir", stack.data_dir).stdout.strip()
    tried = [check_password(stack.backend.database, "forgetful", password, "") for password in (PASSWORD, printed)]
    assert tried == [None, user_id]
    assert "no user called nobody" in retinaq("users", "password", "nobody", "--data-dir", stack.data_dir).stderr
