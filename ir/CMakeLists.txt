qcc_add_folder(qcc_ir qcc_runtime)
