# cpack, run in the build folder, makes a .deb.
set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The qcc developers" CACHE STRING "The package's maintainer")
set(CPACK_PACKAGE_DESCRIPTION "qcc quantizes a neural network to int8 and compiles it to CPU kernels, to run at once
or to link into a program. This package holds the command, the libraries and their header.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY >=)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "gcc | c-compiler, libc6-dev") # For -o NAME.so.
# For the static library.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS
    "llvm-${QCC_LLVM_MAJOR}-dev, libjansson-dev, libzip-dev, libstb-dev, libxxhash-dev, \
libjpeg-dev, libwebp-dev, libtiff-dev, libexif-dev")
include(CPack)
