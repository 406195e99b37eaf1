add_executable(qcc-opt main.c)
target_link_libraries(qcc-opt PRIVATE qcc_frontend qcc_passes)
