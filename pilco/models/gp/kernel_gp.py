"""A GP with any GPyTorch kernel."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from gpytorch.kernels import Kernel
from torch import Tensor

from pilco.models.gp.covariance import Covariance, ExactPosterior
from pilco.models.gp.model import GP
from pilco.models.gp.posterior import Hyperparameters, Posterior
from pilco.models.gp.regressions import Regressor
from pilco.structure import Structure


@dataclass(eq=False, init=False)
class KernelGP(GP):
    """Each output fits a scaled copy of the kernel, which reads standardised inputs.

    A plain `MaternKernel` or `RBFKernel` runs compiled. Any other is evaluated by GPyTorch, on all
    the data. The keywords are those of `GP`.
    """

    fixed_width: ClassVar = True  # A kernel may have a lengthscale for each of the usual inputs.

    kernel: Kernel = None

    def __init__(self, kernel: Kernel, *, kinematics: bool = True, symmetry: bool = True) -> None:
        if not isinstance(kernel, Kernel):
            raise ValueError(f"KernelGP needs a kernel such as MaternKernel(), not {kernel!r:.80}")
        self.kernel = kernel
        super().__init__(kinematics=kinematics, symmetry=symmetry, relative=False)

    def _regressor_for(self, inputs: Tensor, structure: Structure | None) -> Regressor:
        return replace(super()._regressor_for(inputs, structure), kernel=self.kernel)

    def _independent(
        self, kernels: Sequence[Hyperparameters | Covariance], inputs: Tensor, targets: list[Tensor]
    ) -> Posterior:
        if others := [each for each in kernels if isinstance(each, Covariance)]:
            return ExactPosterior.under(others, inputs, targets)
        return super()._independent(kernels, inputs, targets)
