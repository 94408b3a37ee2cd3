"""What a business keeps to itself: the tables and columns that are taught only if the owner names them.

Whoever has a model can read all of it. So a doubtful column is left out, and the owner is told how to publish it.
"""

import re
from collections.abc import Sequence

import polars as pl

from ke_core.base.english import singular
from ke_core.kb.columns import NO, YES
from ke_core.kb.table import identifier


def any_word(pattern: str) -> re.Pattern[str]:
    """Finds any of these as whole words of an identifier."""
    return re.compile(rf"(?:^|_)(?:{'|'.join(pattern.split())})(?:_|\d*$)")


NOTES = r"(?:notes?|comments?|remarks?|memos?)"
CONTACT = r"(?:(?:tele)?phone|tel|mobile|cell|e_?mail|address|contact|number)"
SECRETS = any_word(
    r"""pass_?(?:w(?:or)?d|code|phrase)s? pwd? credentials? (?:secret|token|hash|digest)s?$ otp totp 2fa mfa oauth jwt
    (?:api|access|secret|private|session|licen[cs]e|auth|activation|encryption|signing|stripe|reset|wi_?fi)_?keys?
    (?:door|gate|alarm|access|entry|lock|safe|lock_?box|key_?(?:safe|box)|reset|recovery|security)_(?:code|pin)s?
    key_?safe lock_?box session_data security_(?:question|answer) connection_string webhook"""
)
MAY_BE_SECRET = any_word("salt$ key$")
"""A food has salt and a song has a key, so their cells decide."""
OPAQUE = r"^[A-Za-z0-9+/=_.$-]{12,}$"
SECRET_CELL = (
    r"\b(?:[sr]k_(?:live|test)_\w{8}|sk-[\w-]{20}|(?:gh[pousr]|shp(?:at|ss))_\w{20}|xox[abp]-\d|AKIA[A-Z0-9]{16}"
    r"|eyJ[\w-]{8,}\.eyJ)|^(?:\$2[aby]\$|\$argon2|pbkdf2[_:]sha)|BEGIN [A-Z ]*PRIVATE KEY|://[^/\s:@]+:[^/\s@]+@"
)
PERSONAL = any_word(
    rf"""birth_?(?:date|day) date_of_birth dob d_o_b ssn social_security national_(?:insurance|id) ni_(?:number|no) nino
    passport_(?:number|no) passport$ tax_?(?:id|number) iban bank(?:_account|_details)$ account_(?:number|no) sort_code
    routing_number card_(?:number|no) credit_card_(?:number|no) cvv cvc next_of_kin emergency_contact marital
    (?:home|personal|private|billing|owner|landlord|owners|owner_s)_{CONTACT} medical_(?:history|conditions?) sick_days
    (?:customer|client|buyer|guest|patient|tenant)_(?:name|{CONTACT}) ^customer$ ip_address last_login
    (?:created|updated|modified|edited|entered)_by disciplinary performance_(?:review|rating)"""
)
PAY = any_word("salary salaries wages? payroll pay$ pay_rate bonus commission")
OF_PEOPLE = any_word("^name$ (?:first|last|full|sur)_?name employee staff hired? person")
INTERNAL = any_word(
    rf"""confidential ^internal$ internal_(?:use|only|ref|reference|code|sku|name|status|rating|info|tags?|price)
    (?:internal|private|staff|admin|office|manager|owner|hr|team|buyer|purchas(?:e|ing)|our|my)(?:_s|s)?_{NOTES}
    {NOTES}_(?:for_|to_)?(?:internal|private|staff|admin|self) (?:internal|private)$ (?:staff|admin|office)_(?:use|only)
    do_not_(?:publish|share|show) re_?order restock_(?:level|point) to_?do$"""
)
BARE_NOTES = re.compile(rf"(?:other_|general_|additional_)?{NOTES}(?:_?\d+)?")
DESCRIPTORS = r"^[\p{L}-]+( [\p{L}-]+)?(( ?[,;/] ?| and | & )[\p{L}-]+( [\p{L}-]+)?)+$"
SHOP_TALK = r"(?i)\b(discontinu|seller|sell|re-?order|margin|supplier|owes?\b|unpaid|overstock|dead stock|chase)"
PRICES = any_word("prices? rrp msrp retail rate fees? fare tariff rent sells? selling charge")
OWN_COSTS = any_word("cogs cost_price cost_of_goods (?:our|my|landed|internal|buy(?:ing)?|purchase)_cost we_pa(?:y|id)")
COSTS = any_word(
    r"costs? wholesale (?:purchase|buy|buying|buy_in|trade|dealer|invoice|floor|reserve|lowest_acceptable)_price paid"
)
CUSTOMERS_COSTS = any_word(
    """shipping delivery postage installation fitting running energy fuel cleaning parking extra additional hire rental
    entry ticket membership subscription upgrade refill replacement setup booking breakfast pet dog mana"""
)
MARGINS = any_word("(?:gross|profit|net)_margin mark_?up")
EARNINGS = any_word("margins? (?<!non_)(?<!for_)profits? commission revenue takings sales$ (?:units|qty|total)_sold gp")
SUPPLIERS = any_word("suppliers? vendors? wholesalers? supplied_by bought_from")
SETTINGS = any_word("seo meta_(?:title|description|keywords)")

CREDENTIALS = "it may hold passwords or keys"


def private_columns(frame: pl.DataFrame) -> dict[str, str]:
    """The reason for each column that is private. The frame's columns are identifiers."""
    return why_private(frame.get_columns())


def why_private(frame: Sequence[pl.Series]) -> dict[str, str]:
    """The same, for columns of any lengths, such as the objects of a graph's relations."""
    columns = [cells.name for cells in frame]
    amounts = [cells.name for cells in frame if cells.str.contains(r"\d").sum() > cells.count() / 2]
    costs = [name for name in amounts if COSTS.search(name) or OWN_COSTS.search(name) or SUPPLIERS.search(name)]
    has_price = any(PRICES.search(name) for name in amounts if name not in costs)
    has_secrets = any(map(SECRETS.search, columns))
    is_personnel = any(re.search("birth_?da|of_birth|^dob$|^home_(phone|tel)|^ssn$", name) for name in columns)
    # A list of suppliers is about them, and a shop's export calls the brand its vendor.
    is_about_suppliers = bool(SUPPLIERS.search(columns[0])) and not (has_price or costs)
    brand = "vendor" if "handle" in columns or "url_handle" in columns else None

    def reason(cells: pl.Series) -> str | None:
        name = cells.name
        if _is_secret(cells, has_secrets):
            return CREDENTIALS
        is_login = re.fullmatch(r"e_?mail(_address)?|user_?name|login", name) and any(
            re.search("passw|pwd", other) and "wi" not in other for other in columns
        )
        is_at_home = is_personnel and re.search("address|street|post_?code|postal|zip", name)
        if (
            PERSONAL.search(name)
            or is_login
            or is_at_home
            or (PAY.search(name) and any(map(OF_PEOPLE.search, columns)))
        ):
            return "it holds personal data"
        if INTERNAL.search(name) and not _is_answers(cells):
            return "it is for internal use"
        if BARE_NOTES.fullmatch(name) and len(columns) > 2 and not _is_descriptors(cells):
            return "it may hold internal notes"
        is_beside_price = has_price or (name != "cost" and "cost" in costs and not name.startswith("cost"))
        is_cost = name in amounts and COSTS.search(name) and is_beside_price and not CUSTOMERS_COSTS.search(name)
        if OWN_COSTS.search(name) or is_cost:
            return "it holds your own costs"
        if MARGINS.search(name) or (name in amounts and EARNINGS.search(name) and (has_price or costs)):
            return "it holds margins or sales"
        if SUPPLIERS.search(name) and name != brand and not is_about_suppliers:
            return "it is about your suppliers"
        return "it is for search engines" if SETTINGS.search(name) else None

    return {cells.name: why for cells in frame if cells.count() and (why := reason(cells))}


def _is_secret(cells: pl.Series, has_secrets: bool) -> bool:
    if (SECRETS.search(cells.name) and not _is_answers(cells)) or cells.str.contains(SECRET_CELL).any():
        return True
    if re.search(r"(^|_)pin$", cells.name):  # India's postal codes have six digits.
        return cells.str.contains(r"^\d{4}$").sum() > cells.count() / 2
    is_opaque = cells.str.contains(OPAQUE) & cells.str.contains(r"\d")
    is_an_amount = cells.str.contains(r"^<? ?[\d.,]+ ?m?g$|^\d+[.,]\d+$").any()
    return bool(MAY_BE_SECRET.search(cells.name)) and (
        is_opaque.sum() > cells.count() / 2 or (has_secrets and not is_an_amount)
    )


def _is_answers(cells: pl.Series) -> bool:
    """Yes and no give nothing away, as in "private: yes" of a room."""
    return cells.drop_nulls().str.to_lowercase().is_in(YES + NO).all()


def _is_descriptors(cells: pl.Series) -> bool:
    """The notes of a coffee or a perfume are lists such as "cocoa, dark cherry"."""
    return cells.str.contains(DESCRIPTORS).sum() > cells.count() / 2 and not cells.str.contains(SHOP_TALK).any()


PRIVATE_TABLES = any_word(
    """(?:user|customer|client|account|subscriber|lead|patient|tenant|supplier|vendor|usermeta)$ ^customer
    (?:invoice|payment|transaction|cart|salary|wage|cost|costing|margin|purchase_order|expense|log)$ payroll migration
    ^draft$
    (?:password|secret|credential|token|api_key)$ auth authtoken oauth django internal private confidential"""
)
TABLES_OF_PEOPLE = any_word(
    """staff employee member people person contact order booking reservation guest enquiry inquiry message session
    address sale purchase profile setting"""
)


def why_private_table(title: str, frame: pl.DataFrame | None = None) -> str | None:
    """A table of staff may be a public directory, so its columns decide. Without a `frame`, it is taken for private."""
    name = "_".join(map(singular, identifier(title).split("_")))
    if PRIVATE_TABLES.search(name):
        return "its name suggests private records"
    if not TABLES_OF_PEOPLE.search(name):
        return None
    is_directory = re.search("staff|employee|people|person|contact", name)
    has_contacts = frame is None or (not is_directory and any(re.search(CONTACT, column) for column in frame.columns))
    reasons = set(private_columns(frame).values()) if frame is not None else set()
    return "it holds records of people" if has_contacts or reasons & {CREDENTIALS, "it holds personal data"} else None
