"""The chat page and the widget, in a real browser. KE_SCREENSHOTS names a folder for their pictures."""

import os
import re
import shlex
from contextlib import ExitStack

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from deployments.cli import add_commands
from flows.cli.main import build_parser
from ke_core import api
from ke_core.owner import conversations
from ke_core.owner.look import Look, write_look
from tests import online
from tests.serving import served

pytestmark = pytest.mark.slow

PHONE = {"width": 375, "height": 667}
MUGS = """name,colour,price,link,image
Heron Mug,red,$4.00,{site}/heron.html,{site}/mug.svg
Wren <b>Bowl</b>,red,$6.25,javascript:alert(1),javascript:alert(2)
Otter Jug,blue,$9.50,{site}/otter.html,{site}/mug.svg
Finch Cup,green,$3.00,{site}/finch.html,{site}/mug.svg
Stoat Pot,blue,$12.00,{site}/stoat.html,{site}/mug.svg
"""


def say(chat, text):
    count = chat.locator("#messages .assistant").count()
    chat.get_by_label("Your question").fill(text)
    chat.get_by_label("Your question").press("Enter")
    return next_reply(chat, count)


def next_reply(chat, count):
    expect(chat.locator("#messages .assistant")).to_have_count(count + 1)
    return chat.locator("#messages .assistant").last.text_content()


def serious_faults(page):
    found = Axe().run(page).response["violations"]
    return [(fault["id"], fault["nodes"][0]["html"]) for fault in found if fault["impact"] in ("serious", "critical")]


def test_a_visit_on_a_phone_to_a_site_whose_chat_is_behind_nginx(page, tmp_path, own_home):
    page.set_viewport_size(PHONE)
    with ExitStack() as stack:
        site = stack.enter_context(online.site(tmp_path))
        (tmp_path / "mugs.csv").write_text(MUGS.format(site=site))
        model = api.train(api.Setup(kb=tmp_path / "mugs.csv"), tmp_path / "model")
        behind, _ = stack.enter_context(served(lambda: model, keeps_history=True, is_public=True, origins=(site,)))
        snippet = online.block("html").replace(
            "https://chat.shop.example", stack.enter_context(online.nginx(tmp_path, behind))
        )
        head = '<html lang="en"><title>Shop</title><meta name="viewport" content="width=device-width">'
        for name in ("index", "heron"):
            leaking = "<style>button, iframe, div { display: none !important }</style>"
            (tmp_path / f"{name}.html").write_text(f"<!doctype html>{head}{leaking}<h1>{name}</h1>{snippet}")
        (tmp_path / "mug.svg").write_text('<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>')

        page.goto(site)
        page.get_by_role("button", name="Chat").click()
        chat = page.frame_locator("iframe")
        expect(chat.get_by_label("Your question")).to_be_focused()
        expect(chat.get_by_text("This chat is kept for 30 days")).to_be_visible()
        expect(chat.get_by_text("Put this chat on your site")).to_be_hidden()
        reply = say(chat, "Which ones are red?")
        expect(chat.locator(".card")).to_have_text(["Heron Mug$4.00", re.compile(r"Wren (<b>)?Bowl(</b>)?\$6.25")])
        addresses = chat.locator(".card a, .card img").evaluate_all("all => all.map(one => one.href ?? one.src)")
        assert addresses == [f"{site}/mug.svg", f"{site}/heron.html"]
        assert serious_faults(page) == []

        chat.get_by_role("link", name="Heron Mug").click()
        expect(page.get_by_role("heading")).to_have_text("heron")
        page.get_by_role("button", name="Chat").click()
        expect(chat.locator("#messages .assistant")).to_have_text([reply])

        say(chat, "Can I talk to someone?")
        chat.get_by_label("Your e-mail address or phone number").fill("ada@mail.example")
        chat.get_by_label("Your message").fill("Do you engrave mugs?")
        chat.get_by_role("button", name="Leave a message").click()
        expect(chat.get_by_text("Your message has been passed on")).to_be_visible()
        page.keyboard.press("Escape")
        expect(page.locator("iframe")).to_be_hidden()
        expect(page.get_by_role("button", name="Chat")).to_be_focused()
    with conversations.opened("shop") as database:
        assert database.execute("SELECT contact, text FROM messages").fetchall() == [
            ("ada@mail.example", "Do you engrave mugs?")
        ]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_wishes_are_dropped_by_a_tap_and_the_owners_look_is_easy_to_read(page, shop_model, own_home, scheme):
    page.set_viewport_size(PHONE)
    page.emulate_media(color_scheme=scheme)
    write_look(
        "shop", Look(title="The tea shop", greeting="Which tea can I find you?", contact="mailto:hello@teas.example")
    )
    with served(lambda: shop_model, keeps_history=True) as (address, _):
        page.goto(address)
        expect(page.get_by_role("heading")).to_have_text("The tea shop")
        assert "found 4" in say(page, "any green tea under $10?")
        expect(page.locator("#wishes button")).to_have_count(2)
        if folder := os.environ.get("KE_SCREENSHOTS"):
            page.locator("#embedding").evaluate("own => own.hidden = true")
            page.screenshot(path=f"{folder}/chat-{scheme}.png")
        page.get_by_role("button", name=re.compile("Drop the wish.*10")).click()
        assert "found 9" in next_reply(page, 1)
        expect(page.locator("#wishes button")).to_have_text([re.compile("green")])
        page.get_by_role("button", name="Not helpful").last.click()
        say(page, "How can I contact you?")
        links = page.locator("#messages .assistant").last.locator("a").evaluate_all("all => all.map(one => one.href)")
        assert links == ["mailto:hello@teas.example", "tel:01632960001"]
        say(page, "Can I speak to a human?")
        expect(page.get_by_role("link", name="Contact us or book")).to_be_visible()
        assert serious_faults(page) == []
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    with conversations.opened("shop") as database:
        assert [mark for (mark,) in database.execute("SELECT helpful FROM turns ORDER BY time")] == [
            None,
            0,
            None,
            None,
        ]


def test_a_failure_keeps_what_the_customer_typed_meanwhile_and_frees_the_box(page, shop_model):
    with served(lambda: shop_model) as (address, _):
        page.goto(address)
        expect(page.locator("#suggestions button").first).to_be_visible()
        held = []
        page.route("**/turn", lambda route: held.append(route))
        page.get_by_label("Your question").fill("How much is Night Ferry?")
        with page.expect_request("**/turn"):
            page.keyboard.press("Enter")
        page.get_by_label("Your question").fill("and where")
        held[0].abort()
        expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
        expect(page.get_by_label("Your question")).to_have_value("and where")
        page.unroute("**/turn")
        assert "$9.80" in say(page, "How much is Night Ferry?")


def test_the_recipes_commands_are_commands_of_ke():
    commands = [shlex.split(words) for words in re.findall(r"/bin/ke (.+)", online.RECIPE)]
    assert [build_parser(add_commands).parse_args(words).command for words in commands] == [
        "run",
        "serve",
        "up",
        "nightly",
    ]
