"""Running several sides in alternation, and printing their medians, ranges and ratios."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from statistics import median

# From a precision to figures. Those whose names end in "/s" are rates, and are compared.
Side = Callable[[str], dict[str, float]]


def spread(values: Sequence[float]) -> str:
    return f"{median(values):.4g} ({min(values):.4g} to {max(values):.4g})"


def race(title: str, sides: Mapping[str, Side], precisions: Sequence[str], rounds: int) -> None:
    """The first side is the baseline. A precision that is faster at nothing gets one round only."""
    found: dict = {side: defaultdict(lambda: defaultdict(list)) for side in sides}

    def fastest(side: str, name: str) -> str:
        return max(found[side][name], key=lambda each: median(found[side][name][each]))

    for _ in range(rounds):
        for side, measure in sides.items():
            winners = {fastest(side, name) for name in found[side] if name.endswith("/s")}
            for precision in sorted(winners) or precisions:
                for name, value in measure(precision).items():
                    found[side][name][precision].append(value)

    print(f"\n{title}")
    baseline, *_ = sides
    for name in dict.fromkeys(name for side in sides for name in found[side]):
        for side in filter(lambda side: name in found[side], sides):
            by_precision = found[side][name]
            line = "; ".join(f"{key} {spread(values)}" for key, values in by_precision.items())
            # PyTorch has one way to predict, which stands against each of this side's.
            rival = name.partition(",")[0] + " /s" * ("," in name)
            if side != baseline and rival in found[baseline]:
                theirs = median(found[baseline][rival][fastest(baseline, rival)])
                line += f"; {median(by_precision[fastest(side, name)]) / theirs:.2f}x"
            print(f"  {name:<36}{side:<12} {line}", flush=True)
