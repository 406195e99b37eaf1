pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET GLOBAL jansson)
pkg_check_modules(LIBZIP REQUIRED IMPORTED_TARGET GLOBAL libzip>=1.6)

qcc_add_folder(qcc_frontend qcc_ir PkgConfig::JANSSON PkgConfig::LIBZIP)
