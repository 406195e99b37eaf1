"""Loads the extension, and says what to install if a library that it needs is missing."""

import re

# Debian's and Ubuntu's package for each library; {} is the first number of its version.
_PACKAGES = {
    "libLLVM": "libllvm{}",
    "libexif": "libexif{}",
    "libjansson": "libjansson{}",
    "libjpeg": "libjpeg{}",
    "libstb": "libstb{}",
    "libtiff": "libtiff{}",
    "libwebp": "libwebp{}",
    "libwebpdemux": "libwebpdemux{}",
    "libxxhash": "libxxhash{}",
    "libzip": "libzip{}",
}


def _advice(complaint: str) -> str | None:
    missing = re.match(r"(?P<file>(?P<name>lib[A-Za-z]+)\D*(?P<major>\d+)\S*): cannot", complaint)
    if not missing or missing["name"] not in _PACKAGES:
        return None
    package = _PACKAGES[missing["name"]].format(missing["major"])
    return (
        f"qcc needs {missing['file']}, which is not installed. "
        f"On Debian or Ubuntu, run: apt-get install {package}"
    )


try:
    import qcc._native as native
except ImportError as failure:
    if advice := _advice(str(failure)):
        raise ImportError(advice) from None
    raise

__all__ = ["native"]
