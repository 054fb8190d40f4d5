"""The standard hierarchies for mazes and for Taxi."""

from typing import Any

import numpy as np
from scipy import ndimage

import mbrl
from envs.discrete import Maze
from envs.discrete.maze import COMPASS


def doorway_options(maze: Maze) -> list[mbrl.Option]:
    """For each room and each of its doorways, the option that leaves the room by it.

    A doorway is an open cell between two walls.
    """
    wall = np.pad(maze.cells == "#", 1, constant_values=True)
    between = (wall[:-2, 1:-1] & wall[2:, 1:-1]) | (wall[1:-1, :-2] & wall[1:-1, 2:])
    doorways = between & (maze.cells != "#")
    rooms, count = ndimage.label(~doorways & (maze.cells != "#"))
    mdp, options = mbrl.MDP.from_gymnasium(maze), []
    for room in range(1, count + 1):
        exits = ndimage.binary_dilation(rooms == room) & doorways
        region = ((rooms == room) | exits).ravel()
        options += [mbrl.subgoal_option(mdp, region, [door]) for door in np.flatnonzero(exits)]
    return options


def taxi_hierarchy(env: Any) -> mbrl.Subtask:
    """Dietterich's tasks for Gymnasium's Taxi: get the passenger, then put them down."""
    taxi = env.unwrapped
    states = range(taxi.observation_space.n)
    row, column, passenger, destination = np.array([tuple(taxi.decode(s)) for s in states]).T
    place, aboard = 5 * row + column, passenger == 4
    moves, pick_up, drop_off = [0, 1, 2, 3], 4, 5
    drives = [mbrl.Subtask(moves, done=place == 5 * r + c, sees=place) for r, c in taxi.locs]
    get = mbrl.Subtask([pick_up, *drives], done=aboard, sees=5 * place + passenger)
    # A passenger can be dropped at the wrong stand, which ends the task cheaply unless it costs.
    astray = -100.0 * (passenger != destination)
    put = mbrl.Subtask(
        [drop_off, *drives], done=~aboard, sees=4 * place + destination, bonus=astray
    )
    return mbrl.Subtask([get, put], sees=4 * passenger + destination)


def corridor_machine(maze: Maze) -> mbrl.Machine:
    """Chooses a way out of each junction, and follows the corridor to the next one."""
    if maze.moves != COMPASS:
        raise ValueError("the corridor machine needs a maze with the four compass moves")
    floor = np.pad(maze.cells != "#", 1)
    beside = np.stack([np.roll(floor, (-r, -c), (0, 1))[1:-1, 1:-1].ravel() for r, c in COMPASS], 1)
    ways = [np.flatnonzero(row).tolist() for row in beside]

    def onwards(context: Any) -> int:
        """Straight on, or else round the bend, or else back out of the dead end."""
        turns = [(context.heading + turn) % 4 for turn in (0, 1, 3, 2)]
        return next((way for way in turns if way in ways[context.state]), 0)

    def arrive(context: Any) -> str:
        return "stop" if len(ways[context.state]) > 2 else "turn"

    follow = mbrl.Machine(
        {
            "step": mbrl.Action(lambda context: context.heading, then=arrive),
            "turn": mbrl.Remember(heading=onwards, then="step"),
            "stop": mbrl.Stop(),
        }
    )
    return mbrl.Machine(
        {
            "choose": mbrl.Choice(heading=lambda context: ways[context.state], then="follow"),
            "follow": mbrl.Call(follow, then="choose"),
        },
        memory={"heading": 0},
    )


def taxi_machine(env: Any) -> mbrl.Machine:
    """Knows how to drive to a stand, but not to which. There it picks up or drops off."""
    taxi = env.unwrapped
    south, north, east, west, pick_up, drop_off = range(6)
    open_row = 2

    def steer(context: Any) -> int:
        (row, column, *_), (to_row, to_column) = taxi.decode(context.state), context.stand
        left, right = sorted((column, to_column))
        if left < right and b"|" not in taxi.desc[row + 1, 2 * left + 1 : 2 * right + 1]:
            return east if column < to_column else west
        return south if row < (to_row if left == right else open_row) else north

    drive = mbrl.Machine(
        {"steer": mbrl.Action(steer, then="steer")},
        parameters=["stand"],
        until=lambda context: tuple(taxi.decode(context.state))[:2] == context.stand,
    )

    def serve(context: Any) -> int:
        return drop_off if tuple(taxi.decode(context.state))[2] == len(taxi.locs) else pick_up

    trips = {f"to {at}": mbrl.Call(drive, then="serve", stand=at) for at in taxi.locs}
    return mbrl.Machine(
        {"choose": mbrl.Choice(list(trips)), **trips, "serve": mbrl.Action(serve, then="choose")}
    )
