import pytest

from ledger.models import Device

TOKEN = "ab12" * 16
DEVICE = {"user_id": "user-1", "device_id": "phone", "platform": "apns", "token": TOKEN}


@pytest.fixture
def caller(add_agent):
    return add_agent(sandbox=True)


def devices(caller, user_id="user-1"):
    return [device["device_id"] for device in caller.get("/v1/devices", user_id=user_id).json()["results"]]


def test_a_device_is_registered_then_refreshed(caller):
    responses = [caller.post("/v1/devices", DEVICE | {"token": token}) for token in (TOKEN, "cd34" * 16)]

    assert [(r.status_code, r.json()["token_end"]) for r in responses] == [(201, "12ab12"), (200, "34cd34")]
    assert devices(caller) == ["phone"]


@pytest.mark.parametrize("token", [TOKEN, "abc", "a1"])
def test_a_whole_token_is_never_shown(caller, token):
    caller.register("phone", token)

    assert f'{token}"' not in caller.get("/v1/devices", user_id="user-1").text


def test_a_token_that_moves_leaves_its_first_user(caller):
    caller.register("phone", TOKEN)
    caller.register("phone", TOKEN.upper(), user_id="user-2")

    assert (devices(caller), devices(caller, "user-2")) == ([], ["phone"])


def test_a_removed_device_gets_no_push(caller):
    caller.register("a/b", TOKEN)

    assert [caller.delete("/v1/devices/a%2Fb").status_code for _ in range(2)] == [204, 404]
    assert (devices(caller), caller.push()["code"]) == ([], "no_devices")


def test_removing_a_device_id_that_two_users_have_needs_the_user(caller):
    caller.register("phone", TOKEN)
    caller.register("phone", "cd34", user_id="user-2")

    assert caller.delete("/v1/devices/phone").json()["field"] == "user_id"
    assert caller.delete("/v1/devices/phone?user_id=user-2").status_code == 204
    assert (devices(caller), devices(caller, "user-2")) == (["phone"], [])


def test_devices_belong_to_their_agent(caller, add_agent):
    caller.register("phone", TOKEN)
    other = add_agent(sandbox=True)

    assert (devices(other), other.delete("/v1/devices/phone").status_code) == ([], 404)
    assert other.push()["code"] == "no_devices"
    other.register("tablet", TOKEN)
    assert devices(caller) == ["phone"]


@pytest.mark.parametrize(
    "wrong",
    [{"platform": "web"}, {"platform": []}, {"token": "a b"}, {"token": ""}, {"user_id": None}, {"time_zone": "Mars"}],
    ids=ascii,
)
def test_a_bad_registration_is_named_and_saves_nothing(caller, wrong):
    response = caller.post("/v1/devices", DEVICE | wrong)

    assert (response.status_code, [response.json()["field"]], Device.objects.exists()) == (400, list(wrong), False)


def test_listing_needs_a_user(caller):
    assert caller.get("/v1/devices").json()["field"] == "user_id"


def test_a_push_is_one_message_with_an_attempt_for_each_device(caller):
    caller.register("phone", TOKEN)
    caller.register("tablet", "fcm-token", platform="fcm")
    first, again = caller.push(), caller.push(text="Other words")

    assert (first["status"], again["status"], again["budget"]["used"]) == ("sent", "already_sent", 1)
    assert sorted(attempt["device_id"] for attempt in caller.look(first)["attempts"]) == ["phone", "tablet"]


def test_an_oversized_push_is_refused(caller):
    response = caller.post("/v1/push/send", {"run_id": 1, "purpose": "notify", "user_id": 1, "text": "😀" * 1100})

    assert (response.status_code, response.json()["field"]) == (400, "text")
