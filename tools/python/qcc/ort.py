"""qcc as an execution provider of ONNX Runtime, which need not be installed to import this."""

from pathlib import Path

from qcc._library import native
from qcc.errors import UnsupportedError

__all__ = ["PROVIDER", "library_path"]

PROVIDER = "QccExecutionProvider"


def library_path() -> str:
    """The file to give `onnxruntime.register_execution_provider_library`."""
    path = Path(native.__file__).parent / "lib" / "libqcc_ort.so"
    if not path.exists():
        raise UnsupportedError(
            "this qcc was built without ONNX Runtime's headers, and so has no provider; "
            "install the wheel, or build with QCC_ORT_INCLUDE set"
        )
    return str(path)
