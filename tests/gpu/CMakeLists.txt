# The GPU emulator, which stands in for the CUDA driver: see emulator/emulator.h.
file(GLOB sources CONFIGURE_DEPENDS emulator/*.c)
add_library(qcc_emulator SHARED ${sources})
set_target_properties(qcc_emulator PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

target_include_directories(qcc_emulator SYSTEM PUBLIC ${llvm_include_dir})
target_compile_definitions(qcc_emulator PRIVATE QCC_LLVM_LIBRARY="${QCC_LLVM_LIBRARY}")
target_link_libraries(qcc_emulator PRIVATE qcc_code_store Threads::Threads m ${CMAKE_DL_LIBS})
# Whole models run on it, so its loops are vectorized in every kind of build.
target_compile_options(qcc_emulator PRIVATE -O3)
# A suite needs it loaded even if it calls none of its functions.
target_link_options(qcc_emulator INTERFACE LINKER:--no-as-needed)
