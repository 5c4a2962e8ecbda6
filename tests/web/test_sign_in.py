"""Tokens, OpenID Connect and LTI, through a proxy with TLS. The provider is oidc-provider-mock."""

import json
import shutil
import time
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace

import httpx
import pytest
from joserfc import jwt
from joserfc.jwk import KeySet, OctKey, RSAKey
from servers import TOKEN, in_thread, serving, tls_proxy

import lakb

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

STAT, HIST = "STAT101-2025-09", "HIST101-2025-09"
LTI = "https://purl.imsglobal.org/spec/lti/claim/"
ROLE = "http://purl.imsglobal.org/vocab/lis/v2/"
PAGE = {"Accept": "text/html"}
FROM_ELSEWHERE = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document", "Origin": "https://lms.test"}


@pytest.fixture(scope="module")
def world(demo_kb, tmp_path_factory):
    """lakb behind its proxy, an identity provider, and a platform that publishes its key."""
    from oidc_provider_mock import run_server_in_thread

    folder = tmp_path_factory.mktemp("sign-in") / "kb"
    shutil.copytree(demo_kb.folder.path, folder, ignore=shutil.ignore_patterns("cache"))
    key = RSAKey.generate_key(2048, {"kid": "platform"})

    class Platform(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response_only(200 if self.path == "/mod/lti/certs.php" else 404)
            self.end_headers()
            self.wfile.write(json.dumps(KeySet([key]).as_dict(private=False)).encode())

    with ExitStack() as stack:
        environment = stack.enter_context(pytest.MonkeyPatch.context())
        environment.setenv("LAKB_OIDC_SECRET", "secret")
        environment.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
        environment.setenv("no_proxy", "127.0.0.1")
        provider = stack.enter_context(run_server_in_thread(require_nonce=True))
        issuer = f"http://127.0.0.1:{provider.server_port}"
        platform = f"http://127.0.0.1:{stack.enter_context(in_thread(Platform))}"
        options = ["--oidc-issuer", issuer, "--oidc-client-id", "lakb", "--workers", "1"]
        options += ["--lti-issuer", platform, "--lti-client-id", "tool", "--lti-deployment", "1"]
        server = stack.enter_context(serving(folder, *options))
        url, trust = stack.enter_context(tls_proxy(server.client.base_url.port))
        yield SimpleNamespace(
            kb=lakb.open(folder),
            url=url,
            trust=trust,
            issuer=issuer,
            platform=platform,
            key=key,
            provider=provider,
        )


@pytest.fixture
def browser(world):
    with httpx.Client(base_url=world.url, verify=world.trust, trust_env=False, timeout=120) as client:
        yield client


@pytest.fixture
def add(world, cli):
    """Adds a user for the length of a test, and gives their token."""
    names = []

    def add_user(name, role, *options):
        result = cli("users", "add", name, "--role", role, *options, kb=world.kb)
        assert result.exit_code == 0, result.output
        names.append(name)
        return result.stdout.removesuffix("\n")

    yield add_user
    for name in names:
        cli("users", "remove", name, kb=world.kb)


def students(browser):
    """By run, how many students the browser's user sees. None if it is not signed in."""
    response = browser.get("/queries/ranking", headers={"Accept": "text/csv"})
    if response.status_code == 401:
        return None
    runs = [line.partition(",")[0] for line in response.raise_for_status().text.splitlines()[1:]]
    return {run: runs.count(run) for run in runs}


def expected(world, run, tutor=None):
    query = "SELECT ?e { ?r lakb:runId ?run . ?e lakb:inRun ?r ; lakb:rank ?rank ; attr:tutor ?tutor }"
    return {run: len(world.kb.rows(query, run=run, tutor=tutor))}


def test_a_personal_token_signs_in_until_its_user_is_removed(world, browser, add, cli):
    token = add("Tutor-1", "tutor")
    bearer = {"Authorization": f"Bearer {token}"}
    assert browser.get("/sparql?query=ASK{}", headers=bearer).status_code == 403
    welcome = browser.get("/", params={"token": token})
    cookie = welcome.headers["set-cookie"]
    assert "Secure" in cookie and "HttpOnly" in cookie and "SameSite=lax" in cookie and token not in cookie
    assert students(browser) == expected(world, STAT, "tutor-1")
    stored = b"".join(file.read_bytes() for file in world.kb.folder.path.glob("casework*"))
    assert token.encode() not in stored and next(iter(browser.cookies.values())).encode() not in stored
    assert cli("users", "remove", "tutor-1", kb=world.kb).exit_code == 0
    assert students(browser) is None
    assert browser.get("/", headers=bearer).status_code == 401
    add("tutor-1", "tutor")
    assert students(browser) is None


def test_a_session_ends_on_sign_out_and_in_time(world, browser, add):
    form = {"token": f" {add('lead', 'lead', '--run', HIST.lower())}\n"}
    assert 'name="token"' in browser.get("/worklist", headers=PAGE).text
    assert "not valid" in browser.post("/sign-in", data={"token": "wrong"}, headers=PAGE).text
    browser.post("/sign-in", data=form)
    assert students(browser) == expected(world, HIST)
    copied = dict(browser.cookies)
    assert browser.post("/sign-out", headers={"Origin": world.url}).status_code == 303
    browser.cookies.update(copied)
    assert students(browser) is None

    browser.cookies.clear()
    browser.post("/sign-in", data=form)
    for hours, is_live in ((11.9, True), (0.2, False)):
        with world.kb.casework.writing() as database:
            database.execute("UPDATE sessions SET expires = expires - ?", [hours * 3600])
        assert (students(browser) is not None) == is_live


def test_another_server_process_honours_sessions_but_not_those_of_an_old_token(world, browser, add):
    cookies = []
    for token in (add("tutor-2", "tutor"), TOKEN):
        browser.cookies.clear()
        browser.get("/", params={"token": token})
        cookies.append("; ".join(map("=".join, browser.cookies.items())))
    with serving(world.kb.folder.path, token="another-token-for-the-tests") as restarted:
        del restarted.client.headers["Authorization"]
        answers = [restarted.client.get("/queries", headers={"Cookie": cookie}) for cookie in cookies]
    assert [answer.status_code for answer in answers] == [200, 401]


@pytest.mark.parametrize(
    "headers",
    [
        FROM_ELSEWHERE,
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"},
        {"Origin": "https://lms.test"},
        {"Origin": "https://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_no_write_is_taken_from_another_site(browser, headers):
    from lakb.web.routes import ROUTES

    browser.get("/", params={"token": TOKEN})
    paths = ["/sign-in", "/sign-out", *(route.path for route in ROUTES if "POST" in route.methods)]
    assert {browser.post(path, headers=headers).status_code for path in paths} == {403}
    assert browser.get("/static/lakb.css").status_code == 200


def test_an_unknown_address_gets_a_page(browser):
    browser.get("/", params={"token": TOKEN})
    for path in ("/nothing", "/static/nothing.css"):
        response = browser.get(path, headers=PAGE)
        assert response.status_code == 404 and "no page at this address" in response.text
        assert 'href="/"' in response.text


def test_the_trail_says_who_saw_whom(world, browser, add, cli):
    own, other = (
        world.kb.rows("worklist", run=STAT, tutor=name)[0]["student"] for name in ("tutor-2", "tutor-1")
    )
    browser.get("/", params={"token": add("TUTOR-2", "tutor")})
    statuses = [browser.get("/student", params={"id": id_}).status_code for id_ in (own, other)]
    assert statuses == [200, 404]
    browser.get("/queries/runs")
    browser.get("/queries/risk.csv", params={"run": STAT})

    def audit(*options):
        rows = json.loads(cli("audit", *options, "--format", "json", kb=world.kb).stdout)
        return [(row["run"], row["student"], row["what"]) for row in rows if row["run"] == STAT]

    assert audit("--user", "tutor-2") == [(STAT, own, "profile"), (STAT, None, "query risk")]
    assert audit("--student", own, "--user", "tutor-2") == audit("--user", "tutor-2")
    assert (STAT, own, "profile") not in audit("--student", other)
    assert audit("--user", "someone else") == []
    held = json.loads(cli("export", "--student", own, kb=world.kb).stdout)
    assert ("TUTOR-2", "profile") in [(row["user"], row["what"]) for row in held["access"]]


def at_provider(world, browser, subject, **claims):
    """Begin a sign-in, and give the address to which the provider sends the browser back."""
    browser.put(f"{world.issuer}/users/{subject}", json=claims).raise_for_status()
    request = httpx.URL(browser.get("/oidc/login").headers["location"])
    assert request.params["redirect_uri"] == f"{world.url}/oidc/callback"
    assert request.params["code_challenge_method"] == "S256"
    return browser.post(request, data={"sub": subject}).headers["location"]


def test_openid_connect_signs_in_a_known_user_once(world, browser, add):
    add("lead@college.test", "lead", "--run", HIST)
    assert "/oidc/login" in browser.get("/", headers=PAGE).text
    callback = at_provider(world, browser, "1", email="Lead@College.test", email_verified=True)
    before = httpx.Cookies(browser.cookies)
    assert browser.get(callback, headers=FROM_ELSEWHERE).headers["location"] == "/"
    assert students(browser) == expected(world, HIST)
    for cookies in (before, None):
        browser.cookies = cookies
        assert browser.get(callback).status_code == 403
        assert students(browser) is None


@pytest.mark.parametrize(
    ("claims", "words"),
    [
        ({"email": "stranger@college.test"}, "is not a user here"),
        ({"email": "lead@college.test", "email_verified": False}, "has not verified"),
        ({"name": "lead@college.test"}, "did not give your email"),
    ],
)
def test_openid_connect_refuses_anyone_else(world, browser, add, claims, words):
    add("lead@college.test", "analyst")
    response = browser.get(at_provider(world, browser, "2", **claims))
    assert response.status_code == 403 and words in response.text
    assert students(browser) is None


@pytest.mark.parametrize("fault", ["expired", "wrongly signed"])
def test_openid_connect_refuses_a_bad_id_token(world, browser, add, monkeypatch, fault):
    add("lead@college.test", "analyst")
    callback = at_provider(world, browser, "3", email="lead@college.test")
    application = world.provider.app.wsgi_app

    def altered(environ, start_response):
        """The provider's own answer, with its clock years slow or with other keys in its key set."""
        if fault == "wrongly signed" and environ["PATH_INFO"] == "/jwks":
            keys = json.loads(b"".join(application(environ, lambda *_: None)))
            keys["keys"][0]["n"] = world.key.as_dict(private=False)["n"]
            start_response("200 OK", [("Content-Type", "application/json")])
            return [json.dumps(keys).encode()]
        with pytest.MonkeyPatch.context() as patch:
            if fault == "expired":
                patch.setattr(time, "time", lambda: 1_700_000_000)
            return list(application(environ, start_response))

    monkeypatch.setattr(world.provider.app, "wsgi_app", altered)
    response = browser.get(callback)
    assert response.status_code == 403 and fault in response.text
    assert students(browser) is None


def instructor(username, run=STAT):
    return {
        "sub": "7",
        f"{LTI}message_type": "LtiResourceLinkRequest",
        f"{LTI}version": "1.3.0",
        f"{LTI}deployment_id": "1",
        f"{LTI}roles": [f"{ROLE}membership#Instructor"],
        f"{LTI}context": {"id": "2", "label": run},
        f"{LTI}ext": {"user_username": username},
    }


def signed_launch(world, browser, claims, changes=None, key=None, initiation=None):
    """Begin a launch as the platform does, and give the form that it would then have the browser post."""
    login = (initiation or {"login_hint": "7"}) | {"iss": world.platform, "client_id": "tool"}
    request = httpx.URL(browser.post("/lti/login", data=login, headers=FROM_ELSEWHERE).headers["location"])
    assert str(request).startswith(f"{world.platform}/mod/lti/auth.php?")
    wanted = {"redirect_uri": f"{world.url}/lti/launch", "response_mode": "form_post", "prompt": "none"}
    wanted |= {name: login[name] for name in ("login_hint", "lti_message_hint") if name in login}
    assert wanted.items() <= dict(request.params).items()
    now = int(time.time())
    fresh = {
        "iss": world.platform,
        "aud": "tool",
        "nonce": request.params["nonce"],
        "iat": now,
        "exp": now + 60,
    }
    header = {"alg": "HS256" if isinstance(key, OctKey) else "RS256", "kid": "platform"}
    token = jwt.encode(header, claims | fresh | (changes or {}), key or world.key)
    return {"id_token": token, "state": request.params["state"]}


def launch(browser, form):
    return browser.post("/lti/launch", data=form, headers=FROM_ELSEWHERE)


def test_moodles_own_launches_open_the_run(world, browser, data):
    launches = json.loads((data / "moodle-5" / "lti-launches.json").read_bytes())
    for name in ("teacher1", "tutor1"):
        claims = launches[name]["claims"]
        claims[f"{LTI}context"]["label"] = STAT
        form = signed_launch(world, browser, claims, initiation=launches[name]["initiation"])
        page = browser.get(launch(browser, form).headers["location"], headers=PAGE)
        assert page.status_code == 200 and STAT in page.text and f"<bdi>{name}</bdi>" in page.text
        assert students(browser) == expected(world, STAT)


def test_a_launch_opens_only_its_run_and_only_once(world, browser, add, cli):
    """tutor-3 has caseloads in both runs."""
    add("tutor-3", "tutor")
    form = signed_launch(world, browser, instructor("tutor-3"))
    before = httpx.Cookies(browser.cookies)
    assert launch(browser, form).headers["location"] == f"/worklist?run={STAT}"
    assert students(browser) == expected(world, STAT, "tutor-3")
    launch(browser, signed_launch(world, browser, instructor("tutor-3", HIST)))
    assert students(browser) == expected(world, STAT, "tutor-3") | expected(world, HIST, "tutor-3")
    cli("users", "remove", "tutor-3", kb=world.kb)
    assert students(browser) is None
    for cookies, words in ((before, "used already"), (None, "not begun in this browser")):
        browser.cookies = cookies
        assert words in launch(browser, form).text
        assert students(browser) is None


def test_a_removed_user_cannot_launch_until_they_are_added_again(world, browser, add, cli):
    claims = instructor("left") | {"email": "left@college.test"}
    launch(browser, signed_launch(world, browser, claims))
    cli("users", "add", "Left@College.test", "--role", "tutor", kb=world.kb)
    assert students(browser)
    cli("users", "remove", "Left@College.test", kb=world.kb)
    assert students(browser) is None
    refused = launch(browser, signed_launch(world, browser, claims))
    assert refused.status_code == 403 and "have been removed" in refused.text
    assert students(browser) is None
    add("left@college.test", "tutor")
    launch(browser, signed_launch(world, browser, claims))
    assert students(browser) == expected(world, STAT)


def test_the_lead_of_one_run_launches_another_as_its_tutor(world, browser, add):
    add("tutor-2", "lead", "--run", HIST)
    launch(browser, signed_launch(world, browser, instructor("tutor-2")))
    assert students(browser) == expected(world, STAT, "tutor-2")


def test_an_analysts_launch_gives_no_more_than_its_run(world, browser, add):
    add("tutor-1", "analyst")
    launch(browser, signed_launch(world, browser, instructor("tutor-1")))
    assert students(browser) == expected(world, STAT)
    assert browser.get("/sparql?query=ASK{}").status_code == 403


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({f"{LTI}roles": [f"{ROLE}membership#Learner"]}, "only for the course's teachers"),
        ({f"{LTI}roles": [f"{ROLE}membership#Learner", f"{ROLE}membership#Instructor"]}, "only for"),
        ({f"{LTI}roles": [f"{ROLE}institution/person#Instructor"]}, "only for"),
        ({f"{LTI}roles": "Instructor"}, "only for"),
        ({"iat": 1_700_000_000, "exp": 1_700_000_060}, "expired"),
        ({"exp": "never"}, "not valid"),
        ({"nonce": "of another launch"}, "not valid"),
        ({"aud": "another tool"}, "not valid"),
        ({"iss": "https://lms.test"}, "not valid"),
        ({f"{LTI}deployment_id": "2"}, "deployment"),
        ({f"{LTI}message_type": "LtiDeepLinkingRequest"}, "not an LTI 1.3 launch"),
        ({f"{LTI}context": None}, "short name"),
    ],
)
def test_a_wrong_launch_is_refused(world, browser, changes, words):
    response = launch(browser, signed_launch(world, browser, instructor("someone"), changes))
    assert response.status_code == 403 and words in response.text
    assert students(browser) is None


def test_a_wrongly_signed_launch_is_refused(world, browser):
    keys = (RSAKey.generate_key(2048), OctKey.import_key(world.key.as_dict(private=False)["n"]))
    forms = [signed_launch(world, browser, instructor("someone"), key=key) for key in keys]
    payload = forms[0]["id_token"].split(".")[1]
    forms += [forms[0] | {"id_token": token} for token in (f"eyJhbGciOiJub25lIn0.{payload}.", "", "é.é.é")]
    for form in forms:
        assert "wrongly signed" in launch(browser, form).text
        assert students(browser) is None


def test_a_launch_in_a_frame_offers_a_window_and_one_from_elsewhere_is_refused(world, browser):
    login = {"iss": world.platform, "login_hint": '"><b>'}
    framed = browser.post("/lti/login", data=login, headers=FROM_ELSEWHERE | {"Sec-Fetch-Dest": "iframe"})
    assert 'target="_blank"' in framed.text and '"><b>' not in framed.text
    assert "frame-ancestors 'none'" not in framed.headers["content-security-policy"]
    assert browser.get("/lti/login", params={"iss": "https://lms.test"}).status_code == 403


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["users", "add", " ", "--role", "tutor"], "1 to 200 printable"),
        (["users", "add", "lakb_token", "--role", "tutor"], "server's own token"),
        (["users", "add", "x", "--role", "tutor", "--run", STAT], "Only a lead"),
        (["users", "add", "x", "--role", "lead", "--run", "STAT101-2025-9"], f"Did you mean '{STAT}'"),
        (["users", "add", "TUTOR-1", "--role", "lead"], "already a user called 'tutor-1'"),
        (["users", "remove", "tutor1x"], "Did you mean 'tutor-1'"),
        (["audit", "--student", "nobody"], "no student with the id"),
        (["serve", "--oidc-issuer", "https://id.test"], "needs both"),
        (["serve", "--lti-issuer", "http://lms.test", "--lti-client-id", "x"], "must start with https://"),
    ],
)
def test_a_wrong_command_says_why(world, add, cli, arguments, words):
    add("tutor-1", "tutor")
    result = cli(*arguments, kb=world.kb)
    assert result.exit_code == 2 and words in result.stderr and not result.stdout
