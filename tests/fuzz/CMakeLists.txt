# Each NAME_fuzz.c makes bin/NAME_fuzz: a fuzzer with QCC_FUZZ, and otherwise a program that replays
# files, for test_replay.py.

add_library(qcc_fuzz_support OBJECT fuzz.c)
target_link_libraries(qcc_fuzz_support PUBLIC qcc_frontend qcc_passes)
target_link_options(qcc_fuzz_support PUBLIC LINKER:--wrap=fe_open_reader)

add_library(qcc_fuzz_exercise STATIC exercise.c mutate.c)
target_link_libraries(qcc_fuzz_exercise PUBLIC qcc_frontend qcc_passes qcc_codegen)

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_fuzz.c)
foreach(source ${sources})
  get_filename_component(target ${source} NAME_WE)
  add_executable(${target} ${source})
  target_link_libraries(${target} PRIVATE qcc_fuzz_support)
  if(target MATCHES "^(qir|onnx|qmod)_")
    target_link_libraries(${target} PRIVATE qcc_fuzz_exercise)
  elseif(target MATCHES "^np[yz]_")
    target_sources(${target} PRIVATE arrays.c)
  endif()
  if(QCC_FUZZ)
    target_link_options(${target} PRIVATE -fsanitize=fuzzer)
  else()
    target_sources(${target} PRIVATE replay.c)
  endif()
endforeach()
