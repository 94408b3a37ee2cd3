"""What a business keeps to itself: the tables and columns that are taught only if the owner names them.

Whoever has a model can read all of it. So a doubtful column is left out, and the owner is told how to publish it.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from statistics import median

import polars as pl

from ke_core.base.english import singular
from ke_core.kb.amounts import parse_amounts
from ke_core.kb.columns import NO, YES
from ke_core.kb.table import identifier


def any_word(pattern: str) -> re.Pattern[str]:
    """Finds any of these as whole words of an identifier."""
    return re.compile(rf"(?:^|_)(?:{'|'.join(pattern.split())})(?:_|\d*$)")


NOTES = r"(?:notes?|comments?|remarks?|memos?)"
CONTACT = r"(?:(?:tele)?phone|tel|mobile|cell|e_?mail|address|contact)"
CONTACTS = any_word(CONTACT)
SECRETS = any_word(
    r"""pass_?(?:w(?:or)?d|code|phrase)s? pwd? credentials? (?:secret|token|hash|digest)s?(?:_value)?$ otp totp 2fa mfa
    (?:api|access|secret|private|session|licen[cs]e|auth|activation|encryption|signing|stripe|reset|wi_?fi)_?keys?
    (?:door|gate|alarm|access|entry|lock|safe|lock_?box|key_?(?:safe|box)|reset|recovery|security)_(?:code|pin)s?
    key_?safe lock_?box session_data security_(?:question|answer) connection_string webhook oauth jwt bearer
    (?:wi_?fi|smtp|ftp|db|admin|login)_pass (?:lock|safe|padlock)_combination key_location auth_header"""
)
ALLOWANCES = any_word("tokens keys limit count")
"""A plan may allow 5 API keys."""
DEGREES = r"^\p{Lu}[\p{L}.-]{0,5}\p{Lu}[\p{L}.]?([,;] ?\p{Lu}[\p{L}.-]{1,7})*$"
MAY_BE_SECRET = any_word("salt$ key$")
"""A food has salt and a song has a key, so their cells decide."""
OPAQUE = r"^[A-Za-z0-9+/=_.$-]{12,}$"
SECRET_CELL = (
    r"\b(?:[sr]k_(?:live|test)_\w{8}|sk-[\w-]{20}|(?:gh[pousr]|shp(?:at|ss))_\w{20}|xox[abp]-\d|AKIA[A-Z0-9]{16}"
    r"|eyJ[\w-]{8,}\.eyJ)|^(?:\$2[aby]\$|\$argon2|pbkdf2[_:]sha)|BEGIN [A-Z ]*PRIVATE KEY|://[^/\s:@]+:[^/\s@]+@"
    r"|(?i:\b(?:pass(?:word|code)|(?:door|gate|alarm|key ?safe|lock ?box) code)(?: is | ?[:=] ?))\S*\d"
)
BIRTH = r"birth_?(?:date|dt) date_(?:of_)?birth dob d_o_b (?:birth|b)_?day$ ^birth$"
CUSTOMER = r"(?:customer|client|buyer|guest|patient|tenant|borrower)"
PERSONAL = any_word(
    rf"""{BIRTH} ssn social_(?:security|insurance) national_(?:insurance|id) nino tfn bsb iban sort_code cvv cvc
    (?:ni|nhs|passport|account|routing|card|payroll|driv(?:ing|ers?|er_s)_licen[cs]e)_(?:number|no) passport$
    driv(?:ers?|er_s)_licen[cs]e tax_?(?:id|number) bank(?:_account|_acct|_details)$ card_last next_of_kin
    emergency_contact marital ethnicity visa_status reason_for_leaving medical_(?:history|conditions?) sick_days
    (?:home|personal|private|billing|owner|landlord|parent|guardian|student|member)(?:_s|s)?_{CONTACT}
    (?:home|personal|private)_number {CONTACT}_(?:home|personal|private)$ (?:parent|guardian)(?:_s)?_name
    {CUSTOMER}_(?:name|{CONTACT}) ^(?:customer|patient|tenant|borrower)$ (?:sold|lent|loaned)_to reserved_(?:for|by)
    (?:created|updated|modified|edited|entered|booked)_by ip_address last_login disciplinary
    performance_(?:review|rating)"""
)
OF_CUSTOMERS = any_word(rf"^{CUSTOMER}(?:_name)?$ total_(?:spent|orders) accepts_(?:email_|sms_)?marketing")
OF_PERSONNEL = any_word(f"{BIRTH} ^home_(?:phone|tel) ^ssn$")
PAY = any_word("salary salaries wages? payroll$ ^pay$ (?:hourly|gross|net|annual|instructor|staff)_pay pay_rate")
EXTRA_PAY = any_word("bonus commission")
TIME_RATES = any_word("(?:hourly|day|overtime)_rate")
JOBS = re.compile("title|job|job_title|position|role|vacancy|occupation|career")
OF_VACANCIES = any_word("company employer vacancy closing apply")
OF_STAFF = any_word("(?:first|last|full|sur)_?name employee staff hired? person")
INTERNAL = any_word(
    rf"""confidential ^internal$ (?:internal|private)$ (?:staff|admin|office)_(?:use|only|eyes)
    internal_(?:use|only|ref|reference|code|sku|name|status|rating|tags?|price)
    (?:internal|private|staff|admin|hidden|hr)_(?:info|information|description|details|feedback|text|file)
    (?:internal|int|private|hidden|staff|admin|office|manager|owner|hr|team|buyer|purchas(?:e|ing)|our|my)(?:_s|s)?_{NOTES}
    (?:kitchen|warehouse|sales|agent|customer|client|ops|finance|accounts?)_{NOTES}
    {NOTES}_(?:for_|to_)?(?:internal|private|staff|admin|self) staff_(?:price|discount) not_for_(?:customers|web_?site)
    do_not_(?:publish|share|show) re_?order restock_(?:level|point) ^to_?do$"""
)
BARE_NOTES = re.compile(rf"(?:other_|general_|additional_)?{NOTES}(?:_?\d+)?")
DESCRIPTORS = r"^[\p{L}-]+( [\p{L}-]+)?(( ?[,;/] ?| and | & )[\p{L}-]+( [\p{L}-]+)?)+$"
SHOP_TALK = r"(?i)\b(discontinu|seller|sell|re-?order|margin|supplier|owes?\b|unpaid|overstock|dead stock|chase)"
PRICES = any_word("prices? rrp msrp retail sells? selling")
RATES = any_word(
    r"""rate fees? fare tariff rent charge sale amount small medium large regular single double half glass bottle pint
    eat_in take_?away \d+_?(?:k?g|[cm]?l|oz)"""
)
MONEY = r"\p{Sc}|\b(?:USD|EUR|GBP|CHF|AUD|CAD|kr)\b|^[\d.,]+$"
OWN_COSTS = any_word(
    """cogs cost_?price cost_of_goods cost_to_(?:us|make) we_pa(?:y|id) bought_(?:for|at) break_?even
    (?:our|my|landed|internal|buy(?:ing)?|purchase)_cost"""
)
COSTS = any_word(
    r"""costs? wholesale wsp paid ^(?:buy|buy_in|purchase|purchase_amount|trade|landed)$ lowest_we
    (?:purchase|buy|buying|buy_in|trade|dealer|invoice|floor|reserve|lowest_acceptable|w_s|supply|acquisition)_price
    (?:factory|ex_works|reseller)_price"""
)
CUSTOMERS_COSTS = any_word(
    """shipping delivery postage installation fitting running energy fuel cleaning parking extra additional hire rental
    entry ticket membership subscription upgrade refill replacement setup booking breakfast pet dog mana deposit late
    joining cancellation repair engraving transfer insurance wrap exam members? child(?:ren)? adults? monthly annual
    per_(?:night|person|month|week|session|class)"""
)
SURCHARGES = any_word("deposit bond setup joining booking late cancellation cleaning excess shipping delivery")
INCLUDES = any_word("incl? including plus")
MARGINS = any_word("(?:gross|profit|net)_margin mark_?up (?:stock|inventory)_value")
EARNINGS = any_word(
    """(?<!page_)margins? (?<!non_)(?<!for_)profits? commission revenue takings turnover payout consignor_split gp gm
    sales$ sales_(?:ytd|last|this|to_date) (?:units|qty|total)_sold"""
)
SUPPLIERS = any_word(
    """(?<!energy_)suppliers? (?<!food_)vendors? wholesalers? consignor sales_rep supplied_by
    (?:bought|order(?:ed)?|purchased)_from distributor_(?:price|cost)"""
)
SETTINGS = any_word("seo meta_(?:title|description|keywords)")

CREDENTIALS, PERSONAL_DATA = "it may hold passwords or keys", "it holds personal data"
SAMPLE = 5000


def quoted(cell: str) -> str:
    """A cell as a message gives it. Messages are stored with the run, so they repeat no password."""
    return "a cell" if re.search(SECRET_CELL, cell) else repr(cell)


def private_columns(frame: pl.DataFrame) -> dict[str, str]:
    """The reason for each column that is private. The frame's columns are identifiers."""
    return why_private(frame.get_columns())


def why_private(frame: Sequence[pl.Series]) -> dict[str, str]:
    """The same, for columns of any lengths, such as the objects of a graph's relations."""
    columns = [cells.name for cells in frame]
    amounts = {cells.name: cells for cells in frame if _mostly(cells, r"\d")}
    subject = next((name for name in columns if name not in amounts), "")
    has_secrets = any(map(SECRETS.search, columns))
    personal, trade = _personal_columns(columns, amounts, subject), _trade_columns(columns, amounts, subject)

    def reason(cells: pl.Series) -> str | None:
        name = cells.name
        if _is_secret(cells, has_secrets):
            return CREDENTIALS
        if name in personal:
            return PERSONAL_DATA
        if INTERNAL.search(name) and not _is_answers(cells):
            return "it is for internal use"
        if BARE_NOTES.fullmatch(name) and len(columns) > 2 and not _is_descriptors(cells):
            return "it may hold internal notes"
        return trade.get(name) or ("it is for search engines" if SETTINGS.search(name) else None)

    return {cells.name: why for cells in frame if cells.count() and (why := reason(cells))}


def _personal_columns(columns: Sequence[str], amounts: Collection[str], subject: str) -> set[str]:
    """An address is public in a directory, and private beside a birth date. Pay is public in a list of vacancies."""

    def having(words: re.Pattern[str]) -> set[str]:
        return set(filter(words.search, columns))

    is_of_jobs = (JOBS.fullmatch(subject) or having(OF_VACANCIES)) and not having(OF_STAFF)
    pay = set() if is_of_jobs else having(PAY).intersection(amounts)
    personal = having(PERSONAL) | pay
    if pay or having(OF_STAFF):  # Without pay beside it, an hourly rate is what customers are charged.
        personal |= having(EXTRA_PAY) | (having(TIME_RATES) if pay else set())
    if pay or having(OF_PERSONNEL):
        personal |= having(any_word("address street post_?code postal zip")) - having(any_word("e_?mail"))
    if any(re.search("passw|pwd", name) and "wi" not in name for name in columns):
        personal |= having(any_word("^e_?mail(?:_address)?$ ^user_?name$ ^login$"))
    return personal | (having(CONTACTS) if having(OF_CUSTOMERS) else set())


def _trade_columns(columns: Sequence[str], amounts: Mapping[str, pl.Series], subject: str) -> dict[str, str]:
    """The reason for each column of costs, margins or suppliers. A cost with no price beside it is the price."""
    costs = [name for name in amounts if COSTS.search(name) or OWN_COSTS.search(name) or SUPPLIERS.search(name)]
    earnings = [name for name in amounts if EARNINGS.search(name)]
    others = {name: cells for name, cells in amounts.items() if name not in (*costs, *earnings)}
    has_price = any(map(PRICES.search, others))
    # A price may be called Large or Fee. It is then known by being higher than the cost, as a surcharge seldom is.
    prices = [
        _typical(cells)
        for name, cells in others.items()
        if RATES.search(name) and not SURCHARGES.search(name) and _mostly(cells, MONEY)
    ]
    has_margin = any(re.search("margin|mark_?up|profit|^g[pm]", name) for name in amounts)
    # A list of suppliers is about them, and a shop's export calls the brand its vendor.
    is_about_suppliers = bool(SUPPLIERS.search(subject)) and not (has_price or prices or costs)
    brand = "vendor" if "handle" in columns or "url_handle" in columns else None

    def is_own_cost(name: str) -> bool:
        if name not in amounts or not COSTS.search(name):
            return False
        if CUSTOMERS_COSTS.search(name) and not INCLUDES.search(name):
            return False
        is_beside_cost = "cost" in costs and not name.startswith("cost")
        is_below_a_price = any(price > _typical(amounts[name]) for price in prices)
        return has_price or is_beside_cost or is_below_a_price or (has_margin and "cost" in name)

    def reason(name: str) -> str | None:
        if OWN_COSTS.search(name) or is_own_cost(name):
            return "it holds your own costs"
        if MARGINS.search(name) or (name in earnings and (has_price or prices or costs)):
            return "it holds margins or sales"
        return (
            "it is about your suppliers"
            if SUPPLIERS.search(name) and name != brand and not is_about_suppliers
            else None
        )

    return {name: why for name in columns if (why := reason(name))}


def _mostly(cells: pl.Series, pattern: str) -> bool:
    return cells.str.contains(pattern).sum() > cells.count() / 2


def _typical(cells: pl.Series) -> float:
    return median(parse_amounts(cells.drop_nulls().head(SAMPLE)).numbers.values() or [0])


def _is_secret(cells: pl.Series, has_secrets: bool) -> bool:
    if cells.str.contains(SECRET_CELL).any():
        return True
    if SECRETS.search(cells.name):
        is_allowance = ALLOWANCES.search(cells.name) and _mostly(cells, r"(?i)^(\d{1,3}(,?000)*[km]?|unlimited)$")
        return not (_is_answers(cells) or is_allowance or (cells.name == "credentials" and _mostly(cells, DEGREES)))
    if re.search(r"(^|_)pin$", cells.name):  # India's postal codes have six digits.
        return _mostly(cells, r"^\d{4}$")
    if not MAY_BE_SECRET.search(cells.name):
        return False
    is_opaque = cells.str.contains(OPAQUE) & cells.str.contains(r"\d")
    is_an_amount = cells.str.contains(r"^<? ?[\d.,]+ ?m?g$|^\d+[.,]\d+$").any()
    return is_opaque.sum() > cells.count() / 2 or (has_secrets and not is_an_amount)


def _is_answers(cells: pl.Series) -> bool:
    """Yes and no give nothing away, as in "private: yes" of a room."""
    return cells.drop_nulls().str.to_lowercase().is_in(YES + NO).all()


def _is_descriptors(cells: pl.Series) -> bool:
    """The notes of a coffee or a perfume are lists such as "cocoa, dark cherry"."""
    return _mostly(cells, DESCRIPTORS) and not cells.str.contains(SHOP_TALK).any()


PRIVATE_TABLES = any_word(
    """(?:user|customer|client|account|subscriber|lead|patient|tenant|supplier|vendor|usermeta|donor|attendee)$
    (?:invoice|payment|transaction|cart|salary|wage|cost|costing|margin|purchase_order|expense|log)$
    (?:password|secret|credential|token|api_key)$ auth authtoken oauth django internal private confidential
    ^customer (?<!on_)draft$ archived?$ backup
    ^old(?!_town) (?<!year_)old$ (?:coupon|config|timesheet|signup|stock_?take)$
    (?:wait(?:ing)?|mailing)_?list payroll migration (?:discount|promo|voucher)_code"""
)
PUBLIC_TABLES = any_word("faq (?:delivery|shipping|postage)_cost$")
TABLES_OF_PEOPLE = any_word(
    """staff employee member people person contact order booking reservation guest enquiry inquiry message session
    address sale purchase profile setting appointment student volunteer review comment ticket rota gift_card"""
)
DIARIES = any_word("(?:order|booking|reservation|appointment|rota)$")
DAYS = any_word("date day starts? check_?in arrival")


def why_private_table(title: str, frame: pl.DataFrame | None = None) -> str | None:
    """A table of staff may be a public directory, so its columns decide. Without a `frame`, it is taken for private."""
    name = "_".join(map(singular, identifier(title).split("_")))
    if PRIVATE_TABLES.search(name) and not PUBLIC_TABLES.search(name):
        return "its name suggests private records"
    if not TABLES_OF_PEOPLE.search(name):
        return None
    if frame is not None:
        is_directory = re.search("staff|employee|people|person|contact", name)
        has_contacts = not is_directory and any(map(CONTACTS.search, frame.columns))
        is_a_diary = DIARIES.search(name) and any(map(DAYS.search, frame.columns))
        if not (has_contacts or is_a_diary or {CREDENTIALS, PERSONAL_DATA} & set(private_columns(frame).values())):
            return None
    return "it holds records of people"
