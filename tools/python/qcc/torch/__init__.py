"""The PyTorch front end. `qcc.compile` calls it for a module; only this package imports torch."""

from qcc.torch.export import export_module
from qcc.torch.structure import Exported

__all__ = ["Exported", "export_module"]
