# What the wheel is built with. conda-forge builds for glibc 2.17, and Debian only for its own.
channels: [conda-forge]
dependencies:
  - sysroot_linux-64=2.17
  - gxx_impl_linux-64=15 # It brings the C compiler, and the static libstdc++ that LLVM needs.
  - llvmdev=19
  - zlib
  - jansson
  - libexif
  - libjpeg-turbo
  - libtiff
  - libwebp-base
  - libzip
  - xxhash
  # libtiff loads Lerc, which uses the system's libstdc++. This build needs GCC 5's, which sets the
  # wheel's tag. Later builds need GCC 11's, and would raise the tag to manylinux_2_34.
  - lerc=4.0.0=h27087fc_0
  - python=3.11
  - pip
  - scikit-build-core
  - auditwheel
  - patchelf
  - wheel
