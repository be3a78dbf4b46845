"""The stated limits. Input past one is refused at once, with the limit named."""

MEGABYTE = 1_000_000

DRAFT_BYTES = 1 * MEGABYTE
DRAFT_NODES = 100_000  # after YAML aliases are expanded
DRAFT_DEPTH = 50
TEMPLATE_BYTES = 10 * MEGABYTE
TEMPLATE_TOKENS = 50_000  # words and symbols inside a template's tags
RENDERED_CHARACTERS = 10_000_000
BUILT_CHARACTERS = 200_000_000  # kept or not, since nothing tells which values a loop still holds
INTEGER_BITS = 14_000  # Python will not write a longer integer as text
RENDER_SECONDS = 5
ITEM_BYTES = 10 * MEGABYTE
ID_CHARACTERS = 500
TABLE_BYTES = 1_000 * MEGABYTE  # unpacked
SHEET_CELLS = 20_000_000  # rows × columns, out to a sheet's farthest cell
TASK_FILE_BYTES = 100 * MEGABYTE
REPLY_BYTES = 32 * MEGABYTE
JSON_DEPTH = 100
CELLS = 10_000
TRIALS = 10_000_000
CONCURRENCY = 10_000
