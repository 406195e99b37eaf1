add_executable(qcc-op-reference op_reference.c)
target_link_libraries(qcc-op-reference PRIVATE qcc_ir)
add_executable(qcc-pass-reference pass_reference.c)
target_link_libraries(qcc-pass-reference PRIVATE qcc_passes)
