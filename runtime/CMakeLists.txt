qcc_add_folder(qcc_runtime Threads::Threads m)
