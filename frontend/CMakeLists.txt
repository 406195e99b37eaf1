pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET GLOBAL jansson)

qcc_add_folder(qcc_frontend qcc_ir PkgConfig::JANSSON)
