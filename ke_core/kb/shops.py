"""A shop's export, in which only the first row of a product holds the product's own cells."""

import logging

import polars as pl
import regex

from ke_core.kb.table import identifier

logger = logging.getLogger(__name__)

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
FOR_CUSTOMERS = {*SHOWN, *"handle url_handle title description vendor type product_category tags price sku".split()}
"""The others hold costs, stock, and settings for taxes and search engines."""
NO_OPTION = ("title", "default title")


def with_whole_variants(frame: pl.DataFrame, origin: object) -> pl.DataFrame:
    """A row for each variant on sale, with a column for each option. Any other table stays as it is."""
    headers = {identifier(header): header for header in frame.columns}
    handle = headers.get("handle") or headers.get("url_handle")
    if not (handle and "title" in headers and "option1_value" in headers and frame[handle].count() == len(frame)):
        return frame
    shared = [header for name, header in headers.items() if header != handle and not OF_A_VARIANT.fullmatch(name)]
    is_variant = pl.col(handle).is_first_distinct() | pl.col(headers["option1_value"]).is_not_null()
    frame = frame.with_columns(pl.col(shared).forward_fill().over(handle)).filter(is_variant)
    states = [
        pl.col(header).str.to_lowercase()
        for name, header in headers.items()
        if name == "status" or name.startswith("published")
    ]
    on_sale = frame.filter(
        *(~state.is_in(["false", "no", "draft", "archived"]).fill_null(False) for state in states), pl.lit(True)
    )
    if len(on_sale) < len(frame):
        logger.warning("%s: %d rows are left out, as drafts or unpublished.", origin, len(frame) - len(on_sale))
    kept = {SHOWN.get(name, header): pl.col(header) for name, header in headers.items() if name in FOR_CUSTOMERS}
    if internal := [
        header for name, header in headers.items() if name not in FOR_CUSTOMERS and not name.startswith("option")
    ]:
        logger.warning("%s is read as a shop's export, and these are left out: %s.", origin, ", ".join(internal))
    return on_sale.select(**kept | _options(on_sale, headers, set(map(identifier, kept))))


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
