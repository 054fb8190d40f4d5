"""An episode as a film, beside what the model predicted before it began."""

from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from envs import Plant, Rig, Unicycle
from envs.links import Array
from envs.views import view_of
from experiments.style import PALETTE, paper


def save_animation(
    plant: Plant | Rig | Unicycle, states: Array, prediction: Array, path: Path
) -> None:
    """A GIF in real time of states (steps, size) and of predictions (samples, steps, entries)."""
    view = view_of(plant)
    clouds = view.tips(prediction).transpose(1, 2, 0)
    with paper():
        figure = Figure(figsize=(4.2, 2.8), dpi=110)
        canvas, ax = FigureCanvasAgg(figure), figure.subplots()
        view.scene(ax, states)
        ax.set_title("Dots: where the model thought the tip might be")
        canvas.draw()
        ax.set_autoscale_on(False)
        background, frames = canvas.copy_from_bbox(figure.bbox), []
        for step, (state, cloud) in enumerate(zip(states, clouds, strict=False), 1):
            canvas.restore_region(background)
            for artist in (
                *view.pose(ax, state),
                *ax.plot(*cloud, ".", color=PALETTE[1], alpha=0.5, markeredgewidth=0, markersize=6),
                ax.text(0.02, 0.92, f"{step * plant.step:.1f} s", transform=ax.transAxes),
            ):
                ax.draw_artist(artist)
                artist.remove()
            frames.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))
    first, *rest = frames
    first.save(path, save_all=True, append_images=rest, duration=1000 * plant.step, loop=0)
