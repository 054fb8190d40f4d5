"""Films, such as an episode beside what the model predicted before it began."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from envs import Plant, Rig, Unicycle
from envs.links import Array
from envs.views import view_of
from experiments.style import PALETTE, paper

Frames = Iterator[list[Artist]]


def save_film(draw: Callable[[Figure], Frames], stem: Path, step: float) -> list[Path]:
    """A GIF with a frame every `step` seconds. `draw` sets the scene and gives what moves."""
    path, pictures = stem.with_name(stem.name + ".gif"), []
    with paper():
        canvas = FigureCanvasAgg(figure := Figure(figsize=(4.2, 2.8), dpi=110))
        frames = draw(figure)
        canvas.draw()
        for ax in figure.axes:
            ax.set(autoscale_on=False)
        background = canvas.copy_from_bbox(figure.bbox)
        for artists in frames:
            canvas.restore_region(background)
            for artist in artists:
                figure.draw_artist(artist)
                artist.remove()
            pictures.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))
    first, *rest = pictures
    path.parent.mkdir(parents=True, exist_ok=True)
    first.save(path, save_all=True, append_images=rest, duration=1000 * step, loop=0)
    return [path]


def clock(ax: Axes, seconds: float) -> Artist:
    return ax.text(0.02, 0.92, f"{seconds:.1f} s", transform=ax.transAxes)


def save_animation(
    plant: Plant | Rig | Unicycle, states: Array, prediction: Array, path: Path
) -> None:
    """A GIF in real time of states (steps, size) and of predictions (samples, steps, entries)."""
    view = view_of(plant)
    clouds = view.tips(prediction).transpose(1, 2, 0)
    dots: dict[str, Any] = {"color": PALETTE[1], "alpha": 0.5, "mew": 0, "markersize": 6}

    def draw(figure: Figure) -> Frames:
        ax = figure.add_subplot(title="Dots: where the model thought the tip might be")
        view.scene(ax, states)
        return (
            [*view.pose(ax, state), *ax.plot(*cloud, ".", **dots), clock(ax, step * plant.step)]
            for step, (state, cloud) in enumerate(zip(states, clouds, strict=False), 1)
        )

    save_film(draw, path.with_suffix(""), plant.step)
