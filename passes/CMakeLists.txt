qcc_add_folder(qcc_passes qcc_ir)
