import random
import re

import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from ke_core.base.dialogue import assistant, user
from ke_core.base.mentions import MentionFinder, Value
from ke_core.corpora.multiwoz.last_pass import with_named_confirmations
from ke_core.corpora.multiwoz.multiwoz import SPEC
from ke_core.models.finetuned.last_pass import more_direct, with_fresh_codes, with_unsaid_names
from tests.helpers import turns

NAMES = MentionFinder([Value("name", "Elm Lodge")])
CODES = SPEC.settings["model.spell_out"]


def result(text):
    return {"role": "system", "content": text}


def test_only_replies_before_the_first_offer_are_left_out():
    talk = turns("A room.", "Where?", "East.", "Try Elm Lodge.", "Book it.", "For when?")
    assert more_direct(talk, NAMES, 1, random.Random(0)) == [talk[0], *talk[2:]]
    assert more_direct(talk, NAMES, 0, random.Random(0)) == talk


def test_a_call_stays_and_so_does_a_dialogue_without_an_offer():
    booking = [user("Book it."), assistant("hotel day = 'monday'"), result("none"), assistant("Elm Lodge is full.")]
    for talk in (booking, turns("A taxi.", "Where to?", "Home.", "It is on its way.")):
        assert more_direct(talk, NAMES, 1, random.Random(0)) == talk


def test_a_confirmation_without_a_name_gives_way_to_one_of_its_table_that_has_it():
    def booking(call, given, reply):
        return [user("Book it."), assistant(call), result(given), assistant(reply)]

    names = MentionFinder([Value("hotel", "Elm Lodge"), Value("hotel", "Oak House"), Value("train", "TR1234")])
    silent = booking("hotel name = 'elm lodge'", "K7Q2ZZ9A", "Booked: K7Q2ZZ9A.")
    named = booking("hotel name = 'oak house'", "AB12CD34", "Oak House is booked: AB12CD34.")
    kept = [
        booking("hotel name = 'elm lodge'", "none", "It is full."),
        booking("taxi destination = 'elm lodge'", "red car 07123456789", "Call 07123456789."),
        booking("train id = 'TR1234'", "ZZ12CD34", "No train's confirmation has a name."),
        turns("Hello.", "Hi."),
    ]
    drawn, pool = (pl.DataFrame({"messages": talks}) for talks in ([silent, *kept], [*kept, silent, named]))
    chosen = with_named_confirmations(drawn, pool, names, CODES, random.Random(0))
    assert chosen["messages"].to_list() == [named, *kept]


@given(st.integers())
def test_a_given_code_is_new_and_the_reply_still_copies_it(seed):
    talk = [user("Book TR1234."), result("K7Q2ZZ9A 07123456789"), assistant("TR1234: k7q2zz9a, or call 07123456789.")]
    request, given_codes, reply = (turn["content"] for turn in with_fresh_codes(talk, CODES, random.Random(seed)))
    reference, phone = given_codes.split()
    assert (request, reply) == ("Book TR1234.", f"TR1234: {reference}, or call {phone}.")
    assert all(re.fullmatch(CODES, code) and code not in talk[1]["content"] for code in (reference, phone))


def test_the_unsaid_names_are_those_that_no_real_dialogue_has():
    def talk(asked, reply, name, value):
        return {"messages": turns(asked, reply), "facts": [{"name": name, "column": "by", "value": value}]}

    real = pl.DataFrame([{"messages": turns("I read TIDE.", "By Ivy Oak?")}])
    rows = [talk("Tide?", "Ivy Oak.", "Tide (Book)", "Ivy Oak"), talk("Mist?", "Ivy Oak.", "Mist", "Ivy Oak")]
    wanted = talk("Ivy Oak?", "Try Frost.", "Frost (Book)", "Ivy Oak")
    generated = pl.DataFrame([*rows, wanted])
    assert with_unsaid_names(generated, real).to_dicts() == [wanted]
    assert with_unsaid_names(generated.clear(), real).is_empty()
