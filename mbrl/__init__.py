"""Discrete decision making: exact solvers, learners, tree search and partial observability."""

from mbrl.approximate.features import (
    Features,
    aggregation,
    coarse_coding,
    feature_vector,
    kanerva_coding,
    radial_basis,
    soft_aggregation,
    tile_coding,
)
from mbrl.approximate.linear import Linear
from mbrl.approximate.reinforce import reinforce
from mbrl.approximate.semi_gradient import linear_sarsa, linear_td
from mbrl.exact.evaluation import evaluate, evaluate_iteratively
from mbrl.exact.horizons import average_reward, finite_horizon, receding_horizon
from mbrl.exact.solution import Solution
from mbrl.exact.solvers import modified_policy_iteration, policy_iteration, solve, value_iteration
from mbrl.factored.causal import CausalResult, causal_planning
from mbrl.factored.hexq import HexqResult, Region, hexq
from mbrl.hierarchy.hamq import MachineResult, hamq
from mbrl.hierarchy.joint import induced_mdp
from mbrl.hierarchy.machines import Action, Call, Choice, Machine, Remember, Stop
from mbrl.hierarchy.maxq import Subtask, maxq
from mbrl.hierarchy.options import Option, learn_with_options, subgoal_option
from mbrl.interaction import Diverged, History
from mbrl.knowledge import demonstrate, q_from_demonstrations, shape
from mbrl.mdp import MDP, reward_process
from mbrl.relational.descriptions import Domain
from mbrl.relational.learning import RelationalResult, relational_q_learning
from mbrl.search.uct import UCT, Decision, rollout_plan
from mbrl.stepping import Step
from mbrl.table import sizes
from mbrl.tabular.agent import Agent, Result, learn
from mbrl.tabular.boxes import boxes
from mbrl.tabular.dyna import dyna_q, dyna_q_plus, prioritized_sweeping
from mbrl.tabular.eligibility import (
    naive_q_lambda,
    peng_q_lambda,
    sarsa_lambda,
    tree_backup_lambda,
    watkins_q_lambda,
)
from mbrl.tabular.exploration import Decay, epsilon_greedy, softmax
from mbrl.tabular.monte_carlo import monte_carlo, off_policy_monte_carlo
from mbrl.tabular.n_step import n_step_sarsa, q_sigma, tree_backup
from mbrl.tabular.one_step import double_q_learning, expected_sarsa, q_learning, sarsa
from mbrl.tabular.prediction import Prediction, monte_carlo_prediction, n_step_td, td0, td_lambda
from mbrl.uncertainty.decisions import bayes_decision, posterior
from mbrl.uncertainty.planning import ValueFunction, exact_pomdp, point_based_pomdp
from mbrl.uncertainty.pomdp import POMDP

__all__ = [
    "Action",
    "Agent",
    "Call",
    "CausalResult",
    "Choice",
    "Decay",
    "Decision",
    "Diverged",
    "Domain",
    "Features",
    "HexqResult",
    "History",
    "Linear",
    "MDP",
    "Machine",
    "MachineResult",
    "Option",
    "POMDP",
    "Prediction",
    "Region",
    "RelationalResult",
    "Remember",
    "Result",
    "Solution",
    "Step",
    "Stop",
    "Subtask",
    "UCT",
    "ValueFunction",
    "aggregation",
    "average_reward",
    "bayes_decision",
    "boxes",
    "causal_planning",
    "coarse_coding",
    "demonstrate",
    "double_q_learning",
    "dyna_q",
    "dyna_q_plus",
    "epsilon_greedy",
    "evaluate",
    "evaluate_iteratively",
    "exact_pomdp",
    "expected_sarsa",
    "feature_vector",
    "finite_horizon",
    "hamq",
    "hexq",
    "induced_mdp",
    "kanerva_coding",
    "learn",
    "learn_with_options",
    "linear_sarsa",
    "linear_td",
    "maxq",
    "modified_policy_iteration",
    "monte_carlo",
    "monte_carlo_prediction",
    "n_step_sarsa",
    "n_step_td",
    "naive_q_lambda",
    "off_policy_monte_carlo",
    "peng_q_lambda",
    "point_based_pomdp",
    "policy_iteration",
    "posterior",
    "prioritized_sweeping",
    "q_from_demonstrations",
    "q_learning",
    "q_sigma",
    "radial_basis",
    "receding_horizon",
    "reinforce",
    "relational_q_learning",
    "reward_process",
    "rollout_plan",
    "sarsa",
    "sarsa_lambda",
    "shape",
    "sizes",
    "soft_aggregation",
    "softmax",
    "solve",
    "subgoal_option",
    "td0",
    "td_lambda",
    "tile_coding",
    "tree_backup",
    "tree_backup_lambda",
    "value_iteration",
    "watkins_q_lambda",
]
