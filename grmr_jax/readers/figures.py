"""A report's figures, as the plain data that Plotly draws in the browser."""

import html
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

Figure = dict[str, Any]
Curves = Mapping[str, tuple[Sequence[float], Sequence[float]]]  # Each name's x and y.


class Figures(NamedTuple):
    by_conversation: Mapping[Any, list[Figure]] = {}  # By their ids.
    by_turn: Mapping[str, list[Figure]] = {}
    read: Mapping[str, list[tuple[int, int]]] = {}  # By turn, if it read only these characters.


def lines(title: str, axis: str, curves: Curves) -> Figure:
    data = [
        {
            "name": _text(name),
            "x": list(x),
            "y": _rounded(y),
            "mode": "lines+markers" if len(x) < 60 else "lines",
        }
        for name, (x, y) in curves.items()
    ]
    return _figure(title, data, xaxis={"title": {"text": axis}}, showlegend=True, height=260)


def points(
    title: str, axis: str, groups: Mapping[str, Mapping[str, tuple[float, float]]]
) -> Figure:
    """Each group's points, over a logarithmic axis. Names beside them would cover each other."""
    data = [
        {
            "name": _text(name),
            "x": [x],
            "y": _rounded([y]),
            "mode": "markers",
            "marker": {"symbol": shape, "size": 9},
            "legendgroup": _text(group),
            "legendgrouptitle": {"text": _text(group)},
        }
        for shape, (group, named) in enumerate(groups.items())
        for name, (x, y) in named.items()
    ]
    xaxis = {"title": {"text": axis}, "type": "log"}
    return _figure(title, data, xaxis=xaxis, height=380, legend={"font": {"size": 9}})


def heat_map(
    title: str,
    values: Float[np.ndarray, "rows columns"],
    rows: Sequence[str],
    columns: Sequence[str],
) -> Figure:
    def axis(labels: Sequence[str]) -> dict[str, Any]:
        # By place, since a word may come twice. Of many, only some are written out.
        places = list(range(0, len(labels), 1 + len(labels) // 100))
        ticks = {"tickvals": places, "ticktext": [_text(labels[place]) for place in places]}
        return {"automargin": True, "tickfont": {"size": 9}, **ticks}

    hover = {"text": [list(map(_text, columns))] * len(rows), "hoverinfo": "text+z"}
    data = [{"type": "heatmap", "z": _rounded(values), "colorscale": "Hot", **hover}]
    yaxis = axis(rows) | {"autorange": "reversed"}
    return _figure(title, data, xaxis=axis(columns), yaxis=yaxis, height=150 + 13 * len(rows))


def _figure(title: str, data: list[Any], **layout: Any) -> Figure:
    heading = {"text": _text(title), "font": {"size": 13}}
    margin = {"l": 45, "r": 10, "t": 35, "b": 40}
    return {"data": data, "layout": {"title": heading, "margin": margin, **layout}}


def _text(label: str) -> str:
    """Plotly reads some tags in its labels."""
    return html.escape(label, quote=False)


def _rounded(values: Any) -> Any:
    """JSON has no NaN, and Plotly leaves a gap for null."""
    array = np.asarray(values, float).round(3)
    return np.where(np.isfinite(array), array.astype(object), np.array(None)).tolist()
