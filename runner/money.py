"""Money is integer nano-dollars inside, and a decimal string of dollars in any output."""

from decimal import ROUND_CEILING, Decimal


def to_nano(usd: Decimal | str | float) -> int:
    """Rounds up, so that no cost is understated."""
    return int(Decimal(str(usd)).scaleb(9).to_integral_value(ROUND_CEILING))


def to_usd(nano: int) -> str:
    dollars, fraction = divmod(abs(nano), 10**9)
    return f"{'-' if nano < 0 else ''}{dollars}.{f'{fraction:09d}'.rstrip('0'):0<2}"
