# What other projects use: the qcc:: targets, and their installed form.

# Makes lib/libNAME.a from the inputs. They are first linked into one object, so that every symbol
# but the qcc_ ones can be made local, and none can clash with the host's. --unique keeps apart the
# sections of static functions that share a name, which --gc-sections could else drop only together.
function(qcc_add_archive target name)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "OBJECTS_OF;ARCHIVES;OBJCOPY")
  list(TRANSFORM arg_OBJECTS_OF REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
  list(TRANSFORM arg_ARCHIVES REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archives)
  separate_arguments(flags NATIVE_COMMAND "${CMAKE_C_COMPILER_ARG1} ${CMAKE_C_FLAGS}")
  if(CMAKE_C_COMPILER_ID STREQUAL GNU)
    list(APPEND flags -flinker-output=nolto-rel) # objcopy cannot change bytecode.
  elseif(CMAKE_C_COMPILER_TARGET)
    list(APPEND flags --target=${CMAKE_C_COMPILER_TARGET})
  endif()
  add_custom_command(
    OUTPUT ${name}.o
    COMMAND ${CMAKE_C_COMPILER} ${flags} -r -Wl,--unique -nostdlib -o ${name}.o ${objects} ${archives}
    COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=qcc_* ${arg_OBJCOPY} ${name}.o
    DEPENDS ${arg_OBJECTS_OF} ${objects} ${archives}
    COMMAND_EXPAND_LISTS VERBATIM)
  add_library(${target} STATIC ${name}.o)
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name} LINKER_LANGUAGE C ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
endfunction()

set(runtime_libraries -lm -ldl -pthread)
set(static_libraries ${QCC_LLVM_LINK} ${QCC_JANSSON_LDFLAGS} ${QCC_LIBZIP_LDFLAGS}
                     ${QCC_IMAGES_LDFLAGS} ${QCC_XXHASH_LDFLAGS} ${runtime_libraries}
                     -Wl,--build-id) # The cache tells builds apart by it.

find_package(nanopb CONFIG REQUIRED)
qcc_add_archive(qcc_static qcc
  OBJECTS_OF qcc
  ARCHIVES qcc_frontend qcc_passes qcc_codegen qcc_ir qcc_runtime nanopb::protobuf-nanopb-static
  OBJCOPY --localize-hidden)
target_link_libraries(qcc_static INTERFACE ${static_libraries})

qcc_add_archive(qcc_standalone qcc_runtime OBJECTS_OF qcc_runtime)
target_link_libraries(qcc_standalone INTERFACE ${runtime_libraries})
target_link_options(qcc_standalone INTERFACE LINKER:--gc-sections)

set(libraries qcc qcc_static qcc_standalone)
set(public_targets ${libraries} qcc_command)
set(public_names qcc static runtime command)
foreach(target name IN ZIP_LISTS public_targets public_names)
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  if(target IN_LIST libraries)
    add_library(qcc::${name} ALIAS ${target})
  else()
    add_executable(qcc::${name} ALIAS ${target})
  endif()
endforeach()

if(QCC_INSTALL)
  include(install.cmake)
elseif(NOT PROJECT_IS_TOP_LEVEL)
  # A project that includes qcc builds only what it uses.
  set_property(DIRECTORY ${PROJECT_SOURCE_DIR} PROPERTY EXCLUDE_FROM_ALL ON)
endif()
if(QCC_INSTALL AND PROJECT_IS_TOP_LEVEL)
  include(debian.cmake)
endif()
