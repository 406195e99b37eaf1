"""Which CPU this is, and of which kind."""

import platform
import re
from dataclasses import dataclass
from pathlib import Path

# By the flag of its best instruction for multiplying bytes, best first.
KINDS = {
    "amx_int8": "AMX",
    "avx512_vnni": "AVX-512 VNNI",
    "avx_vnni": "AVX-VNNI",
    "avx512bw": "AVX-512",
    "avx2": "AVX2",
    "asimddp": "ARM64",
    "": "baseline",
}


@dataclass(frozen=True)
class Cpu:
    name: str
    kind: str

    @property
    def has_vnni(self) -> bool:
        """If so, the peers' kernels do not saturate."""
        return self.kind in ("AMX", "AVX-512 VNNI", "AVX-VNNI")


def described_by(cpuinfo: str) -> Cpu:
    name, flags = re.search(r"^model name\s*: (.*)", cpuinfo, re.MULTILINE), {*cpuinfo.split(), ""}
    kind = next(kind for flag, kind in KINDS.items() if flag in flags)
    return Cpu(name[1] if name else platform.machine(), kind)


def this() -> Cpu:
    return described_by(Path("/proc/cpuinfo").read_text())
