pkg_check_modules(QCC_XXHASH REQUIRED IMPORTED_TARGET GLOBAL libxxhash>=0.8)
qcc_add_folder(qcc_ir qcc_runtime PkgConfig::QCC_XXHASH)
