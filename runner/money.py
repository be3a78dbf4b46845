"""Money is integer nano-dollars inside, and a decimal string of dollars in any output."""

from decimal import ROUND_CEILING, Decimal


def to_nano(usd: Decimal | str | float) -> int:
    """Rounds up, so that no cost is understated."""
    return int(Decimal(str(usd)).scaleb(9).to_integral_value(ROUND_CEILING))


def to_usd(nano: int) -> str:
    dollars, fraction = divmod(abs(nano), 10**9)
    return f"{'-' if nano < 0 else ''}{dollars}.{f'{fraction:09d}'.rstrip('0'):0<2}"


def decimal_text(amount: Decimal) -> str:
    """With no exponent and no trailing zero, so that equal amounts are equal text."""
    return f"{amount.normalize():f}"


def dollars(usd: str | None) -> str:
    """For reading, not for adding up: cents from a dollar on, and three digits below."""
    if usd is None:
        return "–"
    amount = float(usd)
    if amount == 0 or abs(amount) >= 1:
        return f"${amount:,.2f}"
    whole, _, fraction = f"{float(f'{amount:.3g}'):.9f}".partition(".")
    return f"${whole}.{fraction.rstrip('0'):0<2}"
