"""A machine and an environment's states together, as tables that compiled code can follow."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from mbrl.arrays import Bools, Ints, sums_by
from mbrl.hierarchy.machines import Machine, Stack, next_actions
from mbrl.mdp import MDP, check_mdp
from mbrl.numbering import Numbering
from mbrl.stepping import NO_ACTION
from mbrl.table import Table, allowed_actions

START = 0  # the configuration in which each episode begins
MOST_CONFIGURATIONS, MOST_ENTRIES = 10_000, 10_000_000


class Joint(NamedTuple):
    """A *configuration* is all that the machine remembers from one action to the next. A *point* is
    a state with the options that the machine has there; with several, it is a choice point."""

    point: Ints  # (configurations, S)
    state: Ints  # (points,)
    action: Ints  # (points, options), padded with NO_ACTION
    configuration: Ints  # (points, options): the one that the option leaves

    @staticmethod
    def of(env: Any, machine: Machine) -> "Joint":
        """Runs the machine from every configuration that it can reach, in every state."""
        numbering, allowed = Numbering.of(env), allowed_actions(env)
        states = numbering.every_state()
        actions = range(numbering.first_action, numbering.first_action + allowed.shape[1])
        stacks: list[Stack] = [()]
        numbers = {stacks[START]: START}
        points: dict[tuple[int, tuple[tuple[int, int], ...]], int] = {}
        columns: list[list[int]] = [[] for _ in states]

        def point(stack: Stack, row: int) -> int:
            options = set()
            for action, after in next_actions(machine, stack, states[row]):
                if action not in actions:
                    raise ValueError(
                        f"in state {states[row]}, {after[-1].at!r} takes the action {action!r}; "
                        f"the actions run from {actions[0]} to {actions[-1]}"
                    )
                if allowed[row, index := actions.index(action)]:
                    if numbers.setdefault(after, len(stacks)) == len(stacks):
                        stacks.append(after)
                    options.add((index, numbers[after]))
            return points.setdefault((row, tuple(sorted(options))), len(points))

        most = min(MOST_CONFIGURATIONS, MOST_ENTRIES // len(states))
        # Finishing one state at a time shows up a memory without bound at once.
        while len(columns[0]) < len(stacks):
            for row, column in enumerate(columns):
                while len(column) < len(stacks):
                    if len(stacks) > most:
                        raise ValueError(
                            f"the machine can be in over {most:,} configurations, the limit for "
                            f"{len(states):,} states; does its memory grow without end?"
                        )
                    column.append(point(stacks[len(column)], row))

        width = max(1, *(len(options) for _, options in points))
        table = np.full((2, len(points), width), NO_ACTION)
        for number, (_, options) in enumerate(points):
            table[:, number, : len(options)] = np.transpose(options)
        return Joint(np.array(columns).T.copy(), np.array([row for row, _ in points]), *table)

    @property
    def options(self) -> Bools:
        return self.action != NO_ACTION

    def induce(self, mdp: MDP) -> MDP:
        flat = mdp.table()
        points, width = self.action.shape
        # Each option copies the outcomes of its state and action.
        pair = (self.state[:, None] * mdp.actions + self.action.clip(min=0)).ravel()
        lengths = np.diff(flat.offsets)[pair] * self.options.ravel()
        offsets, option = np.append(0, lengths.cumsum()), np.repeat(np.arange(len(pair)), lengths)
        outcome = flat.offsets[pair[option]] + np.arange(len(option)) - offsets[option]
        arrival = self.point[self.configuration.flat[option], flat.next_state[outcome]]
        start = sums_by(self.point[START], mdp.start, points)

        goes_on = ~flat.terminated[outcome]
        links = np.ones(goes_on.sum()), (option[goes_on] // width, arrival[goes_on])
        graph = sparse.csr_array(links, shape=(points, points))
        reached = np.isfinite(dijkstra(graph, indices=np.flatnonzero(start), min_only=True))
        terminal = ~reached | mdp.terminal[self.state]
        if (stuck := ~terminal & ~self.options.any(axis=1)).any():
            state = mdp.numbering.every_state()[self.state[stuck.argmax()]]
            raise ValueError(f"the machine can reach state {state} with no action to take")
        probability, reward = flat.probability[outcome], flat.reward[outcome]
        table = Table(offsets, probability, arrival, reward, ~goes_on, self.options, start)
        return MDP.from_table(table, terminal)


def induced_mdp(mdp: MDP, machine: Machine) -> MDP:
    """The process that is left to decide when the machine runs in the MDP.

    Its states and actions are the rows and columns of `hamq`'s values. It is the induced semi-MDP
    with the steps between choices written out, so the two have the same optimal values. Points that
    cannot be reached are terminal.
    """
    return Joint.of(check_mdp(mdp), machine).induce(mdp)
