add_executable(qcc-op-reference op_reference.c)
target_link_libraries(qcc-op-reference PRIVATE qcc_ir)
