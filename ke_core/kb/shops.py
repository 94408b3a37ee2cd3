"""Shops' exports: a row for each variant, and the columns that are only settings."""

from collections.abc import Iterator
from typing import Any

import polars as pl
import regex

from ke_core.kb.table import identifier

OPTION = regex.compile(r"option(\d)_name")
OF_A_VARIANT = regex.compile(
    r"variant_.*|option\d_value|.*price.*|sku|barcode|cost_per_item|.*image.*|weight.*|inventory.*"
)
SHOWN = {
    "body_html": "Description",
    "variant_price": "Price",
    "variant_sku": "SKU",
    "variant_compare_at_price": "Usual price",
    "compare_at_price": "Usual price",
}
METAFIELD = regex.compile(r"(.+) \(product\.metafields\.(?!mm-|shopify--|seo|global)[\w.-]+\)")
"""A column that the owner added. Those of apps, such as Google Shopping's, keep their long headers."""
SQUARES_ID = r" \([A-Z0-9]{24}\)"
SETTINGS = {
    "Shopify": regex.compile(
        r"(variant|option\d|image|google_shopping|included|inventory|seo|product_image|unit_price|weight_unit)_.*"
        r"|.*(metafields|_international|_united_states|taxable|tax_code|fulfillment|requires_shipping|_at$).*"
        r"|(price|compare_at_price)_.+|gift_card|barcode|grams|weight_value_grams|charge_tax|continue_selling.*"
        r"|template_suffix|published_scope|position|option\d|options|images?|admin_graphql_api_id|old_inventory_quantity"
    ),
    "Square": regex.compile(
        r"(current_quantity|new_quantity|stock_alert|enabled|tax|modifier_set|social_media|default|auto_add|skip_detail"
        r"|option|price)_.*|.*_(enabled|visibility)|token|reference_handle|permalink|gtin|sellable|stockable|item_type"
        r"|reporting_category|unit_and_precision"
    ),
    "WooCommerce": regex.compile(
        r"(meta|tax|download|date_sale|attribute_\d+_(visible|global|default))(_.*)?|type|is_featured|stock|position"
        r"|low_stock_amount|backorders_allowed|sold_individually|allow_customer_reviews|shipping_class|parent|upsells"
        r"|cross_sells|grouped_products|button_text"
    ),
}
SIGNS = {
    "Shopify": [
        {"handle", "title", "option1_value"},
        {"url_handle", "title", "option1_value"},
        {"handle", "body_html"},
    ],
    "Square": [{"item_name", "variation_name"}],
    "WooCommerce": [{"visibility_in_catalog"}, {"visibility_in_catalogue"}],
}
VARIANTS = ("variants", "variations")
NO_OPTION = ("title", "default title")


def shop_of(frame: pl.DataFrame) -> str | None:
    columns = set(map(identifier, frame.columns))
    if {"handle", "product_id", "variant"} <= columns:
        return "Shopify"
    return next((shop for shop, signs in SIGNS.items() if any(sign <= columns for sign in signs)), None)


def shop_settings(frame: pl.DataFrame) -> dict[str, str]:
    """The reason for each column that holds stock, taxes or the like. The frame's columns are identifiers."""
    shop = shop_of(frame)
    return {
        name: f"it is one of {shop}'s settings" for name in frame.columns if shop and SETTINGS[shop].fullmatch(name)
    }


def each_variant(record: Any) -> Iterator[Any]:
    """A product of a JSON file, whose prices lie in a list of variants, as one record for each."""
    lists = (key for key in VARIANTS if isinstance(record, dict) and isinstance(record.get(key), list))
    key = next((key for key in lists if record[key] and all(isinstance(one, dict) for one in record[key])), None)
    if not key:
        yield record
        return
    product = {name: value for name, value in record.items() if name != key}
    options = [option.get("name") for option in record.get("options") or [] if isinstance(option, dict)]
    for variant in record[key]:
        title = str(variant.get("title") or variant.get("name") or "")
        own = {name: value for name, value in variant.items() if name not in ("title", "name", "id")}
        chosen = {str(name): variant.get(f"option{number}") for number, name in enumerate(options, start=1)}
        chosen = {name: value for name, value in chosen.items() if name.lower() not in (*NO_OPTION, *product, *own)}
        is_told = title.lower() in NO_OPTION or title in chosen.values()
        yield product | own | chosen | {"variant": None if is_told else title, "product_id": product.get("id")}


def as_customers_see(frame: pl.DataFrame) -> pl.DataFrame:
    """A shop's export, with plain headers and a column for each option. Any other table stays as it is."""
    shop, headers = shop_of(frame), {identifier(header): header for header in frame.columns}
    if shop == "Square":
        return frame.with_columns(pl.all().str.replace_all(SQUARES_ID, ""))
    if shop != "Shopify":
        return frame
    handle = headers.get("handle") or headers["url_handle"]
    if "option1_value" in headers and frame[handle].count() == len(frame):
        # Only the first row of a product holds the product's own cells.
        shared = [header for name, header in headers.items() if header != handle and not OF_A_VARIANT.fullmatch(name)]
        is_variant = pl.col(handle).is_first_distinct() | pl.col(headers["option1_value"]).is_not_null()
        frame = frame.with_columns(pl.col(shared).forward_fill().over(handle)).filter(is_variant)
    columns: dict[str, pl.Expr] = {}
    for name, header in headers.items():
        plain = found[1] if (found := METAFIELD.fullmatch(header)) else SHOWN.get(name, header)
        plain = header if plain != header and identifier(plain) in {*headers, *map(identifier, columns)} else plain
        cells = pl.col(header)
        if plain == "Usual price":  # Zero means that there is none.
            cells = pl.when(cells.str.contains("[1-9]")).then(cells)
        columns[plain] = cells.str.strip_prefix("'") if regex.search("sku|barcode", name) else cells
    return frame.select(**columns | _options(frame, headers, set(map(identifier, columns))))


def _options(frame: pl.DataFrame, headers: dict[str, str], taken: set[str]) -> dict[str, pl.Expr]:
    pairs = [
        (pl.col(header), pl.col(value))
        for name, header in headers.items()
        if (found := OPTION.fullmatch(name)) and (value := headers.get(f"option{found[1]}_value"))
    ]
    columns: dict[str, list[pl.Expr]] = {}
    for title, cell in pairs:
        is_real = ~cell.str.to_lowercase().is_in(NO_OPTION)
        for option in frame.filter(is_real).select(title).to_series().drop_nulls().unique(maintain_order=True):
            column = identifier(option) + "_option" * (identifier(option) in {*taken, "variant"})
            columns.setdefault(column, []).append(pl.when(is_real & (title == option)).then(cell))
    options = {column: pl.coalesce(cells) for column, cells in columns.items()}
    several = pl.sum_horizontal(cells.is_not_null() for cells in options.values()) > 1 if options else pl.lit(False)
    if not frame.select(several.any()).item():
        return options
    # No one option then tells a product's variants apart.
    return {
        "variant": pl.when(several).then(pl.concat_str(*options.values(), separator=" / ", ignore_nulls=True))
    } | options
